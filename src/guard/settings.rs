//! A role's `guard`, and what a person's roles come to together.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Address, Findings, Kind, Unvouched};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GuardSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destinations: Option<OnDestination>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<OnSecret>,
    /// Domains, mail addresses, bank accounts and phone numbers that need nothing else to vouch for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub known: Vec<Known>,
}

/// For a call to an address that nothing vouches for. From the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnDestination {
    Watch,
    Confirm,
    Review,
    Deny,
}

/// For a secret in a result. From the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnSecret {
    Watch,
    Mask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Known {
    written: String,
    address: Address,
}

/// The guards of all of one person's roles, each under its role's name.
pub struct Guards<'a>(pub Vec<(&'a str, &'a GuardSettings)>);

impl GuardSettings {
    pub fn is_default(&self) -> bool {
        *self == GuardSettings::default()
    }

    fn knows(&self, address: &Address) -> bool {
        self.known.iter().any(|known| known.covers(address))
    }

    /// A person cannot vouch for an address by themselves where they could not approve a call to it.
    fn objects_to(&self, Unvouched { address, is_self_approved, .. }: &Unvouched) -> bool {
        let is_enough = *is_self_approved && self.destinations <= Some(OnDestination::Confirm);
        self.destinations.is_some() && !self.knows(address) && !is_enough
    }
}

impl<'a> Guards<'a> {
    pub fn has_destinations(&self) -> bool {
        self.0.iter().any(|(_, guard)| guard.destinations.is_some())
    }

    pub fn secrets(&self) -> Option<OnSecret> {
        self.0.iter().filter_map(|(_, guard)| guard.secrets).max()
    }

    /// One role's `known` does not loosen another role's guard.
    pub fn all_know(&self, address: &Address) -> bool {
        self.0.iter().all(|(_, guard)| guard.destinations.is_none() || guard.knows(address))
    }

    pub fn object_to(&self, destination: &Unvouched) -> bool {
        self.0.iter().any(|(_, guard)| guard.objects_to(destination))
    }

    /// The strictest answer to the call's destinations, and the role that gives it.
    pub fn on_destinations(&self, findings: &Findings) -> Option<(OnDestination, &'a str)> {
        let objecting = self.0.iter().filter(|(_, guard)| {
            findings.has_too_many || findings.destinations.iter().any(|destination| guard.objects_to(destination))
        });
        objecting.filter_map(|(role, guard)| Some((guard.destinations?, *role))).max()
    }

    /// The same for the secrets in its arguments, which wait for approval whether results are masked or withheld.
    pub fn on_secrets(&self, findings: &Findings) -> Option<(OnDestination, &'a str)> {
        let answer = |mode| if mode == OnSecret::Watch { OnDestination::Watch } else { OnDestination::Confirm };
        let objecting = self.0.iter().filter(|_| !findings.secrets.is_empty());
        objecting.filter_map(|(role, guard)| Some((answer(guard.secrets?), *role))).max()
    }
}

impl Known {
    /// A domain covers its subdomains, their ports and their mail addresses.
    fn covers(&self, address: &Address) -> bool {
        let is_under = |host: &str| {
            host.strip_suffix(&self.address.name).is_some_and(|below| below.is_empty() || below.ends_with('.'))
        };
        self.address == *address || self.address.kind == Kind::Host && address.host().is_some_and(is_under)
    }
}

impl TryFrom<String> for Known {
    type Error = String;

    fn try_from(written: String) -> Result<Known, String> {
        match Address::parse(written.trim().trim_start_matches(['*', '.', '@'])) {
            Some(address) => Ok(Known { written, address }),
            None => Err(format!(
                "{written:.100?} is not a domain such as example.com, with no path, nor a mail address, an IBAN or a \
                 phone number"
            )),
        }
    }
}

impl From<Known> for String {
    fn from(known: Known) -> String {
        known.written
    }
}

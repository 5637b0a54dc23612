//! What Postern reads from the provider's claims.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::config::{Oidc, Provider};
use crate::db::without_nul;
use crate::identity::users;

/// Google owns these, so their accounts have no `hd`.
const GMAIL: [&str; 2] = ["@gmail.com", "@googlemail.com"];

#[derive(Default)]
pub struct Profile {
    /// Only one that the provider has verified, or that the settings trust.
    pub email: Option<String>,
    pub is_verified: bool,
    /// Why an address that it has verified cannot be used.
    pub email_fault: Option<String>,
    /// Sorted. `None` without the claim.
    groups: Option<Vec<String>>,
    /// Why the person's groups are unknown, although they may have some.
    pub groups_fault: Option<String>,
    /// `hd`: the organisation that manages the account.
    pub hosted_domain: Option<String>,
    /// The provider gives `hd` for each account that an organisation manages.
    expects_hosted_domain: bool,
}

impl Profile {
    pub fn read(claims: &Value, settings: &Oidc, expects_hosted_domain: bool) -> Profile {
        let is_verified = is_verified(claims, settings);
        let email = if is_verified { claims["email"].as_str() } else { directory_address(claims, settings) };
        let email = email.map(users::normalize);
        let email_fault = email.as_ref().and_then(|email| users::check_email(email).err());
        let groups =
            settings.groups_claim.as_ref().map_or(Ok(None), |name| read_groups(claims, name, settings.provider()));
        Profile {
            is_verified: is_verified && email.is_some() && email_fault.is_none(),
            email: email.filter(|_| email_fault.is_none()),
            email_fault,
            groups_fault: groups.as_ref().err().cloned(),
            groups: groups.unwrap_or_default(),
            hosted_domain: claims["hd"].as_str().filter(|domain| !domain.is_empty()).map(str::to_ascii_lowercase),
            expects_hosted_domain,
        }
    }

    pub fn is_complete(&self, settings: &Oidc) -> bool {
        self.email.as_ref().is_some_and(|email| self.is_verified && !self.is_personal_account(email))
            && !self.omits_groups(settings)
    }

    /// Anyone who once read mail at a company's address can make such an account, and keeps it after leaving.
    pub fn is_personal_account(&self, email: &str) -> bool {
        self.expects_hosted_domain && self.hosted_domain.is_none() && !GMAIL.iter().any(|own| email.ends_with(own))
    }

    pub fn omits_groups(&self, settings: &Oidc) -> bool {
        self.groups.is_none() && settings.groups_claim.is_some()
    }

    pub fn or(self, other: Profile) -> Profile {
        Profile {
            email: if other.is_verified && !self.is_verified { other.email } else { self.email.or(other.email) },
            is_verified: self.is_verified || other.is_verified,
            email_fault: self.email_fault.or(other.email_fault),
            groups: self.groups.or(other.groups),
            groups_fault: self.groups_fault.or(other.groups_fault),
            hosted_domain: self.hosted_domain.or(other.hosted_domain),
            expects_hosted_domain: self.expects_hosted_domain || other.expects_hosted_domain,
        }
    }

    /// Providers leave the claim out for a person who is in no group.
    pub fn groups(&self) -> &[String] {
        self.groups.as_deref().unwrap_or_default()
    }
}

fn is_verified(claims: &Value, settings: &Oidc) -> bool {
    let is_set = |name: &str| find(claims, name).is_some_and(is_true);
    match &settings.email_verified_claim {
        Some(name) => is_set(name),
        None => is_set("email_verified") || settings.provider() == Provider::Entra && is_set("xms_edov"),
    }
}

fn is_true(flag: &Value) -> bool {
    flag == true || flag == 1 || flag.as_str().is_some_and(|text| text == "1" || text.eq_ignore_ascii_case("true"))
}

/// An address that nobody has verified, where the settings trust the directory.
fn directory_address<'a>(claims: &'a Value, settings: &Oidc) -> Option<&'a str> {
    let text = |name: &str| claims[name].as_str().filter(|text| !text.is_empty() && settings.trusts_email());
    if settings.provider() != Provider::Entra {
        return text("email");
    }
    // A guest's address comes from another directory. `xms_edov` is false if the tenant does not own its domain.
    let is_guest =
        claims["idp"].as_str().is_some_and(|idp| !claims["tid"].as_str().is_some_and(|own| idp.contains(own)));
    if is_guest || is_true(&claims["acct"]) || !claims["xms_edov"].is_null() && text("email").is_some() {
        return None;
    }
    // A person without a mailbox has only their sign-in name.
    text("email").or_else(|| text("preferred_username"))
}

/// `Err` where taking the person to be in no group could lift a group's deny rules.
fn read_groups(claims: &Value, name: &str, provider: Provider) -> Result<Option<Vec<String>>, String> {
    // OpenID Connect Core §5.6.2. Microsoft Entra ID sends either marker for a person in too many groups.
    let is_elsewhere =
        [name, name.split('.').next().unwrap_or(name)].iter().any(|key| !claims["_claim_names"][key].is_null());
    let is_flagged = name == "groups" && (claims["hasgroups"] == true || claims["hasgroups"] == "true");
    if is_elsewhere || is_flagged {
        let marker = if is_elsewhere { "_claim_names" } else { "hasgroups" };
        return Err(format!(
            "the provider sent `{marker}` in place of `{name}`, as it does for a person in too many groups; \
             an admin can have it send only the groups that are assigned to Postern"
        ));
    }
    let items = match find(claims, name) {
        None | Some(Value::Null) => return Ok(None),
        // Zitadel gives each role with the organisations that granted it.
        Some(Value::Object(roles)) if provider == Provider::Zitadel => {
            return Ok(Some(Vec::from_iter(BTreeSet::from_iter(
                roles.keys().map(|name| without_nul(name).into_owned()),
            ))));
        }
        Some(Value::Array(items)) => items.as_slice(),
        Some(one) => std::slice::from_ref(one),
    };
    let names = BTreeSet::from_iter(items.iter().filter_map(Value::as_str).map(|name| without_nul(name).into_owned()));
    if names.is_empty() && !items.is_empty() {
        return Err(format!("the provider's claim `{name}` is neither a name nor a list of names"));
    }
    Ok(Some(Vec::from_iter(names)))
}

/// A name may be a URL, dots and all, or else a path such as `realm_access.roles`.
fn find<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| name.split('.').try_fold(claims, |within, key| within.get(key)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(setting: &str, claims: Value) -> Profile {
        let settings = format!("issuer = 'https://id.example.com'\nclient_id = 'postern'\n{setting}");
        Profile::read(&claims, &toml::from_str(&settings).unwrap(), false)
    }

    #[test]
    fn groups_come_from_a_list_or_one_name_under_a_key_or_a_path() {
        let claims =
            json!({ "teams": ["b", 7, "a", "b"], "https://example.com/team": "c", "realm": { "roles": ["d"] } });
        let groups = |name: &str| read(&format!("groups_claim = '{name}'"), claims.clone()).groups().join(" ");
        assert_eq!(["teams", "https://example.com/team", "realm.roles", "absent"].map(groups), ["a b", "c", "d", ""]);
    }

    #[test]
    fn an_email_counts_only_when_the_chosen_claim_vouches_for_it() {
        let claims = json!({ "email": "Ann@Example.com", "email_verified": false, "owned": true });
        assert_eq!(read("", claims.clone()).email, None);
        assert_eq!(read("email_verified_claim = 'owned'", claims).email.unwrap(), "ann@example.com");
        assert_eq!(read("", json!({ "email": "ann", "email_verified": true })).email, None);
    }
}

//! What Postern reads from the provider's claims.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::config::Oidc;
use crate::db::without_nul;
use crate::identity::users;

#[derive(Default)]
pub struct Profile {
    /// Only one that the provider has verified.
    pub email: Option<String>,
    /// Sorted. `None` without the claim.
    groups: Option<Vec<String>>,
}

impl Profile {
    pub fn read(claims: &Value, settings: &Oidc) -> Profile {
        let is_verified =
            find(claims, settings.email_verified_claim()).is_some_and(|flag| flag == true || flag == "true");
        let email = claims["email"].as_str().map(users::normalize);
        let claim = settings.groups_claim.as_ref().and_then(|name| find(claims, name));
        let groups = claim.filter(|claim| !claim.is_null()).map(|claim| {
            let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
            let names = items.iter().filter_map(Value::as_str).map(|name| without_nul(name).into_owned());
            Vec::from_iter(BTreeSet::from_iter(names))
        });
        Profile { email: email.filter(|email| is_verified && users::is_email(email)), groups }
    }

    pub fn is_complete(&self, settings: &Oidc) -> bool {
        self.email.is_some() && !self.omits_groups(settings)
    }

    pub fn omits_groups(&self, settings: &Oidc) -> bool {
        self.groups.is_none() && settings.groups_claim.is_some()
    }

    pub fn or(self, other: Profile) -> Profile {
        Profile { email: self.email.or(other.email), groups: self.groups.or(other.groups) }
    }

    /// Providers leave the claim out for a person who is in no group.
    pub fn groups(&self) -> &[String] {
        self.groups.as_deref().unwrap_or_default()
    }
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
        Profile::read(&claims, &toml::from_str(&settings).unwrap())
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

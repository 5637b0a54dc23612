//! Which person has signed in: one known by their subject, one who was added here, or a new one.

use serde_json::{Value, json};

use super::claims::Profile;
use super::{Failure, Provider, accounts};
use crate::clock::Time;
use crate::db::Tx;
use crate::identity::{User, members, users};
use crate::policy;

impl Provider {
    /// Also gives what the audit should say of an account that is new, or newly tied to the provider.
    pub(super) async fn enrol(
        &self,
        tx: &mut Tx,
        subject: &str,
        profile: &Profile,
        now: Time,
    ) -> Result<(User, Option<(&'static str, Value)>), Failure> {
        let (user, change) = match self.user_known_as(tx, subject).await? {
            Some(user) => (user, None),
            None => {
                let unverified = || Failure::Refused("the provider gave no verified email address".into());
                let email = profile.email.as_ref().ok_or_else(unverified)?;
                let (user, change) = match users::find(&mut *tx, email).await? {
                    Some(user) => self.link(tx, user).await?,
                    None => self.create(tx, email, profile, now).await?,
                };
                (user, Some(change))
            }
        };
        self.check_domain(&user, profile).map_err(Failure::Refused)?;
        if users::is_disabled(tx, &user).await? {
            return Err(Failure::Refused(format!("the account of {} is disabled", user.email)));
        }
        Ok((user, change))
    }

    pub(super) fn check_domain(&self, user: &User, profile: &Profile) -> Result<(), String> {
        let email = profile.email.as_ref().unwrap_or(&user.email);
        self.settings.allows(email).then_some(()).ok_or_else(|| format!("the domain of {email} is not allowed"))
    }

    async fn link(&self, tx: &mut Tx, user: User) -> Result<(User, (&'static str, Value)), Failure> {
        let before = accounts::of(&mut *tx, &user.id).await?.map(|account| account.issuer);
        let issuer = &self.settings.issuer.text;
        // An address can pass to someone else. A subject cannot.
        if before.as_ref() == Some(issuer) {
            return Err(Failure::Refused(format!(
                "the address {} belongs to another account at the provider",
                user.email
            )));
        }
        accounts::unlink(tx, &user).await?;
        // A password would outlast their removal at the provider.
        users::set_password(tx, &user, None).await?;
        let detail = json!({ "user": user.email, "before": { "issuer": before }, "after": { "issuer": issuer } });
        Ok((user, ("user.linked", detail)))
    }

    async fn create(
        &self,
        tx: &mut Tx,
        email: &str,
        profile: &Profile,
        now: Time,
    ) -> Result<(User, (&'static str, Value)), Failure> {
        let (policy, roles) = (policy::stored(&mut *tx).await?, self.settings.default_role.as_slice());
        if let Some(role) = roles.iter().find(|role| !policy.all_roles().contains_key(*role)) {
            return Err(Failure::Refused(format!("the policy has no role {role:?}, which `oidc.default_role` names")));
        }
        if roles.is_empty() && !profile.groups().iter().any(|group| policy.groups.contains_key(group)) {
            return Err(Failure::Refused(format!("there is no role for {email} yet; ask an admin to add you")));
        }
        let user = users::insert(tx, email, now).await?.ok_or(Failure::Stale)?;
        members::set_roles(tx, &user, roles).await?;
        let after = json!({ "roles": roles, "issuer": self.settings.issuer.text });
        Ok((user, ("user.added", json!({ "user": email, "before": null, "after": after }))))
    }
}

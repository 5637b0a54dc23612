//! Which person has signed in: one known by their subject, one who was added here, or a new one.

use serde_json::{Value, json};

use super::claims::Profile;
use super::{Failure, Provider, accounts};
use crate::db::Tx;
use crate::identity::{User, grants, members, users};
use crate::policy;
use crate::util::clock::Time;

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
                let cause = profile.email_fault.as_deref().or(self.settings.advice_on_unverified());
                let cause = cause.map(|cause| format!("; {cause}")).unwrap_or_default();
                let unverified = || Failure::Refused(format!("the provider gave no verified email address{cause}"));
                let email = profile.email.as_ref().ok_or_else(unverified)?;
                let (user, change) = match users::find(&mut *tx, email).await? {
                    Some(user) => self.link(tx, user, profile, now).await?,
                    None => self.create(tx, email, profile, now).await?,
                };
                (user, Some(change))
            }
        };
        self.check_profile(&user, profile).map_err(Failure::Refused)?;
        if users::is_disabled(tx, &user).await? {
            return Err(Failure::Refused(format!("the account of {} is disabled", user.email)));
        }
        Ok((user, change))
    }

    /// What must hold at each sign-in and each recheck.
    pub(super) fn check_profile(&self, user: &User, profile: &Profile) -> Result<(), String> {
        let email = profile.email.as_ref().unwrap_or(&user.email);
        if !self.settings.allows(email) {
            return Err(format!("the domain of {email} is not allowed"));
        }
        if self.settings.limits_domains() && profile.is_personal_account(email) {
            return Err(personal_account(email));
        }
        if let Some(domain) = profile.hosted_domain.as_ref().filter(|domain| !self.settings.allows_domain(domain)) {
            return Err(format!("the account of {email} is managed by {domain:.255} (`hd`), which is not allowed"));
        }
        profile.groups_fault.clone().map_or(Ok(()), Err)
    }

    async fn link(
        &self,
        tx: &mut Tx,
        user: User,
        profile: &Profile,
        now: Time,
    ) -> Result<(User, (&'static str, Value)), Failure> {
        let before = accounts::of(&mut *tx, &user.id).await?.map(|account| account.issuer);
        let is_in_use =
            users::has_password(&mut *tx, &user).await? || !grants::of_user(&mut *tx, &user, now).await?.is_empty();
        // Its owner may have lost the address since, so it can only take up an invitation.
        if profile.is_personal_account(&user.email) && (before.is_some() || is_in_use) {
            return Err(Failure::Refused(personal_account(&user.email)));
        }
        let issuer = &self.settings.issuer.text;
        // An address can pass to someone else. A subject cannot.
        if before.as_ref() == Some(issuer) {
            return Err(Failure::Refused(format!(
                "the address {} belongs to another account at the provider",
                user.email
            )));
        }
        if !profile.is_verified && (before.is_some() || is_in_use && !self.may_claim_unverified(tx, &user).await?) {
            return Err(Failure::Refused(format!(
                "the account of {0} is in use, and the provider has not verified that address; if it is yours, an \
                 admin can free it with `postern user reset {0}`",
                user.email
            )));
        }
        accounts::unlink(tx, &user).await?;
        // A password would outlast their removal at the provider.
        users::set_password(tx, &user, None).await?;
        let detail = json!({ "user": user.email, "before": { "issuer": before }, "after": { "issuer": issuer } });
        Ok((user, ("user.linked", detail)))
    }

    /// For an account that is in use: only where nobody picks their own address, and never an admin's.
    async fn may_claim_unverified(&self, tx: &mut Tx, user: &User) -> Result<bool, Failure> {
        let is_admin = members::of(&mut *tx, &user.id).await?.is_admin(&policy::stored(&mut *tx).await?.groups);
        Ok(self.settings.provider().has_managed_addresses() && !is_admin)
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
        // Before the next check, which would give a wrong cause.
        profile.groups_fault.clone().map_or(Ok(()), Err).map_err(Failure::Refused)?;
        if roles.is_empty() && !profile.groups().iter().any(|group| policy.groups.contains_key(group)) {
            return Err(Failure::Refused(format!("there is no role for {email} yet; ask an admin to add you")));
        }
        let taken = || Failure::Refused(format!("the address {email} looks the same as that of another account"));
        let user = users::insert(tx, email, now).await?.ok_or_else(taken)?;
        members::set_roles(tx, &user, roles).await?;
        let after = json!({ "roles": roles, "issuer": self.settings.issuer.text });
        Ok((user, ("user.added", json!({ "user": email, "before": null, "after": after }))))
    }
}

fn personal_account(email: &str) -> String {
    format!("{email} is a personal account at the provider, which its domain does not manage (it has no `hd` claim)")
}

//! A person's own quota, passkeys, password and tokens.

use std::time::Duration;

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use secrecy::SecretString;
use serde::Deserialize;

use super::state::ProfilePages;
use crate::admin::{self, Reach};
use crate::config::Period;
use crate::http::html::page::{Fields, SecretPage, render_refused, why_refused};
use crate::http::html::text::{self, ago, roughly, until};
use crate::http::html::{Problem, SessionCookie, Visible, Visitor, render};
use crate::identity::grants::{self, Grant};
use crate::identity::passkeys::{self, Passkey, RelyingParty};
use crate::policy::Class;
use crate::quota::Left;
use crate::util::clock::{self, Time};

#[derive(Template)]
#[template(path = "profile.html")]
struct ProfilePage<'a> {
    visitor: &'a Visitor,
    now: Time,
    quotas: Vec<Left>,
    grants: Vec<Grant>,
    passkeys: Vec<Passkey>,
    /// Why nobody can have one here.
    no_passkeys: Option<String>,
    /// The host that they work for.
    host: String,
    has_just_signed_in: bool,
    needs_passkey: bool,
    has_password: bool,
    /// What a new token may last, shortest first.
    lifetimes: Vec<Duration>,
    error: Option<String>,
}

#[derive(Deserialize)]
pub struct Passwords {
    current: SecretString,
    password: SecretString,
}

#[derive(Deserialize)]
pub struct NewToken {
    name: String,
    scope: Class,
    expires: Option<Period>,
}

pub async fn show(State(pages): State<ProfilePages>, visitor: Visitor) -> Result<Response, Problem> {
    Ok(render(&pages.profile(&visitor).await?))
}

pub async fn change_password(
    State(pages): State<ProfilePages>,
    visitor: Visitor,
    Fields(form): Fields<Passwords>,
) -> Result<Response, Problem> {
    match pages.admin.passwords.change_password(&visitor.by()?, visitor.signed_in()?, form.current, form.password).await
    {
        Ok(session) => {
            let notice = "Your password is changed, and your other browsers are signed out.";
            let done = pages.notices.done(&pages.notices.with_session(visitor, &session), "/account", notice);
            Ok((SessionCookie::new(&pages.config).set(&session), done).into_response())
        }
        Err(error) => pages.profile_refused(&visitor, error).await,
    }
}

pub async fn create_token(
    State(pages): State<ProfilePages>,
    visitor: Visitor,
    Fields(form): Fields<NewToken>,
) -> Result<Response, Problem> {
    let email = &visitor.signed_in()?.email;
    let lifetime = form.expires.map(|period| period.0.min(pages.config.lifetimes.script_token.0));
    match pages.admin.tokens.create_token(&visitor.by()?, email, &form.name, Reach::Tools(form.scope), lifetime).await {
        Ok(token) => Ok(render(&SecretPage {
            visitor: &visitor,
            title: "Your new token",
            advice: "A script sends it as a bearer token, and acts as you.",
            secret: token.expose(),
            back: "/account",
        })),
        Err(error) => pages.profile_refused(&visitor, error).await,
    }
}

pub async fn revoke_token(
    State(pages): State<ProfilePages>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    pages.revoker.revoke_own(&visitor, &id).await?;
    Ok(pages.notices.done(&visitor, "/account", "The token is revoked."))
}

impl ProfilePages {
    async fn profile<'a>(&self, visitor: &'a Visitor) -> Result<ProfilePage<'a>, Problem> {
        let (user, now) = (visitor.signed_in()?, clock::now());
        let mut grants = grants::of_user(&self.db, user, now).await?;
        grants.retain(|grant| grant.client_id.is_none());
        let quotas = self.quotas.left(&user.email, self.policies.get().quotas(&visitor.member), now).await?;
        let has_password = self.identity.has_password(user).await?;
        let longest = self.config.lifetimes.script_token.0;
        let shorter = [1, 7, 30].map(|days| Period::days(days).0).into_iter().filter(|lifetime| *lifetime < longest);
        let lifetimes = shorter.chain([longest]).collect();
        Ok(ProfilePage {
            visitor,
            now,
            quotas,
            grants,
            passkeys: passkeys::of_user(&self.db, user).await?,
            no_passkeys: passkeys::unavailable(&self.config),
            host: RelyingParty::new(&self.config).map(|party| party.host().into()).unwrap_or_default(),
            has_just_signed_in: self.identity.has_just_signed_in(visitor.session()?.1, now).await?,
            needs_passkey: self.policies.get().needs_passkey(&visitor.member),
            has_password,
            lifetimes,
            error: None,
        })
    }

    async fn profile_refused(&self, visitor: &Visitor, error: admin::Error) -> Result<Response, Problem> {
        Ok(render_refused(&ProfilePage { error: Some(why_refused(error)?), ..self.profile(visitor).await? }))
    }
}

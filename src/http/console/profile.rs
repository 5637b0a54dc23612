//! A person's own quota, password and tokens.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use secrecy::SecretString;
use serde::Deserialize;

use super::Console;
use crate::admin::{self, Reach};
use crate::http::html::page::{Fields, SecretPage, render_refused, why_refused};
use crate::http::html::text::{ago, until};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::grants::{self, Grant};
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
    has_password: bool,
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
}

pub async fn show(State(console): State<Arc<Console>>, visitor: Visitor) -> Result<Response, Problem> {
    Ok(render(&console.profile(&visitor).await?))
}

pub async fn change_password(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Fields(form): Fields<Passwords>,
) -> Result<Response, Problem> {
    match console.admin.change_password(&visitor.by()?, visitor.signed_in()?, form.current, form.password).await {
        Ok(session) => {
            let notice = "Your password is changed, and your other browsers are signed out.";
            let done = console.done(&console.with_session(visitor, &session), "/account", notice);
            Ok((console.cookie().set(&session), done).into_response())
        }
        Err(error) => console.profile_refused(&visitor, error).await,
    }
}

pub async fn create_token(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Fields(form): Fields<NewToken>,
) -> Result<Response, Problem> {
    let email = &visitor.signed_in()?.email;
    match console.admin.create_token(&visitor.by()?, email, &form.name, Reach::Tools(form.scope)).await {
        Ok(token) => Ok(render(&SecretPage {
            visitor: &visitor,
            title: "Your new token",
            advice: "A script sends it as a bearer token, and acts as you.",
            secret: token.expose(),
            back: "/account",
        })),
        Err(error) => console.profile_refused(&visitor, error).await,
    }
}

pub async fn revoke_token(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    console.revoke_own(&visitor, &id).await?;
    Ok(console.done(&visitor, "/account", "The token is revoked."))
}

impl Console {
    async fn profile<'a>(&self, visitor: &'a Visitor) -> Result<ProfilePage<'a>, Problem> {
        let (user, now) = (visitor.signed_in()?, clock::now());
        let mut grants = grants::of_user(&self.db, user, now).await?;
        grants.retain(|grant| grant.client_id.is_none());
        let quotas = self.quotas.left(&user.email, self.policies.get().quotas(&visitor.member), now).await?;
        let has_password = self.identity.has_password(user).await?;
        Ok(ProfilePage { visitor, now, quotas, grants, has_password, error: None })
    }

    async fn profile_refused(&self, visitor: &Visitor, error: admin::Error) -> Result<Response, Problem> {
        Ok(render_refused(&ProfilePage { error: Some(why_refused(error)?), ..self.profile(visitor).await? }))
    }

    pub(super) async fn revoke_own(&self, visitor: &Visitor, id: &str) -> Result<(), Problem> {
        self.revoke_of(&visitor.signed_in()?.id, visitor, id).await
    }

    /// One that has ended already is no error: the button was pressed twice.
    pub(super) async fn revoke_of(&self, owner_id: &str, visitor: &Visitor, id: &str) -> Result<(), Problem> {
        if let Some(grant) = grants::find(&self.db, id, clock::now()).await? {
            if grant.user_id != owner_id {
                return Err(Problem::not_found());
            }
            self.admin.revoke(&visitor.by()?, &id.into()).await?;
        }
        Ok(())
    }
}

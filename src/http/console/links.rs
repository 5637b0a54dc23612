//! The pages behind one-time links: the first admin, and invitations. Opening one spends nothing.

use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use secrecy::SecretString;
use serde::Deserialize;

use super::provider::Ways;
use super::state::LinkPages;
use crate::admin;
use crate::crypto::Token;
use crate::http::html::page::{render_refused, why_refused};
use crate::http::html::{Problem, SessionCookie, Visitor, render};
use crate::identity::links::{self, Invitation};
use crate::identity::sessions;
use crate::util::clock;

#[derive(Template)]
#[template(path = "new_account.html")]
struct AccountPage<'a> {
    visitor: &'a Visitor,
    ways: Ways<'a>,
    is_first_admin: bool,
    is_reset: bool,
    email: &'a str,
    error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    email: String,
    password: SecretString,
}

pub async fn show_setup(
    State(pages): State<LinkPages>,
    visitor: Visitor,
    Path(link): Path<Token>,
) -> Result<Response, Problem> {
    pages.check_setup(&link).await?;
    Ok(render(&AccountPage {
        visitor: &visitor,
        ways: Ways::of(&pages.config),
        is_first_admin: true,
        is_reset: false,
        email: "",
        error: None,
    }))
}

pub async fn submit_setup(
    State(pages): State<LinkPages>,
    visitor: Visitor,
    Path(link): Path<Token>,
    Form(fields): Form<Fields>,
) -> Result<Response, Problem> {
    pages.check_setup(&link).await?;
    let page = AccountPage {
        visitor: &visitor,
        ways: Ways::of(&pages.config),
        is_first_admin: true,
        is_reset: false,
        email: &fields.email,
        error: None,
    };
    let session = match page.ways.password {
        true => pages.admin.onboarding.create_first_admin(&link, &fields.email, fields.password, clock::now()).await,
        // They get no session yet: the provider must first say that the address is theirs.
        false => pages
            .admin
            .onboarding
            .name_first_admin(&link, &fields.email, clock::now())
            .await
            .map(|()| sessions::new_cookie()),
    };
    pages.welcome(session, page)
}

pub async fn show_invitation(
    State(pages): State<LinkPages>,
    visitor: Visitor,
    Path(link): Path<Token>,
) -> Result<Response, Problem> {
    let Invitation { user, is_reset } = pages.invited(&link).await?;
    Ok(render(&AccountPage {
        visitor: &visitor,
        ways: Ways::of(&pages.config),
        is_first_admin: false,
        is_reset,
        email: &user.email,
        error: None,
    }))
}

pub async fn submit_invitation(
    State(pages): State<LinkPages>,
    visitor: Visitor,
    Path(link): Path<Token>,
    Form(fields): Form<Fields>,
) -> Result<Response, Problem> {
    let Invitation { user, is_reset } = pages.invited(&link).await?;
    let session = pages.admin.onboarding.accept_invitation(&link, &user, fields.password, clock::now()).await;
    pages.welcome(
        session,
        AccountPage {
            visitor: &visitor,
            ways: Ways::of(&pages.config),
            is_first_admin: false,
            is_reset,
            email: &user.email,
            error: None,
        },
    )
}

impl LinkPages {
    async fn check_setup(&self, link: &Token) -> Result<(), Problem> {
        let advice = "If Postern has an admin, sign in. If not, restart it and open the link that it prints.";
        links::is_open_setup(&self.db, link, clock::now()).await?.then_some(()).ok_or_else(|| dead_link(advice))
    }

    async fn invited(&self, link: &Token) -> Result<Invitation, Problem> {
        let advice = "If you have set your password, sign in. If not, ask an admin for a new link.";
        links::invited(&self.db, link, clock::now()).await?.ok_or_else(|| dead_link(advice))
    }

    fn welcome(&self, session: admin::Result<Token>, page: AccountPage<'_>) -> Result<Response, Problem> {
        match session {
            Ok(session) => Ok((SessionCookie::new(&self.config).set(&session), Redirect::to("/")).into_response()),
            Err(error) => Ok(render_refused(&AccountPage { error: Some(why_refused(error)?), ..page })),
        }
    }
}

fn dead_link(advice: &str) -> Problem {
    Problem::page(StatusCode::NOT_FOUND, "This link is used or expired", advice)
}

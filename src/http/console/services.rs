//! The list of services, adding one, and their secrets. The rest of a service's page is a person's.

use askama::Template;
use axum::extract::{Path, State as Shared};
use axum::response::Response;
use serde::Deserialize;

use super::people::person::path_of;
use super::people::{Choices, Membership};
use super::state::PeoplePages;
use crate::admin::ServiceCredentials;
use crate::crypto::Token;
use crate::http::html::page::{Fields, render_refused, why_refused};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::users::{Person, State};

#[derive(Template)]
#[template(path = "services/list.html")]
struct ListPage<'a> {
    visitor: &'a Visitor,
    services: Vec<Person>,
    choices: Choices,
    given: Membership,
    error: Option<String>,
}

#[derive(Template)]
#[template(path = "services/secret.html")]
struct SecretPage<'a> {
    visitor: &'a Visitor,
    credentials: ServiceCredentials,
    base: String,
}

#[derive(Deserialize)]
pub struct KeyForm {
    upstream: String,
    key: Option<Token>,
    remove: Option<String>,
}

type Reply = Result<Response, Problem>;

pub async fn list(Shared(pages): Shared<PeoplePages>, visitor: Visitor) -> Reply {
    Ok(render(&pages.services(&visitor).await?))
}

pub async fn add(Shared(pages): Shared<PeoplePages>, visitor: Visitor, Fields(given): Fields<Membership>) -> Reply {
    let by = visitor.by()?;
    match async { pages.admin.services.add(&by, &given.email, &given.grantee()?).await }.await {
        Ok(credentials) => Ok(render(&SecretPage { visitor: &visitor, credentials, base: pages.config.public_url() })),
        Err(error) => {
            Ok(render_refused(&ListPage { given, error: Some(why_refused(error)?), ..pages.services(&visitor).await? }))
        }
    }
}

pub async fn rotate(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(form): Fields<Membership>,
) -> Reply {
    match pages.admin.services.rotate(&visitor.by()?, &pages.person(&id).await?.email, Some(&form.base)).await {
        Ok(credentials) => Ok(render(&SecretPage { visitor: &visitor, credentials, base: pages.config.public_url() })),
        Err(error) => pages.person_refused(&visitor, &id, error).await,
    }
}

pub async fn set_key(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(form): Fields<KeyForm>,
) -> Reply {
    let service = pages.person(&id).await?;
    let key = form.remove.is_none().then(|| form.key.unwrap_or_else(|| "".into()));
    let notice = if key.is_some() { "The key works, and is stored." } else { "The key is removed." };
    match pages.admin.services.set_key(&visitor.by()?, &service.email, &form.upstream, key.as_ref()).await {
        Ok(()) => Ok(pages.notices.done(&visitor, &path_of(&service), notice)),
        Err(error) => pages.person_refused(&visitor, &id, error).await,
    }
}

impl PeoplePages {
    async fn services<'a>(&self, visitor: &'a Visitor) -> Result<ListPage<'a>, Problem> {
        let (services, choices) = (self.admin.services.list().await?, self.choices().await?);
        Ok(ListPage { visitor, services, choices, given: Membership::default(), error: None })
    }
}

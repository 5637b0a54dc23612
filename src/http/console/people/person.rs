//! One person or service, as an admin manages them.

use askama::Template;
use axum::extract::{Path, State as Shared};
use axum::response::Response;
use serde::Deserialize;

use super::{Choices, Membership};
use crate::admin::{Change, Error};
use crate::db;
use crate::http::console::state::PeoplePages;
use crate::http::html::page::{Fields, render_refused, why_refused};
use crate::http::html::text::{ago, count, until};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::grants::{self, Grant};
use crate::identity::users::{self, Person, State};
use crate::identity::{members, passkeys};
use crate::quota::Left;
use crate::util::clock::{self, Time};

#[derive(Template)]
#[template(path = "people/person.html")]
struct PersonPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    path: String,
    person: Person,
    choices: Choices,
    given: Membership,
    quotas: Vec<Left>,
    grants: Vec<Grant>,
    passkeys: usize,
    /// The upstreams where they have connected an account.
    accounts: Vec<String>,
    /// For a service, the upstreams that take a key.
    keyed: Vec<String>,
    error: Option<String>,
}

impl PersonPage<'_> {
    fn grants_in_words(&self) -> String {
        let tokens = self.grants.iter().filter(|grant| grant.client_id.is_none() || grant.is_of_service()).count();
        format!("{}, {}", count(self.grants.len() - tokens, "editor"), count(tokens, "token"))
    }
}

/// The form of a lone button.
#[derive(Deserialize)]
pub struct Pressed {
    /// The person's digest when their page was opened.
    seen: Option<String>,
}

type Id = Path<String>;
type Reply = Result<Response, Problem>;

pub async fn show(Shared(pages): Shared<PeoplePages>, visitor: Visitor, Path(id): Id) -> Reply {
    Ok(render(&pages.person_page(&visitor, &id).await?))
}

pub async fn assign(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Path(id): Id,
    Fields(given): Fields<Membership>,
) -> Reply {
    let (person, by) = (pages.person(&id).await?, visitor.by()?);
    match async { pages.admin.people.change_user(&by, &person.email, given.change()?).await }.await {
        Ok(()) => Ok(pages.notices.done(&visitor, &path_of(&person), "Roles and groups are saved, and in force.")),
        Err(error) => {
            let page = PersonPage { error: Some(why_refused(error)?), ..pages.person_page(&visitor, &id).await? };
            // After a conflict, the form shows what is stored now.
            Ok(render_refused(&if given.base == page.given.base { PersonPage { given, ..page } } else { page }))
        }
    }
}

/// Never refused as out of date: it only takes access away, and may be urgent.
pub async fn disable(Shared(pages): Shared<PeoplePages>, visitor: Visitor, Path(id): Id) -> Reply {
    let change = Change { disabled: Some(true), ..Change::default() };
    pages.change_person(&visitor, &id, change, "Disabled. Their browsers, editors and tokens have stopped.").await
}

pub async fn enable(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Path(id): Id,
    Fields(form): Fields<Pressed>,
) -> Reply {
    let change = Change { disabled: Some(false), digest: form.seen, ..Change::default() };
    pages.change_person(&visitor, &id, change, "Enabled. Their editors and tokens work again.").await
}

pub async fn reset(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Path(id): Id,
    Fields(form): Fields<Membership>,
) -> Reply {
    let person = pages.person(&id).await?;
    match pages.admin.people.reset_user(&visitor.by()?, &person.email, None, Some(&form.base)).await {
        Ok(link) => Ok(pages.show_link(&visitor, "Link to set a new password", &person.email, link, &path_of(&person))),
        Err(error) => pages.person_refused(&visitor, &id, error).await,
    }
}

pub async fn reset_passkeys(Shared(pages): Shared<PeoplePages>, visitor: Visitor, Path(id): Id) -> Reply {
    let person = pages.person(&id).await?;
    match pages.admin.people.reset_passkeys(&visitor.by()?, &person.email).await {
        Ok(_) => {
            Ok(pages.notices.done(&visitor, &path_of(&person), "Their passkeys are removed, and they are signed out."))
        }
        Err(error) => pages.person_refused(&visitor, &id, error).await,
    }
}

pub async fn remove(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Path(id): Id,
    Fields(form): Fields<Membership>,
) -> Reply {
    let person = pages.person(&id).await?;
    match pages.admin.people.remove_user(&visitor.by()?, &person.email, Some(&form.base)).await {
        Ok(()) => Ok(pages.notices.done(&visitor, list_of(&person), &format!("Removed {}.", person.email))),
        Err(error) => pages.person_refused(&visitor, &id, error).await,
    }
}

pub async fn revoke(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Path((id, grant)): Path<(String, String)>,
) -> Reply {
    let person = pages.person(&id).await?;
    pages.revoker.revoke_of(&person.id, &visitor, &grant).await?;
    Ok(pages.notices.done(&visitor, &path_of(&person), "Revoked."))
}

fn list_of(person: &Person) -> &'static str {
    if person.is_service { "/admin/services" } else { "/admin/people" }
}

pub fn path_of(person: &Person) -> String {
    format!("{}/{}", list_of(person), person.id)
}

impl PeoplePages {
    pub(in crate::http::console) async fn person(&self, id: &str) -> Result<Person, Problem> {
        users::all(&self.db).await?.into_iter().find(|person| person.id == id).ok_or_else(Problem::not_found)
    }

    async fn change_person(&self, visitor: &Visitor, id: &str, change: Change, notice: &str) -> Reply {
        let person = self.person(id).await?;
        match self.admin.people.change_user(&visitor.by()?, &person.email, change).await {
            Ok(()) => Ok(self.notices.done(visitor, &path_of(&person), notice)),
            Err(error) => self.person_refused(visitor, id, error).await,
        }
    }

    /// Shows the person as they are now.
    pub(in crate::http::console) async fn person_refused(&self, visitor: &Visitor, id: &str, error: Error) -> Reply {
        let error = Some(why_refused(error)?);
        Ok(render_refused(&PersonPage { error, ..self.person_page(visitor, id).await? }))
    }

    async fn person_page<'a>(&self, visitor: &'a Visitor, id: &str) -> Result<PersonPage<'a>, Problem> {
        // Read first, so that it is never newer than what the page shows.
        let base = members::digest(&self.db, &db::without_nul(id)).await?;
        let (person, now) = (self.person(id).await?, clock::now());
        let quotas = self.quotas.left(&person.email, self.policies.get().quotas(&person.member()), now).await?;
        let catalog = self.upstreams.catalog();
        Ok(PersonPage {
            visitor,
            now,
            path: path_of(&person),
            choices: self.choices().await?,
            given: Membership::of(&person, base),
            accounts: self.upstreams.names().filter(|name| catalog.connection(name, &person.id).is_some()).collect(),
            keyed: self.upstreams.names().filter(|name| person.is_service && self.upstreams.takes_key(name)).collect(),
            quotas,
            grants: grants::of_user(&self.db, &person.user(), now).await?,
            passkeys: passkeys::of_user(&self.db, &person.user()).await?.len(),
            person,
            error: None,
        })
    }
}

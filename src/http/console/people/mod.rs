//! The list of people, and inviting one.

pub mod person;

use askama::Template;
use axum::extract::{Query, State as Shared};
use axum::response::Response;
use serde::Deserialize;

use super::state::PeoplePages;
use crate::http::html::page::{Fields, SecretPage, render_refused, why_refused};
use crate::http::html::text::roughly;
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::users::{self, Person, State};
use crate::policy;
use crate::quota::Left;
use crate::util::clock;

const MAX_SHOWN: usize = 200;

#[derive(Template)]
#[template(path = "people/list.html")]
struct PeoplePage<'a> {
    visitor: &'a Visitor,
    search: &'a str,
    /// Each with the quota that is nearest to running out.
    people: Vec<(Person, Option<Left>)>,
    found: usize,
    choices: Choices,
    given: Membership,
    error: Option<String>,
}

/// The roles and groups that there are.
struct Choices {
    roles: Vec<String>,
    groups: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Membership {
    email: String,
    roles: Vec<String>,
    groups: Vec<String>,
    /// The person's digest when their page was opened.
    base: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
}

pub async fn list(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Query(search): Query<Search>,
) -> Result<Response, Problem> {
    Ok(render(&pages.people(&visitor, &search.q).await?))
}

pub async fn invite(
    Shared(pages): Shared<PeoplePages>,
    visitor: Visitor,
    Fields(given): Fields<Membership>,
) -> Result<Response, Problem> {
    match pages.admin.people.add_user(&visitor.by()?, &given.email, &given.roles, &given.groups, None).await {
        Ok(link) => Ok(pages.show_invitation(&visitor, &users::normalize(&given.email), link, "/admin/people")),
        Err(error) => {
            let error = Some(why_refused(error)?);
            Ok(render_refused(&PeoplePage { given, error, ..pages.people(&visitor, "").await? }))
        }
    }
}

impl PeoplePages {
    async fn people<'a>(&self, visitor: &'a Visitor, search: &'a str) -> Result<PeoplePage<'a>, Problem> {
        let (now, wanted) = (clock::now(), search.trim().to_lowercase());
        let mut people = users::list(&self.db).await?;
        people.retain(|person| {
            let mut names = [&person.roles, &person.groups, &person.provider_groups].into_iter().flatten();
            person.email.contains(&wanted) || names.any(|name| name.to_lowercase() == wanted)
        });
        let found = people.len();
        let mut shown = Vec::new();
        for person in people.into_iter().take(MAX_SHOWN) {
            let quotas = self.quotas.left(&person.email, self.policies.get().quotas(&person.member()), now).await?;
            let share_left = |quota: &Left| u64::from(quota.remaining) * 1000 / u64::from(quota.rate.count.get());
            shown.push((person, quotas.into_iter().min_by_key(share_left)));
        }
        let (people, choices) = (shown, self.choices().await?);
        Ok(PeoplePage { visitor, search, people, found, choices, given: Membership::default(), error: None })
    }

    async fn choices(&self) -> Result<Choices, Problem> {
        let policy = policy::stored(&self.db).await?;
        Ok(Choices { roles: policy.all_roles().into_keys().collect(), groups: policy.groups.into_keys().collect() })
    }

    fn show_invitation(&self, visitor: &Visitor, email: &str, link: Option<String>, back: &str) -> Response {
        let Some(link) = link else {
            return self.notices.done(visitor, back, &format!("{email} can sign in through the identity provider."));
        };
        let lasts = roughly(self.config.lifetimes.invitation.0);
        let advice = &format!("Postern sends no email, so pass this link to {email}. It works once, within {lasts}.");
        render(&SecretPage { visitor, title: "Invitation link", advice, secret: &link, back })
    }
}

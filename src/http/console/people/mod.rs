//! The list of people, and inviting one.

pub mod person;

use askama::Template;
use axum::extract::{Query, State as Shared};
use axum::response::Response;
use serde::Deserialize;

use super::state::PeoplePages;
use crate::admin::{self, Change, Grantee, Until};
use crate::http::html::page::{Fields, SecretPage, render_refused, why_refused};
use crate::http::html::text::roughly;
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::users::{self, Person, State};
use crate::policy;
use crate::quota::Left;
use crate::util::clock::{self, Time};

const MAX_SHOWN: usize = 200;

#[derive(Template)]
#[template(path = "people/list.html")]
struct PeoplePage<'a> {
    visitor: &'a Visitor,
    search: &'a str,
    people: Vec<Row>,
    found: usize,
    choices: Choices,
    given: Membership,
    error: Option<String>,
}

struct Row {
    person: Person,
    /// The roles that they have only through a group.
    inherited: Vec<String>,
    /// The one that is nearest to running out.
    quota: Option<Left>,
}

/// The roles and groups that there are.
pub(super) struct Choices {
    pub roles: Vec<String>,
    pub groups: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Membership {
    /// Or a service's name.
    pub email: String,
    pub roles: Vec<String>,
    pub groups: Vec<String>,
    /// One, or none in a form without the field.
    until: Vec<String>,
    /// `role NAME` or `group NAME`, for each of `ends`.
    ending: Vec<String>,
    ends: Vec<String>,
    /// The person's digest when their page was opened.
    pub base: String,
}

impl Membership {
    fn of(person: &Person, base: String) -> Membership {
        let end = |end: Option<&Time>| end.map(|end| end.short()).unwrap_or_default();
        let roles = person.roles.iter().map(|role| (format!("role {role}"), end(person.roles_until.get(role))));
        let groups = person.groups.iter().map(|group| (format!("group {group}"), end(person.groups_until.get(group))));
        let (ending, ends) = roles.chain(groups).unzip();
        let (roles, groups, until) = (person.roles.clone(), person.groups.clone(), vec![end(person.until.as_ref())]);
        Membership { email: String::new(), roles, groups, until, ending, ends, base }
    }

    pub fn until(&self) -> String {
        self.until.concat()
    }

    pub fn grantee(&self) -> admin::Result<Grantee> {
        Ok(Grantee { roles: self.roles.clone(), groups: self.groups.clone(), until: until(&self.until())? })
    }

    fn change(&self) -> admin::Result<Change> {
        let ends = |kind: &str, held: &[String]| {
            let named = self
                .ending
                .iter()
                .zip(&self.ends)
                .filter_map(|(what, end)| Some((what.strip_prefix(kind)?.to_owned(), end)));
            named
                .filter(|(name, _)| held.contains(name))
                .map(|(name, end)| Ok((name, until(end)?)))
                .collect::<admin::Result<_>>()
        };
        Ok(Change {
            roles: Some(self.roles.clone()),
            groups: Some(self.groups.clone()),
            disabled: None,
            until: self.until.first().map(|end| until(end)).transpose()?,
            roles_until: ends("role ", &self.roles)?,
            groups_until: ends("group ", &self.groups)?,
            digest: Some(self.base.clone()),
        })
    }
}

fn until(typed: &str) -> admin::Result<Until> {
    typed.parse().map_err(admin::Error::Refused)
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
    let by = visitor.by()?;
    match async { pages.admin.people.add_user(&by, &given.email, &given.grantee()?, None).await }.await {
        Ok(link) => {
            Ok(pages.show_link(&visitor, "Invitation link", &users::normalize(&given.email), link, "/admin/people"))
        }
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
        let policy = self.policies.get();
        people.retain(|person| {
            let mut names = policy.roles_of(&person.member()).into_iter().chain(person.member().groups);
            person.email.contains(&wanted) || names.any(|name| name.to_lowercase() == wanted)
        });
        let found = people.len();
        let mut shown = Vec::new();
        for person in people.into_iter().take(MAX_SHOWN) {
            let quotas = self.quotas.left(&person.email, policy.quotas(&person.member()), now).await?;
            let share_left = |quota: &Left| u64::from(quota.remaining) * 1000 / u64::from(quota.rate.count.get());
            let inherited =
                policy.roles_of(&person.member()).into_iter().filter(|role| !person.roles.contains(role)).collect();
            shown.push(Row { person, inherited, quota: quotas.into_iter().min_by_key(share_left) });
        }
        let (people, choices) = (shown, self.choices().await?);
        Ok(PeoplePage { visitor, search, people, found, choices, given: Membership::default(), error: None })
    }

    pub(super) async fn choices(&self) -> Result<Choices, Problem> {
        let policy = policy::stored(&self.db).await?;
        Ok(Choices { roles: policy.all_roles().into_keys().collect(), groups: policy.groups.into_keys().collect() })
    }

    fn show_link(&self, visitor: &Visitor, title: &str, email: &str, link: Option<String>, back: &str) -> Response {
        let Some(link) = link else {
            return self.notices.done(visitor, back, &format!("{email} can sign in through the identity provider."));
        };
        let lasts = roughly(self.config.lifetimes.invitation.0);
        let advice = &format!("Postern sends no email, so pass this link to {email}. It works once, within {lasts}.");
        render(&SecretPage { visitor, title, advice, secret: &link, back })
    }
}

//! "What can this person do?"

use askama::Template;
use axum::extract::{Query, State};
use axum::response::Response;
use serde::Deserialize;

use crate::admin::{self, Error, Explanation};
use crate::http::console::state::RolePages;
use crate::http::html::page::render_refused;
use crate::http::html::text::sentence;
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::users;

#[derive(Template)]
#[template(path = "roles/access.html")]
struct AccessPage<'a> {
    visitor: &'a Visitor,
    asked: &'a Question,
    emails: Vec<String>,
    roles: Vec<String>,
    abilities: Option<Vec<Explanation>>,
    answer: Option<Explanation>,
    error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Question {
    user: String,
    tool: String,
    arguments: String,
}

pub async fn show(
    State(pages): State<RolePages>,
    visitor: Visitor,
    Query(asked): Query<Question>,
) -> Result<Response, Problem> {
    let emails = users::all(&pages.db).await?.into_iter().map(|person| person.email).collect();
    let mut page = AccessPage {
        visitor: &visitor,
        asked: &asked,
        emails,
        roles: vec![],
        abilities: None,
        answer: None,
        error: None,
    };
    match answer(&pages, &mut page).await {
        Ok(()) => Ok(render(&page)),
        Err(Error::Refused(why) | Error::Missing(why)) => {
            Ok(render_refused(&AccessPage { error: Some(sentence(&why)), ..page }))
        }
        Err(error) => Err(error.into()),
    }
}

async fn answer(pages: &RolePages, page: &mut AccessPage<'_>) -> admin::Result<()> {
    let [user, tool, arguments] = [&page.asked.user, &page.asked.tool, &page.asked.arguments].map(|text| text.trim());
    if user.is_empty() {
        return Ok(());
    }
    let person = pages.admin.people.person(user).await?;
    page.roles = pages.policies.get().roles_of(&person.member());
    page.abilities = Some(pages.admin.explainer.abilities(&person));
    if !tool.is_empty() {
        page.answer =
            Some(pages.admin.explainer.explain(user, tool, if arguments.is_empty() { "{}" } else { arguments }).await?);
    }
    Ok(())
}

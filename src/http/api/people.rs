//! People, and their editors and tokens.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::reply::{Body, Failure, Reply, Unchanged};
use super::{Api, Routes};
use crate::admin::{By, Change, Grantee, ListedGrant, Reach, SOON, Until};
use crate::config::Period;
use crate::identity::ends::Ending;
use crate::identity::users::{self, Person};
use crate::identity::{grants, members};
use crate::policy::Class;
use crate::quota::Left;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_people, invite_person))
        .routes(routes!(get_person, change_person, remove_person))
        .routes(routes!(create_token))
        .routes(routes!(list_endings))
        .routes(routes!(reset_person))
        .routes(routes!(reset_passkeys))
        .routes(routes!(revoke_grant))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPerson {
    email: String,
    #[serde(default)]
    roles: Vec<String>,
    #[serde(default)]
    groups: Vec<String>,
    #[serde(default)]
    until: Until,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    name: String,
    /// The most that it may do. The default is all that the roles allow.
    scope: Option<Class>,
    /// How long it lasts, such as `30d`.
    #[schema(value_type = Option<String>)]
    expires: Option<Period>,
}

#[derive(Serialize, ToSchema)]
struct CreatedToken {
    /// It is not shown again.
    token: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Ahead {
    /// How far to look ahead. The default is `14d`.
    #[param(value_type = Option<String>)]
    within: Option<Period>,
}

#[derive(Serialize, ToSchema)]
struct Invitation {
    /// A one-time link that sets a password. Null where people sign in only through the identity provider.
    link: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct PersonDetail {
    #[serde(flatten)]
    person: Person,
    /// Changes with their roles, groups, ends and disabling.
    digest: String,
    quotas: Vec<Left>,
    grants: Vec<ListedGrant>,
}

/// List people
#[utoipa::path(get, path = "/people", tag = "people", responses((status = OK, body = Vec<Person>)))]
async fn list_people(State(api): State<Arc<Api>>) -> Reply<Vec<Person>> {
    Ok(Json(users::list(&api.db).await?))
}

/// Invite a person
#[utoipa::path(post, path = "/people", tag = "people", request_body = NewPerson, responses((status = CREATED, body = Invitation)))]
async fn invite_person(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Body(new): Body<NewPerson>,
) -> Result<(StatusCode, Json<Invitation>), Failure> {
    let given = Grantee { roles: new.roles, groups: new.groups, until: new.until };
    let link = api.admin.people.add_user(&by, &new.email, &given, None).await?;
    Ok((StatusCode::CREATED, Json(Invitation { link })))
}

/// Show a person with their quotas, editors and tokens
#[utoipa::path(get, path = "/people/{email}", tag = "people", responses((status = OK, body = PersonDetail)))]
async fn get_person(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(email): Path<String>,
) -> Reply<PersonDetail> {
    // Read first, so that it is never newer than what it stands for.
    let digest = members::digest(&api.db, &api.admin.people.user(&email).await?.id).await?;
    let person = api.admin.people.person(&email).await?;
    let quotas = api.quotas.left(&person.email, api.policies.get().quotas(&person.member()), by.now).await?;
    let grants = grants::of_user(&api.db, &person.user(), by.now).await?.iter().map(Into::into).collect();
    Ok(Json(PersonDetail { person, digest, quotas, grants }))
}

/// Change a person's roles, groups or ends, or disable them
#[utoipa::path(patch, path = "/people/{email}", tag = "people", request_body = Change, responses((status = OK, body = Person)))]
async fn change_person(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(email): Path<String>,
    Body(change): Body<Change>,
) -> Reply<Person> {
    api.admin.people.change_user(&by, &email, change).await?;
    Ok(Json(api.admin.people.person(&email).await?))
}

/// Void a person's password, passkeys, sessions, editors and tokens, and invite them again
#[utoipa::path(post, path = "/people/{email}/reset", tag = "people", params(Unchanged), responses((status = OK, body = Invitation)))]
async fn reset_person(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(email): Path<String>,
    Unchanged { digest }: Unchanged,
) -> Reply<Invitation> {
    Ok(Json(Invitation { link: api.admin.people.reset_user(&by, &email, None, digest.as_deref()).await? }))
}

/// Remove a person's passkeys, and end their sessions and allowances
#[utoipa::path(delete, path = "/people/{email}/passkeys", tag = "people", responses((status = NO_CONTENT)))]
async fn reset_passkeys(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(email): Path<String>,
) -> Result<StatusCode, Failure> {
    api.admin.people.reset_passkeys(&by, &email).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Delete a person, end all their access and revoke their upstream accounts
#[utoipa::path(delete, path = "/people/{email}", tag = "people", params(Unchanged), responses((status = NO_CONTENT)))]
async fn remove_person(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(email): Path<String>,
    Unchanged { digest }: Unchanged,
) -> Result<StatusCode, Failure> {
    api.admin.people.remove_user(&by, &email, digest.as_deref()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Create a token for a script, which acts as yourself or as a service
#[utoipa::path(post, path = "/people/{email}/tokens", tag = "people", request_body = NewToken, responses((status = CREATED, body = CreatedToken)))]
async fn create_token(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(email): Path<String>,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<CreatedToken>), Failure> {
    let owner = api.admin.people.person(&email).await?;
    // It would act through that person's own accounts at upstreams.
    if !owner.is_service && by.email.as_ref() != Some(&owner.email) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "forbidden", "the API makes no token for another person"));
    }
    let (reach, lifetime) = (Reach::Tools(new.scope.unwrap_or(Class::Destructive)), new.expires.map(|period| period.0));
    let token = api.admin.tokens.create_token(&by, &email, &new.name, reach, lifetime).await?;
    Ok((StatusCode::CREATED, Json(CreatedToken { token: token.expose().into() })))
}

/// List the access, roles, groups and tokens that end soon
#[utoipa::path(get, path = "/endings", tag = "people", params(Ahead), responses((status = OK, body = Vec<Ending>)))]
async fn list_endings(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    ahead: Result<Query<Ahead>, QueryRejection>,
) -> Reply<Vec<Ending>> {
    let within = ahead.map_err(|error| Failure::invalid(error.body_text()))?.within;
    Ok(Json(api.admin.ends.within(within.map_or(SOON, |period| period.0), by.now).await?))
}

/// Revoke an editor or a token
#[utoipa::path(delete, path = "/grants/{id}", tag = "people", responses((status = NO_CONTENT)))]
async fn revoke_grant(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Path(id): Path<String>,
) -> Result<StatusCode, Failure> {
    api.admin.tokens.revoke(&by, &id.as_str().into()).await?;
    Ok(StatusCode::NO_CONTENT)
}

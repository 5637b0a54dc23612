//! The policy, and the calls that it holds back.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Body, Reply};
use super::{Api, Routes};
use crate::admin::{self, By, Explanation, Trial};
use crate::policy::{self, Class, PolicyFile};
use crate::util::clock::Time;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_policy, apply_policy))
        .routes(routes!(try_policy))
        .routes(routes!(explain_call))
        .routes(routes!(list_reviews))
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PolicyVersion {
    policy: PolicyFile,
    /// Send back the one that you read, and the change is refused if someone else has made one since.
    digest: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Applied {
    changes: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Question {
    user: String,
    tool: String,
    #[schema(value_type = Option<Object>)]
    arguments: Option<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
struct Review {
    id: String,
    /// Where a signed-in reviewer decides. No token can.
    url: String,
    user: String,
    tool: String,
    class: Class,
    created: Time,
    expires: Time,
    /// False while nobody but the caller has a reviewing role that reaches the call.
    has_reviewer: bool,
}

impl PolicyVersion {
    fn replace(self, stored: &mut PolicyFile) -> admin::Result<()> {
        if self.digest.is_some_and(|digest| digest != stored.digest()) {
            return Err(admin::Error::Refused("the policy has changed since you read it".into()));
        }
        if self.policy == PolicyFile::default() {
            return Err(admin::Error::Refused(
                "the policy is empty; to keep only the built-in roles, send them".into(),
            ));
        }
        *stored = self.policy;
        Ok(())
    }
}

/// Show the policy
#[utoipa::path(get, path = "/policy", tag = "policy", responses((status = OK, body = PolicyVersion)))]
async fn get_policy(State(api): State<Arc<Api>>) -> Reply<PolicyVersion> {
    let stored = policy::stored(&api.db).await?;
    Ok(Json(PolicyVersion {
        digest: Some(stored.digest()),
        policy: PolicyFile { roles: stored.all_roles(), ..stored },
    }))
}

/// Replace the policy, all or nothing
#[utoipa::path(put, path = "/policy", tag = "policy", request_body = PolicyVersion, responses((status = OK, body = Applied)))]
async fn apply_policy(
    State(api): State<Arc<Api>>,
    Extension(by): Extension<By>,
    Body(version): Body<PolicyVersion>,
) -> Reply<Applied> {
    let warnings = api.admin.policy.warnings(&version.policy).await?;
    Ok(Json(Applied {
        changes: api.admin.policy.change_policy(&by, |stored| version.replace(stored)).await?,
        warnings,
    }))
}

/// Show what a policy would change, and which recent calls it would decide differently
#[utoipa::path(post, path = "/policy/dry-run", tag = "policy", request_body = PolicyVersion, responses((status = OK, body = Trial)))]
async fn try_policy(State(api): State<Arc<Api>>, Body(version): Body<PolicyVersion>) -> Reply<Trial> {
    Ok(Json(api.admin.policy.try_policy(|stored| version.replace(stored)).await?))
}

/// Say how a call would be decided
#[utoipa::path(post, path = "/policy/explain", tag = "policy", request_body = Question, responses((status = OK, body = Explanation)))]
async fn explain_call(State(api): State<Arc<Api>>, Body(question): Body<Question>) -> Reply<Explanation> {
    let arguments = question.arguments.as_deref().map_or("{}", RawValue::get);
    Ok(Json(api.admin.explainer.explain(&question.user, &question.tool, arguments).await?))
}

/// List the calls that wait for a reviewer
#[utoipa::path(get, path = "/reviews", tag = "policy", responses((status = OK, body = Vec<Review>)))]
async fn list_reviews(State(api): State<Arc<Api>>, Extension(by): Extension<By>) -> Reply<Vec<Review>> {
    let waiting = api.coverage.still_open(api.approvals.pending_reviews(by.now).await?).await?;
    let stuck = api.coverage.without_reviewer().await?;
    let reviews = waiting.into_iter().map(|review| Review {
        has_reviewer: stuck.iter().all(|stuck| stuck.id != review.id),
        url: review.url(&api.config.public_url()),
        id: review.id,
        user: review.email,
        tool: review.tool,
        class: review.class,
        created: review.created_at,
        expires: review.expires_at,
    });
    Ok(Json(reviews.collect()))
}

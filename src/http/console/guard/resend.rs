//! A form that comes twice, by a double click or a reload, has one effect and gets the same answer, on any replica.

use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use http::request::Parts;
use http::{StatusCode, header};
use serde::{Deserialize, Serialize};

use super::form::{PostedForm, expired};
use super::submissions::{Kept, Slot};
use crate::db;
use crate::http::console::state::Guard;
use crate::http::html::{Problem, Visitor};
use crate::identity::links;
use crate::telemetry;
use crate::util::clock;

/// Past this, someone has gone back and means to press the button again.
const DOUBLE_CLICK: Duration = Duration::from_secs(10);
/// For an answer that is itself a page, which a reload asks for again.
const SHOWN_AGAIN: Duration = Duration::from_secs(10 * 60);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// Marks the answer to a form that has changed nothing, so that it need not be kept.
#[derive(Clone, Copy)]
pub struct Repeatable;

#[derive(Deserialize, Serialize)]
struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl Guard {
    pub(super) async fn submit(
        &self,
        mut parts: Parts,
        form: PostedForm,
        visitor: Visitor,
        next: Next,
    ) -> Result<Response, Problem> {
        let (path, started) = (parts.uri.path().to_owned(), Instant::now());
        parts.extensions.insert(visitor.clone());
        form.upload.clone().into_iter().for_each(|upload| drop(parts.extensions.insert(upload)));
        let slot = Slot::new(&self.db, &form.fingerprint(&parts.uri.to_string()))?;
        let (action, request) = (parts.uri.to_string(), Request::from_parts(parts, form.body.clone().into()));
        let Some(origin) = &form.origin else { return Ok(next.run(request).await) };

        let link = path.strip_prefix("/invite/").or(path.strip_prefix("/setup/"));
        // An authorization code must not be handed out twice.
        let is_repeatable = path.starts_with("/sign-in") || path == "/authorize";
        let is_for_anyone = is_repeatable || link.is_some() || path == "/sign-out";
        let is_owner = visitor.user.as_ref().is_some_and(|user| user.id == origin.user_id);
        let may_run =
            if form.is_current { is_for_anyone || visitor.user.is_some() } else { is_owner && path == "/sign-out" };
        // A stranger can add no rows.
        let may_keep = match link {
            Some(link) => links::exists(&self.db, &link.into()).await?,
            None => visitor.user.is_some() && !is_repeatable,
        };
        loop {
            let replacing = match slot.read::<Answer>().await? {
                Kept::Nothing => None,
                Kept::Claimed if started.elapsed() < LONGEST_WAIT => {
                    tokio::time::sleep(POLL).await;
                    continue;
                }
                Kept::Claimed => {
                    return Err(already_sent("Postern has not finished with it. Look before you send it again."));
                }
                Kept::Since(time, answer) => match (answer.is_page(), clock::now().since(time)) {
                    (true, age) if age < SHOWN_AGAIN && may_run => return Ok(answer.into_response()),
                    (true, _) => {
                        return Err(already_sent("It took effect then, and nothing has been done a second time."));
                    }
                    (false, age) if age < DOUBLE_CLICK => return Ok(answer.redirect(form.is_current)),
                    (false, _) => Some(time),
                },
            };
            if !may_run {
                return self.lead_back(&form, origin, &action, &visitor).await;
            } else if !may_keep {
                return Ok(next.run(request).await);
            } else if slot.claim(replacing).await? {
                // On a task of its own, because the browser drops the first request when it sends the second.
                let handling = telemetry::in_request(telemetry::request_id(), async move {
                    keep(&slot, next.run(request).await).await
                });
                return tokio::spawn(handling).await.map_err(|_| expired());
            }
        }
    }
}

/// A refusal has changed nothing, so the form may be tried again.
async fn keep(slot: &Slot, response: Response) -> Response {
    let (parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let kept: db::Result<()> =
        if parts.status >= StatusCode::BAD_REQUEST || parts.extensions.get::<Repeatable>().is_some() {
            slot.clear().await
        } else {
            let headers =
                parts.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
            let (status, body) = (parts.status.as_u16(), String::from_utf8_lossy(&body).into());
            slot.keep(&Answer { status, headers: headers.collect(), body }).await
        };
    if let Err(error) = kept {
        tracing::error!(%error, "the answer to a form was not kept");
    }
    Response::from_parts(parts, body.into())
}

impl Answer {
    fn is_page(&self) -> bool {
        self.status < 300
    }

    /// A browser that has another cookie by now keeps it.
    fn redirect(mut self, has_same_cookie: bool) -> Response {
        self.headers.retain(|(name, _)| has_same_cookie || name != header::SET_COOKIE.as_str());
        self.into_response()
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.status).unwrap_or_default(), AppendHeaders(self.headers), Body::from(self.body))
            .into_response()
    }
}

fn already_sent(advice: &str) -> Problem {
    Problem::page(StatusCode::CONFLICT, "This form was already sent", advice)
}

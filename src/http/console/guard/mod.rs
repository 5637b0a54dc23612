//! What every page passes through: the session cookie and the CSRF check.
//!
//! Only the cookie says who is here. A bearer token counts for nothing on a page, which is why an
//! editor cannot approve its own calls.

mod form;
mod resend;
mod submissions;
mod unsent;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::Method;
use http::request::Parts;

pub use resend::Repeatable;
pub use submissions::sweep;

use super::home;
use super::notices::browser_of;
use super::state::Guard;
use crate::admin::catch_up;
use crate::crypto::Token;
use crate::http::html::{Problem, SessionCookie, Visitor};
use crate::http::server;
use crate::identity::provider::Failure;
use crate::identity::{Unconfirmed, User, members, sessions};
use crate::policy::Member;
use crate::util::clock;
use form::{Origin, PostedForm};

pub async fn guard(State(guard): State<Guard>, request: Request, next: Next) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let session_cookie = SessionCookie::new(&guard.config);
    let (sent, removal) = (session_cookie.read(&parts.headers), session_cookie.remove_exposed(&parts.headers));
    // The browser may have a session that it does not send here, which a new cookie would replace.
    if session_cookie.is_scoped && sent.is_none() && parts.uri.path() == "/" {
        let query = parts.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        return Ok((removal, Redirect::to(&format!("{}{query}", home::PATH))).into_response());
    }
    let response = if matches!(parts.method, Method::GET | Method::HEAD) {
        // A stranger gets a cookie too, tied to no session, so that the sign-in form has a token.
        let cookie = sent.clone().unwrap_or_else(sessions::new_cookie);
        let mut visitor = guard.visitor(&parts, sent.as_ref(), &cookie, None).await?;
        visitor.unsent = guard.unsent(&visitor, parts.uri.query().unwrap_or_default()).await?;
        parts.extensions.insert(visitor);
        let response = next.run(Request::from_parts(parts, body)).await;
        (sent.is_none().then(|| session_cookie.set(&cookie)), response).into_response()
    } else {
        let form = guard.read_form(&parts, body, sent.as_ref()).await?;
        let cookie = sent.clone().unwrap_or_else(sessions::new_cookie);
        let visitor = guard.visitor(&parts, sent.as_ref(), &cookie, Some(&form)).await?;
        guard.submit(parts, form, visitor, next).await?
    };
    Ok((removal, response).into_response())
}

/// The query without the console's own messages.
pub fn plain_query(query: &str) -> String {
    let is_plain = |pair: &&str| !pair.starts_with("notice=") && !pair.starts_with("unsent=");
    Vec::from_iter(query.split('&').filter(is_plain)).join("&")
}

impl Guard {
    async fn visitor(
        &self,
        request: &Parts,
        sent: Option<&Token>,
        cookie: &Token,
        form: Option<&PostedForm>,
    ) -> Result<Visitor, Problem> {
        let user = match sent {
            Some(token) => self.user_of(token, request.uri.path()).await?,
            None => None,
        };
        let member = match &user {
            Some(user) => {
                server::mark_authenticated(&request.extensions, &user.id);
                catch_up(&self.cluster, &self.policies, &self.upstreams).await?;
                members::of(&self.db, &user.id).await?
            }
            None => Member::default(),
        };
        let path = if request.uri.path() == home::PATH { "/" } else { request.uri.path() };
        let query = request.uri.query().unwrap_or_default();
        let with_query = |query: &str| if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") };
        let (address, page) = match form.map(|form| form.origin.as_ref().map_or("/", |origin| &origin.page)) {
            Some(page) => (page.to_owned(), page.to_owned()),
            None => (with_query(query), with_query(&plain_query(query))),
        };
        let (csrf, browser, policy) =
            (self.signer.tag("csrf", cookie.expose()), browser_of(cookie), self.policies.get());
        let origin = Origin { user_id: user.as_ref().map(|user| user.id.clone()).unwrap_or_default(), page };
        Ok(Visitor {
            roles: policy.roles_of(&member),
            may_audit: policy.may_audit(&member),
            widest_class: policy.widest_class(&member),
            builtin: self.upstreams.builtin_names().filter(|name| policy.reaches(&member, name)).collect(),
            once: origin.sign(&self.signer, &csrf),
            notice: self.notices.read(query, &browser),
            unsent: None,
            path: path.to_owned(),
            cookie: sent.cloned(),
            address,
            user,
            member,
            csrf,
            browser,
        })
    }

    /// Whose session this is, for a request to `path`.
    async fn user_of(&self, session: &Token, path: &str) -> Result<Option<User>, Problem> {
        match self.identity.session_user(session, clock::now()).await {
            Ok(user) => Ok(user),
            Err(Unconfirmed::SignInAgain(_)) => Ok(None),
            // While the provider is down, a person can still sign out, or in to a local account.
            Err(Unconfirmed::Unreachable) if path == "/sign-out" || path.starts_with("/sign-in") => Ok(None),
            Err(Unconfirmed::Unreachable) => Err(Failure::Unreachable.into()),
            Err(Unconfirmed::Db(error)) => Err(error.into()),
        }
    }
}

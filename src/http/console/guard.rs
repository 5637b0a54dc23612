//! What every page passes through: the session cookie and the CSRF check.
//!
//! Only the cookie says who is here. A bearer token counts for nothing on a page, which is why an
//! editor cannot approve its own calls.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use bytesize::ByteSize;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode, header};
use url::form_urlencoded;

use super::notices::browser_of;
use super::state::Guard;
use super::upload::Upload;
use super::{home, import, notes};
use crate::admin::catch_up;
use crate::builtin::board::import::LARGEST_FILE;
use crate::crypto::Token;
use crate::http::html::{Problem, SessionCookie, Visitor};
use crate::http::server;
use crate::identity::provider::Failure;
use crate::identity::{Unconfirmed, User, members, sessions};
use crate::net;
use crate::policy::Member;
use crate::util::clock;

pub async fn guard(State(guard): State<Guard>, request: Request, next: Next) -> Result<Response, Problem> {
    let (mut parts, mut body) = request.into_parts();
    let session_cookie = SessionCookie::new(&guard.config);
    let (sent, removal) = (session_cookie.read(&parts.headers), session_cookie.remove_exposed(&parts.headers));
    let query = parts.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    // The browser may have a session that it does not send here, which a new cookie would replace.
    if session_cookie.is_scoped && sent.is_none() && parts.uri.path() == "/" {
        return Ok((removal, Redirect::to(&format!("{}{query}", home::PATH))).into_response());
    }
    // A stranger gets a cookie too, tied to no session, so that the sign-in form has a token.
    let cookie = sent.clone().unwrap_or_else(sessions::new_cookie);
    let (csrf, browser) = (guard.signer.tag("csrf", cookie.expose()), browser_of(&cookie));

    let is_post = !matches!(parts.method, Method::GET | Method::HEAD);
    if is_post {
        let limit = guard.largest_form(&parts, sent.as_ref()).await?;
        let form = net::read_request(body, limit, guard.config.limits.body_timeout.0).await;
        let form =
            form.map_err(|error| Problem::page(error.status(), "The form was not accepted", error.to_string()))?;
        let upload = Upload::parse(&parts.headers, form.clone()).await;
        let is_token = |value: &str| guard.signer.is_tag(value, "csrf", cookie.expose());
        let has_token = match &upload {
            Some(upload) => is_token(upload.text("csrf")),
            None => form_urlencoded::parse(&form).any(|(name, value)| name == "csrf" && is_token(&value)),
        };
        if !has_token || !guard.is_same_origin(&parts.headers) {
            let advice =
                "Nothing was changed. Go back, reload the page and try again. Postern needs cookies to be allowed.";
            return Err(Problem::page(StatusCode::FORBIDDEN, "This form has expired", advice));
        }
        if let Some(upload) = upload {
            parts.extensions.insert(upload);
        }
        body = form.into();
    }

    let user = match &sent {
        Some(token) => guard.user_of(token, parts.uri.path()).await?,
        None => None,
    };
    let member = match &user {
        Some(user) => {
            server::mark_authenticated(&parts.extensions, &user.id);
            catch_up(&guard.cluster, &guard.policies, &guard.upstreams).await?;
            members::of(&guard.db, &user.id).await?
        }
        None => Member::default(),
    };
    let notice = guard.notices.read(parts.uri.query().unwrap_or_default(), &browser);
    let policy = guard.policies.get();
    let path = if parts.uri.path() == home::PATH { "/" } else { parts.uri.path() };
    let visitor = Visitor {
        roles: policy.roles_of(&member),
        builtin: guard.upstreams.builtin_names().filter(|name| policy.reaches(&member, name)).collect(),
        address: if is_post { "/".into() } else { format!("{path}{query}") },
        path: path.to_owned(),
        cookie: sent.clone(),
        user,
        member,
        csrf,
        browser,
        notice,
    };
    parts.extensions.insert(visitor);
    let response = next.run(Request::from_parts(parts, body)).await;
    Ok((removal, sent.is_none().then(|| session_cookie.set(&cookie)), response).into_response())
}

impl Guard {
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

    /// A form is held in memory before it is checked, so a stranger's is small, and only an admin may send a file.
    async fn largest_form(&self, request: &Parts, cookie: Option<&Token>) -> Result<ByteSize, Problem> {
        let path = request.uri.path();
        let Some(cookie) = cookie.filter(|_| path.starts_with("/admin/") || path == notes::NEW || path == import::PATH)
        else {
            return Ok(net::SMALL_BODY);
        };
        let Some(user) = self.user_of(cookie, path).await? else { return Ok(net::SMALL_BODY) };
        server::mark_authenticated(&request.extensions, &user.id);
        let is_import = path == import::PATH && self.policies.get().is_admin(&members::of(&self.db, &user.id).await?);
        Ok(if is_import { LARGEST_FILE + net::ADMIN_BODY } else { net::ADMIN_BODY })
    }

    /// A second defence beside the token. On loopback, other ports share our cookies.
    fn is_same_origin(&self, headers: &HeaderMap) -> bool {
        match headers.get("sec-fetch-site") {
            Some(site) => site == "same-origin" || site == "none",
            None => headers.get(header::ORIGIN).is_none_or(|origin| *origin == self.config.public_url()),
        }
    }
}

//! What every page passes through: the session cookie and the CSRF check.
//!
//! Only the cookie says who is here. A bearer token counts for nothing on a page, which is why an
//! editor cannot approve its own calls.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cookie::{Cookie, SameSite};
use http::request::Parts;
use http::{HeaderMap, HeaderName, Method, StatusCode, header};
use url::form_urlencoded;

use super::{Console, Problem};
use crate::identity::User;
use crate::secret::{self, Token};
use crate::{clock, net};

#[derive(Clone, Default)]
pub struct Visitor {
    pub user: Option<User>,
    /// Goes into every form, as the field `csrf`.
    pub csrf: String,
    cookie: Option<Token>,
    address: String,
}

impl Visitor {
    pub(super) fn session(&self) -> Result<(&User, &Token), Problem> {
        self.user.as_ref().zip(self.cookie.as_ref()).ok_or_else(|| Problem::sign_in_first(&self.address))
    }

    pub fn signed_in(&self) -> Result<&User, Problem> {
        self.session().map(|(user, _)| user)
    }
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Visitor, Problem> {
        parts.extensions.remove().ok_or_else(Problem::not_found)
    }
}

pub async fn guard(State(console): State<Arc<Console>>, request: Request, next: Next) -> Result<Response, Problem> {
    let (mut parts, mut body) = request.into_parts();
    let sent = console.read_cookie(&parts.headers);
    // A stranger gets a cookie too, tied to no session, so that the sign-in form has a token.
    let cookie = sent.clone().unwrap_or_else(|| Token::generate(""));
    let csrf = console.signer.tag("csrf", cookie.expose());

    let is_post = !matches!(parts.method, Method::GET | Method::HEAD);
    if is_post {
        let form = net::read_request(body, net::SMALL_BODY, console.config.limits.body_timeout.0).await;
        let form =
            form.map_err(|error| Problem::page(error.status(), "The form was not accepted", error.to_string()))?;
        let has_token =
            form_urlencoded::parse(&form).any(|(name, value)| name == "csrf" && secret::same(&value, &csrf));
        if !has_token || !console.is_same_origin(&parts.headers) {
            let advice =
                "Nothing was changed. Go back, reload the page and try again. Postern needs cookies to be allowed.";
            return Err(Problem::page(StatusCode::FORBIDDEN, "This form has expired", advice));
        }
        body = form.into();
    }

    let user = match &sent {
        Some(token) => console.identity.session_user(token, clock::now()).await?,
        None => None,
    };
    let address = parts.uri.path_and_query().map_or("/", |address| address.as_str()).to_owned();
    parts.extensions.insert(Visitor { user, csrf, cookie: sent.clone(), address });
    let response = next.run(Request::from_parts(parts, body)).await;
    Ok((sent.is_none().then(|| console.set_cookie(&cookie)), response).into_response())
}

impl Console {
    /// Over https, the prefix keeps a neighbouring subdomain from planting a cookie.
    fn cookie_name(&self) -> &'static str {
        if self.config.public_url().starts_with("https:") { "__Host-postern" } else { "postern" }
    }

    fn read_cookie(&self, headers: &HeaderMap) -> Option<Token> {
        let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
        cookies.find(|cookie| cookie.name() == self.cookie_name()).map(|cookie| cookie.value().into())
    }

    pub(super) fn set_cookie(&self, token: &Token) -> [(HeaderName, String); 1] {
        let name = self.cookie_name();
        // Lax, because editors open the consent and approval pages from other sites.
        let cookie = Cookie::build((name, token.expose()))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(name.starts_with("__Host-"));
        [(header::SET_COOKIE, cookie.to_string())]
    }

    /// A second defence beside the token. On loopback, other ports share our cookies.
    fn is_same_origin(&self, headers: &HeaderMap) -> bool {
        match headers.get("sec-fetch-site") {
            Some(site) => site == "same-origin" || site == "none",
            None => headers.get(header::ORIGIN).is_none_or(|origin| *origin == self.config.public_url()),
        }
    }
}

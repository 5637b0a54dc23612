//! A request that a server turned away with a 3xx or 4xx status, and so did not run.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, StatusCode};
use url::Url;

use crate::mcp::{Message, Object, Reply, Version};
use crate::net::{self, Response};
use crate::upstream::Failure;
use crate::upstream::backend::session::{id_of, is_well_formed};
use crate::util::text::printable;

const LONGEST_SCOPE: usize = 1000;

pub struct Rejection {
    pub status: StatusCode,
    /// The JSON-RPC error in the body, if there is one.
    pub error: Option<String>,
    /// What the token must also have, by RFC 6750 §3.1.
    pub missing_scope: Option<String>,
    /// The server's own words, if it says that a scope is missing and not which.
    lacks_some_scope: Option<String>,
    /// Where a redirect that was not followed leads.
    target: Option<String>,
    /// That error carries an id, so the server had read the request.
    names_request: bool,
    /// The request had a person's own token or key.
    is_personal: bool,
}

impl Rejection {
    pub async fn read(url: &Url, response: Response) -> Rejection {
        let (status, challenge) = (response.status(), challenge(response.headers()));
        let target = net::mask::redirect_target(url, url, response.headers()).filter(|_| status.is_redirection());
        let is_scope = |scope: &&str| (1..LONGEST_SCOPE).contains(&scope.trim().len()) && !scope.contains(['`', '\t']);
        let lacks_scope = challenge_parameter(&challenge, "error") == Some("insufficient_scope");
        let missing_scope =
            challenge_parameter(&challenge, "scope").filter(is_scope).filter(|_| lacks_scope).map(String::from);
        let description = challenge_parameter(&challenge, "error_description").unwrap_or("insufficient_scope");
        let lacks_some_scope = lacks_scope.then(|| format!("{:.200}", printable(description)));
        let body = net::read(response.into_body(), net::SMALL_BODY).await.unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        let (error, names_request) = match Message::parse(&text) {
            Ok(Message::Response { id, reply: reply @ Reply::Error(error) }) if is_well_formed(reply) => {
                (Some(error.to_owned()), id.and_then(id_of).is_some())
            }
            _ => (None, false),
        };
        Rejection { status, error, missing_scope, lacks_some_scope, target, names_request, is_personal: false }
    }

    pub fn of_own_account(self) -> Rejection {
        Rejection { is_personal: true, ..self }
    }

    /// For a lost session the specification says 404, and servers built from the SDKs' examples answer 400.
    pub fn may_mean_lost(&self, version: Version) -> bool {
        // The modern era sends ordinary errors about a request with these statuses.
        let is_ordinary = version.is_modern() && self.names_request && self.code().as_deref() != Some("-32022");
        matches!(self.status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) && !is_ordinary
    }

    /// A server of the HTTP+SSE transport takes no POST at its URL.
    pub fn may_mean_sse(&self) -> bool {
        may_mean_sse(self.status)
    }

    pub fn is_like(&self, other: &Rejection) -> bool {
        self.status == other.status && self.code() == other.code()
    }

    fn code(&self) -> Option<String> {
        Object::parse(self.error.as_deref()?)?.remove("code")
    }
}

impl From<Rejection> for Failure {
    fn from(Rejection { status, missing_scope, lacks_some_scope, target, is_personal, .. }: Rejection) -> Failure {
        let advice = match (status.as_u16(), missing_scope, target) {
            (_, Some(scope), _) => format!(", since its token lacks the scope `{scope}`"),
            _ if let Some(words) = lacks_some_scope => format!(
                ", since its token lacks a scope ({words}); an admin should add that to its `scopes`, and the person must then connect again"
            ),
            (.., Some(target)) => redirect_advice(&target),
            (403, ..) if is_personal => " for this account".into(),
            (401 | 403, ..) => "; an admin should check its `headers` or `auth`".into(),
            (300..=399 | 404 | 405, ..) => "; an admin should check its `url`".into(),
            _ => String::new(),
        };
        Failure::NotRun(format!("it answered HTTP {status}{advice}"))
    }
}

pub fn redirect_advice(target: &str) -> String {
    format!(
        ", which leads to {target}; an admin should make that its `url` if it is the server, and give it credentials if it is a sign-in page"
    )
}

/// All of a reply's `WWW-Authenticate`.
pub fn challenge(headers: &HeaderMap) -> String {
    Vec::from_iter(headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok())).join(", ")
}

pub fn challenge_parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut rests = challenge.match_indices(name).filter(|(at, _)| challenge[..*at].ends_with([' ', ',']));
    let value = rests.find_map(|(at, _)| challenge[at + name.len()..].strip_prefix('='))?;
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([',', ' ']).next(),
    }
}

pub fn may_mean_sse(status: StatusCode) -> bool {
    matches!(status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED)
}

//! The authorization endpoint and its consent page (OAuth 2.1 §4.1.1).

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use askama::Template;
use axum::Form;
use axum::extract::{ConnectInfo, RawQuery, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::clients::{self, Client};
use super::error::Error;
use super::params::Params;
use super::register::check_gets_no_cookie;
use super::{OAuth, redirect};
use crate::audit::Record;
use crate::http::html::{Choice, Problem, Visible, Visitor, render};
use crate::identity::codes::{self, Consent};
use crate::mcp::Endpoint;
use crate::net;
use crate::policy::Class;
use crate::util::clock::{self, Time};

/// Where to answer, once the client and its redirect are known to belong together.
struct Callback {
    client: Client,
    redirect_uri: String,
    url: Url,
    state: Option<String>,
}

struct Asked {
    challenge: String,
    scope: Class,
    endpoint: Endpoint,
}

#[derive(Template)]
#[template(path = "consent.html")]
struct ConsentPage<'a> {
    visitor: &'a Visitor,
    client: Visible<'a>,
    /// The host that vouches for the client, if it has a metadata document.
    publisher: Option<String>,
    destination: String,
    is_local: bool,
    asked: &'a Asked,
    /// What is asked for, as far as the person's roles allow it.
    offered: Class,
    request: &'a str,
}

#[derive(Deserialize)]
pub struct Decided {
    /// The authorization request's query, which is checked afresh.
    request: String,
    decision: Choice,
    scope: Option<String>,
}

pub async fn ask(
    State(oauth): State<Arc<OAuth>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    visitor: Visitor,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let request = query.unwrap_or_default();
    let (callback, asked) = oauth.read_request(&request, &visitor, peer.ip(), clock::now()).await?;
    visitor.signed_in()?;
    let url = &callback.url;
    let is_web = matches!(url.scheme(), "http" | "https");
    Ok(render(&ConsentPage {
        visitor: &visitor,
        client: Visible(&callback.client.name),
        publisher: Url::parse(&callback.client.id).ok().and_then(|id| id.host_str().map(str::to_owned)),
        destination: if is_web { &url[url::Position::BeforeHost..url::Position::BeforePath] } else { url.as_str() }
            .to_owned(),
        is_local: !is_web || net::is_loopback(url),
        offered: asked.scope.min(visitor.widest_class.unwrap_or(Class::Read)),
        asked: &asked,
        request: &request,
    }))
}

pub async fn decide(
    State(oauth): State<Arc<OAuth>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    visitor: Visitor,
    Form(form): Form<Decided>,
) -> Result<Response, Problem> {
    let now = clock::now();
    let (callback, asked) = oauth.read_request(&form.request, &visitor, peer.ip(), now).await?;
    let user = visitor.user.as_ref().ok_or_else(|| Problem::sign_in_first(&format!("/authorize?{}", form.request)))?;
    let client = &callback.client;
    let scope = form.scope.as_deref().and_then(Class::widest_in).map_or(asked.scope, |chosen| chosen.min(asked.scope));
    let event = |name: &str| {
        let detail = json!({ "client_id": client.id, "redirect_uri": callback.redirect_uri, "scope": scope });
        Record::event(now, name, Some(&user.email), detail).through(&client.name)
    };

    let mut tx = oauth.db.begin().await?;
    if form.decision == Choice::Deny {
        oauth.audit.commit_with(tx, event("consent.denied")).await?;
        return Ok(callback.refuse(&oauth.base, &Error::new("access_denied", "the person said no")).into_response());
    }
    let consent = Consent {
        user_id: user.id.clone(),
        email: user.email.clone(),
        client_id: client.id.clone(),
        client_name: client.name.clone(),
        redirect_uri: callback.redirect_uri.clone(),
        challenge: asked.challenge,
        scope,
        endpoint: asked.endpoint,
    };
    let code = codes::create(&mut tx, &consent, now).await?;
    clients::keep(&mut tx, &client.id).await?;
    oauth.audit.commit_with(tx, event("consent.given")).await?;
    Ok(callback.answer(&oauth.base, &[("code", code.expose())]).into_response())
}

impl OAuth {
    async fn read_request(
        &self,
        query: &str,
        visitor: &Visitor,
        from: IpAddr,
        now: Time,
    ) -> Result<(Callback, Asked), Problem> {
        let params = Params::parse(query.as_bytes());
        // §4.1.2.1: with a bad client or redirect, tell the person and do not redirect.
        let callback = self.callback(&params, from, now).await.map_err(|error| {
            let status = if error.status == StatusCode::UNAUTHORIZED { StatusCode::BAD_REQUEST } else { error.status };
            Problem::page(status, "This editor cannot be connected", format!("{}: {}.", error.code, error.description))
        })?;
        // RFC 9700 §4.11.2: anyone can register an address, so a stranger is never sent on to one.
        if visitor.user.is_none() && !net::is_loopback(&callback.url) {
            return Err(Problem::sign_in_first(&format!("/authorize?{query}")));
        }
        let asked = self.asked(&params).map_err(|error| Problem::Redirect(callback.refuse(&self.base, &error)))?;
        Ok((callback, asked))
    }

    async fn callback(&self, params: &Params, from: IpAddr, now: Time) -> Result<Callback, Error> {
        let client = self.client(params.required("client_id")?, from, now).await?;
        let redirect_uri = match client.redirect_uris.as_slice() {
            [only] => params.optional("redirect_uri")?.unwrap_or(only),
            _ => params.required("redirect_uri")?,
        };
        let url = (redirect::parse(redirect_uri).ok())
            .filter(|_| client.redirect_uris.iter().any(|registered| redirect::matches(registered, redirect_uri)))
            .ok_or_else(|| Error::invalid_request("`redirect_uri` is not one that this client registered"))?;
        check_gets_no_cookie(&url, self.session_cookie)?;
        Ok(Callback {
            redirect_uri: redirect_uri.to_owned(),
            url,
            state: params.optional("state")?.map(str::to_owned),
            client,
        })
    }

    fn asked(&self, params: &Params) -> Result<Asked, Error> {
        if params.required("response_type")? != "code" {
            return Err(Error::new("unsupported_response_type", "`response_type` must be `code`"));
        }
        // RFC 7636 §4.2: a SHA-256 hash in base64url.
        let challenge = params.required("code_challenge")?;
        let is_hash = challenge.len() == 43
            && challenge.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if params.optional("code_challenge_method")? != Some("S256") || !is_hash {
            return Err(Error::invalid_request("PKCE with `code_challenge_method=S256` is required"));
        }
        let scope = params.optional("scope")?.and_then(Class::widest_in).unwrap_or(Class::Destructive);
        Ok(Asked { challenge: challenge.to_owned(), scope, endpoint: self.resource(params)? })
    }
}

impl Callback {
    /// RFC 9207: `iss` goes with every answer, errors too.
    fn answer(&self, issuer: &str, params: &[(&str, &str)]) -> Redirect {
        let mut url = self.url.clone();
        url.query_pairs_mut()
            .extend_pairs(params)
            .extend_pairs(self.state.iter().map(|state| ("state", state)))
            .append_pair("iss", issuer);
        Redirect::to(url.as_str())
    }

    fn refuse(&self, issuer: &str, error: &Error) -> Redirect {
        self.answer(issuer, &[("error", error.code), ("error_description", &error.description)])
    }
}

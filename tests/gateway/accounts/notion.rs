//! A stand-in for Notion's hosted server: an MCP server that is its own strict authorization server.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use axum::extract::{Form, Query, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, StatusCode};
use oauth2::{PkceCodeChallenge, PkceCodeVerifier};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::harness::*;

/// Every code, token and client secret begins with this.
pub const SECRET: &str = "ntn-secret";

type Shared = Arc<Mutex<Books>>;
type Params = HashMap<String, String>;

pub struct Notion {
    pub library: Library,
    books: Shared,
}

/// What the server knows, and how a test has set it to behave.
#[derive(Default)]
pub struct Books {
    origin: String,
    /// A second origin with the same OAuth routes.
    elsewhere: String,
    /// The one URL in the metadata that points there.
    pub moved: &'static str,
    pub visits_elsewhere: usize,
    /// Members that replace the usual ones in the authorization server's metadata.
    pub metadata: Vec<(&'static str, Value)>,
    /// By id, each as it was registered.
    pub clients: HashMap<String, Value>,
    codes: HashMap<String, Params>,
    pub grants: Vec<Grant>,
    /// In seconds, for a grant's first access token.
    pub first_lifetime: Option<u64>,
    /// The token endpoint's answer while it is out of order.
    pub outage: Option<(u16, &'static str)>,
    /// Requests that met the outage.
    pub failed_requests: usize,
    /// The token endpoint's next reply waits for this.
    pub next_token_reply_gate: Option<CancellationToken>,
    pub forgives_replays: bool,
    /// The MCP server answers 401 even to good tokens.
    pub refuses_all: bool,
    /// A request that holds the first text needs the second as a scope.
    pub needed_scope: Option<(&'static str, &'static str)>,
    /// The MCP server answers 401 to a session that it does not know.
    pub disowns_sessions: bool,
    pub refuses_registration: bool,
    /// Rewrites a reply with tokens.
    pub dialect: Option<fn(Value) -> String>,
    /// Each with its hint.
    pub revoked: Vec<String>,
    pub refreshes: usize,
    pub refusals: usize,
    /// Each 401 waits for this.
    pub refusal_gate: Option<CancellationToken>,
}

pub struct Grant {
    who: String,
    pub client_id: String,
    scope: String,
    generation: usize,
    pub is_expired: bool,
    pub is_ended: bool,
}

/// The account whose token a request carries.
pub fn account(headers: &HeaderMap) -> &str {
    headers["authorization"].to_str().unwrap().split('.').nth(2).unwrap()
}

impl Notion {
    /// Each account has `search`, `create_page`, and a tool and a resource named for it.
    pub async fn start(era: Era) -> Notion {
        let books = Shared::default();
        let oauth = Router::new()
            .route("/.well-known/oauth-protected-resource/mcp", get(resource_metadata))
            .route("/.well-known/oauth-authorization-server", get(server_metadata))
            .route("/register", post(register))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/revoke", post(revoke))
            .with_state(books.clone());
        let guard = from_fn_with_state(books.clone(), check_token);
        let library = Library::start_within(era, "notion", |mcp| mcp.layer(guard).merge(oauth.clone())).await;
        let second = TcpListener::bind("127.0.0.1:0").await.unwrap();
        books.lock().origin = library.server.url.replace("/mcp", "");
        books.lock().elsewhere = format!("http://{}", second.local_addr().unwrap());
        let counted = oauth.layer(from_fn_with_state(books.clone(), count_visit));
        tokio::spawn(async { axum::serve(second, counted).await });

        let personal = |method, result: fn(&str) -> Value| {
            library.server.on(method, move |seen| ready(seen.reply(result(account(&seen.headers)))));
        };
        personal(
            "tools/list",
            |who| json!({ "tools": [tool("search", "read"), tool("create_page", "write"), tool(&format!("get_{who}"), "read")] }),
        );
        personal("tools/call", |who| json!({ "content": [], "structuredContent": { "account": who } }));
        personal("resources/list", |who| json!({ "resources": [{ "uri": format!("notion://{who}"), "name": who }] }));
        Notion { library, books }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    pub fn expire_access_tokens(&self) {
        self.books().grants.iter_mut().for_each(|grant| grant.is_expired = true);
    }

    /// Signs in as `who` at the page that the gateway sent a browser to, and gives the way back.
    pub async fn consent(&self, page: &Page, who: &str) -> Url {
        assert_eq!(page.url.path(), "/authorize", "{}", page.html);
        let response = http().get(page.url.clone()).query(&[("who", who)]).send().await.unwrap();
        assert_eq!(response.status(), 303, "{}", page.url);
        response.headers()["location"].to_str().unwrap().parse().unwrap()
    }
}

impl Books {
    fn origin_of(&self, name: &str) -> &str {
        if self.moved == name { &self.elsewhere } else { &self.origin }
    }

    fn resource(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    fn token(&self, kind: &str, index: usize) -> String {
        let Grant { who, generation, .. } = &self.grants[index];
        format!("{SECRET}.{kind}.{who}.{index}.{generation}")
    }

    /// The client that a request for tokens proves to be from.
    fn client(&self, headers: &HeaderMap, form: &Params) -> Option<String> {
        let basic = headers.get("authorization").map(|value| BASE64_STANDARD.decode(&value.as_bytes()[6..]).unwrap());
        let basic = basic.map(|pair| String::from_utf8(pair).unwrap());
        let (id, secret) = match &basic {
            Some(pair) => pair.split_once(':').map(|(id, secret)| (id, Some(secret)))?,
            None => (form.get("client_id")?.as_str(), form.get("client_secret").map(String::as_str)),
        };
        let client = self.clients.get(id)?;
        let is_right_way = basic.is_some() == (client["token_endpoint_auth_method"] == "client_secret_basic");
        (is_right_way && client["client_secret"].as_str() == secret).then(|| id.into())
    }

    fn redeem(&mut self, client_id: String, form: &Params) -> Option<usize> {
        let asked = self.codes.remove(form.get("code")?)?;
        let challenge =
            PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(form["code_verifier"].clone()));
        let is_same = asked["client_id"] == client_id && asked["redirect_uri"] == form["redirect_uri"];
        (is_same && asked["code_challenge"] == challenge.as_str()).then_some(())?;
        self.grants.push(Grant {
            who: asked["who"].clone(),
            client_id,
            scope: asked.get("scope").cloned().unwrap_or_default(),
            generation: 0,
            is_expired: false,
            is_ended: false,
        });
        Some(self.grants.len() - 1)
    }

    /// A replayed refresh token ends its grant.
    fn rotate(&mut self, client_id: &str, presented: &str) -> Option<usize> {
        self.refreshes += 1;
        let index = presented.split('.').nth(3)?.parse().ok()?;
        let is_current = self.forgives_replays || self.token("refresh", index) == presented;
        let grant = &mut self.grants[index];
        grant.is_ended |= !is_current || grant.client_id != client_id;
        (grant.generation, grant.is_expired) = (grant.generation + 1, false);
        (!grant.is_ended).then_some(index)
    }
}

async fn check_token(State(books): State<Shared>, request: Request, next: Next) -> Response {
    let refusal = {
        let mut books = books.lock();
        let is_good = books.grants.iter().enumerate().any(|(index, grant)| {
            let expected = format!("Bearer {}", books.token("access", index));
            !books.refuses_all
                && !grant.is_expired
                && !grant.is_ended
                && request.headers().get("authorization").is_some_and(|sent| *sent == expected)
        });
        books.refusals += usize::from(!is_good);
        let metadata = format!("{}/.well-known/oauth-protected-resource/mcp", books.origin_of("resource_metadata"));
        (!is_good).then(|| (format!("Bearer resource_metadata=\"{metadata}\""), books.refusal_gate.clone()))
    };
    let Some((challenge, gate)) = refusal else { return check_scope(books, request, next).await };
    // Read to its end, so that the connection is not reset under the next request.
    let _ = axum::body::to_bytes(request.into_body(), usize::MAX).await;
    if let Some(gate) = gate {
        gate.cancelled().await;
    }
    (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response()
}

async fn check_scope(books: Shared, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let grant: usize = head.headers["authorization"].to_str().unwrap().split('.').nth(3).unwrap().parse().unwrap();
    let (needed, held) = {
        let books = books.lock();
        (books.needed_scope, books.grants[grant].scope.clone())
    };
    if let Some((_, scope)) =
        needed.filter(|(text, scope)| String::from_utf8_lossy(&body).contains(text) && !held.contains(scope))
    {
        let challenge = format!("Bearer error=\"insufficient_scope\", scope=\"{scope}\"");
        return (StatusCode::FORBIDDEN, [("www-authenticate", challenge)]).into_response();
    }
    let response = next.run(Request::from_parts(head, body.into())).await;
    if response.status() == 404 && books.lock().disowns_sessions {
        StatusCode::UNAUTHORIZED.into_response()
    } else {
        response
    }
}

async fn revoke(State(books): State<Shared>, headers: HeaderMap, Form(form): Form<Params>) {
    let mut books = books.lock();
    assert!(books.client(&headers, &form).is_some());
    books.revoked.push(format!("{} {}", form["token_type_hint"], form["token"].split('.').nth(2).unwrap()));
}

async fn count_visit(State(books): State<Shared>, request: Request, next: Next) -> Response {
    books.lock().visits_elsewhere += 1;
    next.run(request).await
}

async fn resource_metadata(State(books): State<Shared>) -> Json<Value> {
    let books = books.lock();
    Json(json!({ "resource": books.resource(), "authorization_servers": [books.origin_of("issuer")] }))
}

async fn server_metadata(State(books): State<Shared>) -> Json<Value> {
    let books = books.lock();
    let mut metadata = json!({
        "issuer": books.origin_of("issuer"),
        "authorization_endpoint": format!("{}/authorize", books.origin),
        "token_endpoint": format!("{}/token", books.origin_of("token_endpoint")),
        "registration_endpoint": format!("{}/register", books.origin_of("registration_endpoint")),
        "revocation_endpoint": format!("{}/revoke", books.origin),
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post", "none"],
        "code_challenge_methods_supported": ["plain", "S256"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    });
    books.metadata.iter().for_each(|(key, value)| metadata[key] = value.clone());
    Json(metadata)
}

async fn register(State(books): State<Shared>, Json(mut client): Json<Value>) -> Response {
    let mut books = books.lock();
    if books.refuses_registration {
        let refusal = json!({ "error": "invalid_redirect_uri", "error_description": "Not on our list" });
        return (StatusCode::BAD_REQUEST, Json(refusal)).into_response();
    }
    let id = format!("client-{}", books.clients.len());
    client["client_id"] = json!(id);
    if client["token_endpoint_auth_method"] != "none" {
        client["client_secret"] = json!(format!("{SECRET}.{id}"));
    }
    books.clients.insert(id, client.clone());
    (StatusCode::CREATED, Json(client)).into_response()
}

async fn authorize(State(books): State<Shared>, Query(asked): Query<Params>) -> Redirect {
    let id = &asked["client_id"];
    if id.starts_with("http://127.0.0.1:") {
        let document: Value = http().get(id).send().await.unwrap().json().await.unwrap();
        assert_eq!(document["client_id"], *id);
        books.lock().clients.insert(id.clone(), document);
    }
    let mut books = books.lock();
    assert!(books.clients[id]["redirect_uris"].as_array().unwrap().contains(&json!(asked["redirect_uri"])));
    assert_eq!((&*asked["response_type"], &*asked["code_challenge_method"]), ("code", "S256"));
    assert_eq!(asked["resource"], books.resource());
    if id.starts_with("client-") {
        let registered = books.clients[id]["scope"].as_str().unwrap_or_default();
        assert!(
            asked.get("scope").into_iter().flat_map(|scope| scope.split(' ')).all(|scope| registered.contains(scope))
        );
    }
    let code = format!("{SECRET}.code.{}", asked["code_challenge"]);
    let answer = [("code", &*code), ("state", &asked["state"]), ("iss", books.origin_of("issuer"))];
    let back = Url::parse_with_params(&asked["redirect_uri"], answer).unwrap();
    books.codes.insert(code, asked);
    Redirect::to(back.as_str())
}

async fn token(State(books): State<Shared>, headers: HeaderMap, Form(form): Form<Params>) -> Response {
    let (response, gate) = {
        let mut books = books.lock();
        (issue_tokens(&mut books, &headers, &form), books.next_token_reply_gate.take())
    };
    if let Some(gate) = gate {
        gate.cancelled().await;
    }
    response
}

fn issue_tokens(books: &mut Books, headers: &HeaderMap, form: &Params) -> Response {
    let error = |code: &str| (StatusCode::BAD_REQUEST, Json(json!({ "error": code }))).into_response();
    if let Some((status, body)) = books.outage {
        books.failed_requests += 1;
        return (StatusCode::from_u16(status).unwrap(), [("content-type", "application/json")], body).into_response();
    }
    let Some(client_id) = books.client(headers, form) else { return error("invalid_client") };
    if form.get("resource") != Some(&books.resource()) {
        return error("invalid_target");
    }
    let (grant, lifetime) = match form.get("refresh_token") {
        Some(presented) => (books.rotate(&client_id, presented), None),
        None => (books.redeem(client_id, form), books.first_lifetime),
    };
    let Some(grant) = grant else { return error("invalid_grant") };
    let (access, refresh) = (books.token("access", grant), books.token("refresh", grant));
    let lifetime = lifetime.unwrap_or(3600);
    let tokens =
        json!({ "access_token": access, "refresh_token": refresh, "token_type": "bearer", "expires_in": lifetime });
    match books.dialect {
        Some(dialect) => dialect(tokens).into_response(),
        None => Json(tokens).into_response(),
    }
}

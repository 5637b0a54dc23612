//! A strict stand-in for an OpenID provider. It rotates refresh tokens, and a reused one ends its grant.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::extract::{Form, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, StatusCode};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use oauth2::{PkceCodeChallenge, PkceCodeVerifier};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::vendors::Vendor;

/// Every code, token and client secret begins with this.
pub const SECRET: &str = "idp-secret";

type Shared = Arc<Mutex<Books>>;
type Params = HashMap<String, String>;

pub struct Provider {
    pub issuer: String,
    books: Shared,
}

/// What the provider knows, and how a test has set it to behave.
#[derive(Default)]
pub struct Books {
    issuer: String,
    pub vendor: Vendor,
    /// Claims, by subject.
    pub people: HashMap<String, Value>,
    codes: HashMap<String, Params>,
    /// Each is a subject, and the generation of its refresh token unless it has ended.
    grants: Vec<(String, Option<usize>)>,
    pub key: Vec<u8>,
    /// Signs in place of the published key.
    pub wrong_key: Option<Vec<u8>>,
    /// Claims that replace the right ones in an ID token.
    pub wrong_claims: Vec<(&'static str, Value)>,
    pub gives_no_refresh_token: bool,
    pub keeps_claims_for_userinfo: bool,
    pub claims_supported: Vec<&'static str>,
    pub userinfo_is_down: bool,
    /// The token endpoint's answer while it is out of order.
    pub outage: Option<(u16, &'static str)>,
    pub refreshes: usize,
    /// The answer to each refresh waits for this.
    pub refresh_gate: Option<CancellationToken>,
}

pub fn new_key() -> Vec<u8> {
    EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap().to_pkcs8v1().unwrap().as_ref().to_vec()
}

impl Provider {
    pub async fn start() -> Provider {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let books = Arc::new(Mutex::new(Books { issuer: issuer.clone(), key: new_key(), ..Books::default() }));
        let router = Router::new()
            .route("/.well-known/openid-configuration", get(metadata))
            .route("/authorize", get(sign_in_page))
            .route("/jwks", get(jwks))
            .route("/token", post(token))
            .route("/userinfo", get(userinfo))
            .with_state(books.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Provider { issuer, books }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    /// Adds or replaces a person, whose address is verified.
    pub fn set(&self, subject: &str, email: &str, groups: &[&str]) {
        self.books().people.insert(subject.into(), json!({ "email": email, "email_verified": true, "groups": groups }));
    }

    /// The person signs in at `request`. Gives the address that their browser is sent back to.
    pub fn authorize(&self, request: &Url, subject: &str) -> String {
        assert!(request.as_str().starts_with(&format!("{}/authorize?", self.issuer)), "{request}");
        let mut params: Params = request.query_pairs().into_owned().collect();
        if let Some(back) = self.books().refusal(&params) {
            return back;
        }
        params.insert("subject".into(), subject.into());
        let code = format!("{SECRET}.code.{}", params["state"]);
        let answer = [("code", &code), ("state", &params["state"]), ("iss", &self.issuer)];
        let back = Url::parse_with_params(&params["redirect_uri"], answer).unwrap();
        self.books().codes.insert(code, params);
        back.into()
    }
}

async fn metadata(State(books): State<Shared>) -> Json<Value> {
    let Books { issuer, claims_supported, vendor, .. } = &*books.lock();
    Json(json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "userinfo_endpoint": format!("{issuer}/userinfo"),
        "jwks_uri": format!("{issuer}/jwks"),
        "scopes_supported": vendor.scopes,
        "claims_supported": claims_supported,
        "response_types_supported": ["code"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["ES256"],
    }))
}

async fn sign_in_page(State(books): State<Shared>, Query(params): Query<Params>) -> Response {
    books.lock().refusal(&params).map_or("Sign in".into_response(), |back| Redirect::to(&back).into_response())
}

async fn jwks(State(books): State<Shared>) -> Json<Value> {
    let key = Jwk::from_encoding_key(&EncodingKey::from_ec_der(&books.lock().key), Algorithm::ES256).unwrap();
    Json(json!({ "keys": [key] }))
}

async fn token(State(books): State<Shared>, headers: HeaderMap, Form(form): Form<Params>) -> Response {
    if headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode(format!("postern:{SECRET}"))) {
        return (StatusCode::UNAUTHORIZED, Json(json!({ "error": "invalid_client" }))).into_response();
    }
    let (answer, gate) = {
        let mut books = books.lock();
        (books.answer(&form), books.refresh_gate.clone().filter(|_| form.contains_key("refresh_token")))
    };
    if let Some(gate) = gate {
        gate.cancelled().await;
    }
    match answer {
        Ok(tokens) => Json(tokens).into_response(),
        Err((status, "")) => StatusCode::from_u16(status).unwrap().into_response(),
        Err((status, error)) => {
            let quoted = form.get("refresh_token").or(form.get("code")).unwrap();
            let refusal = json!({ "error": error, "error_description": format!("E42: cannot take {quoted}") });
            (StatusCode::from_u16(status).unwrap(), Json(refusal)).into_response()
        }
    }
}

async fn userinfo(State(books): State<Shared>, headers: HeaderMap) -> Result<Json<Value>, StatusCode> {
    let (books, subject) = (books.lock(), headers["authorization"].to_str().unwrap().rsplit('.').next().unwrap());
    let mut claims = books.people[subject].clone();
    claims["sub"] = subject.into();
    if books.userinfo_is_down { Err(StatusCode::BAD_GATEWAY) } else { Ok(Json(claims)) }
}

impl Books {
    fn answer(&mut self, form: &Params) -> Result<Value, (u16, &'static str)> {
        self.outage.map_or(Ok(()), Err)?;
        match &*form["grant_type"] {
            "refresh_token" => self.refresh(form).ok_or(self.vendor.dead_refresh_token),
            _ => self.redeem(form).ok_or((400, "invalid_grant")),
        }
    }

    /// The way back, with an error, for a request that this vendor turns away.
    fn refusal(&self, request: &Params) -> Option<String> {
        let (error, description) = (self.vendor.refuses)(request)?;
        let answer = [("error", error), ("error_description", description), ("state", &request["state"])];
        Some(Url::parse_with_params(&request["redirect_uri"], answer).unwrap().into())
    }

    fn redeem(&mut self, form: &Params) -> Option<Value> {
        let asked = self.codes.remove(&form["code"])?;
        let challenge =
            PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(form["code_verifier"].clone()));
        assert_eq!((challenge.as_str(), &form["redirect_uri"]), (&*asked["code_challenge"], &asked["redirect_uri"]));
        self.grants.push((asked["subject"].clone(), Some(0)));
        let mut tokens = self.tokens(self.grants.len() - 1, Some(&asked["nonce"]))?;
        if !(self.vendor.gives_refresh_token)(&asked) {
            tokens["refresh_token"].take();
        }
        Some(tokens)
    }

    fn refresh(&mut self, form: &Params) -> Option<Value> {
        self.refreshes += 1;
        let numbers = Vec::from_iter(form["refresh_token"].split('.').filter_map(|part| part.parse::<usize>().ok()));
        let generation = &mut self.grants[numbers[0]].1;
        *generation = generation.filter(|current| *current == numbers[1]).map(|current| current + 1);
        self.tokens(numbers[0], None)
    }

    fn tokens(&self, grant: usize, nonce: Option<&String>) -> Option<Value> {
        let (subject, generation) = (&self.grants[grant].0, self.grants[grant].1?);
        let (person, now) = (self.people.get(subject)?, jsonwebtoken::get_current_timestamp());
        let mut claims = if self.keeps_claims_for_userinfo { json!({}) } else { person.clone() };
        let usual = [("iss", json!(self.issuer)), ("sub", json!(subject)), ("aud", json!("postern"))];
        let fresh = [("iat", json!(now)), ("exp", json!(now + 600)), ("nonce", json!(nonce))];
        for (name, value) in usual.into_iter().chain(fresh).chain(self.wrong_claims.clone()) {
            claims[name] = value;
        }
        let key = EncodingKey::from_ec_der(self.wrong_key.as_ref().unwrap_or(&self.key));
        Some(json!({
            "token_type": "Bearer",
            "access_token": format!("{SECRET}.access.{subject}"),
            "refresh_token": (!self.gives_no_refresh_token).then(|| format!("{SECRET}.refresh.{grant}.{generation}")),
            "id_token": jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &key).unwrap(),
        }))
    }
}

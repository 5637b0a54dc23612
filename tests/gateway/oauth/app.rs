//! An OAuth client that sends exactly what a test says.

use serde_json::{Value, json};
use url::form_urlencoded;

use crate::harness::*;

pub const ADA: &str = "ada@example.com";
pub const CALLBACK: &str = "https://app.example/callback";
// The pair from RFC 7636, appendix B.
pub const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// Each replaces the usual parameter of its name. An empty value leaves it out.
pub type Changes<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct App {
    pub base: String,
    pub id: String,
    pub redirect: String,
}

pub struct Tokens {
    pub access: String,
    pub refresh: String,
    pub scope: String,
}

/// A gateway, the browser of an editor who is signed in, and a registered public client.
pub async fn scene(settings: &str) -> (Gateway, Browser, App) {
    let gateway = Gateway::start(settings).await;
    gateway.add_user(ADA, "editor").await;
    let (browser, app) = (gateway.browser(ADA).await, App::named(&gateway, "Test app").await);
    (gateway, browser, app)
}

pub async fn register(gateway: &Gateway, metadata: &Value) -> Answer {
    Answer::to(http().post(format!("{}/register", gateway.url)).json(metadata)).await
}

/// The HTTP status that a token gets on `/mcp`.
pub async fn status_of(gateway: &Gateway, token: &str) -> u16 {
    gateway.editor_with(token).request("tools/list", json!({})).await.status
}

pub async fn events(gateway: &Gateway, name: &str) -> Vec<Value> {
    gateway.audit().await.into_iter().filter(|line| line["event"] == name).collect()
}

/// The status and OAuth error code.
pub fn error(answer: &Answer) -> (u16, &str) {
    (answer.status, answer.json()["error"].as_str().unwrap_or("none"))
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}")).to_owned()
}

fn changed<'a>(usual: Changes<'a>, changes: Changes<'a>) -> Vec<(&'a str, &'a str)> {
    let kept = usual.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    kept.chain(changes).filter(|(_, value)| !value.is_empty()).copied().collect()
}

impl App {
    pub fn new(gateway: &Gateway, id: &str, redirect: &str) -> App {
        App { base: gateway.url.clone(), id: id.into(), redirect: redirect.into() }
    }

    pub async fn named(gateway: &Gateway, name: &str) -> App {
        App::registered(gateway, &json!({ "client_name": name, "redirect_uris": [CALLBACK] })).await
    }

    /// It uses its first redirect.
    pub async fn registered(gateway: &Gateway, metadata: &Value) -> App {
        let answer = register(gateway, metadata).await;
        assert_eq!(answer.status, 201, "{}", answer.text);
        App::new(gateway, &text(&answer.json()["client_id"]), &text(&metadata["redirect_uris"][0]))
    }

    pub fn returning_to(&self, redirect: &str) -> App {
        App { redirect: redirect.into(), ..self.clone() }
    }

    /// The address of its authorization request.
    pub fn request(&self, changes: Changes<'_>) -> String {
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", &self.redirect),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "the state"),
        ];
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(changed(&usual, changes)).finish();
        format!("/authorize?{query}")
    }

    pub async fn code(&self, browser: &mut Browser, changes: Changes<'_>) -> String {
        let back = browser.decide(&self.request(changes), "approve").await;
        assert!(back.url.as_str().starts_with(&self.redirect), "{} is not {}", back.url, self.redirect);
        back.param("code").unwrap_or_else(|| panic!("no code in {}", back.url))
    }

    pub fn form(&self, path: &str, usual: Changes<'_>, changes: Changes<'_>) -> reqwest::RequestBuilder {
        let usual = [usual, &[("client_id", &self.id)]].concat();
        http().post(format!("{}{path}", self.base)).form(&changed(&usual, changes))
    }

    pub async fn redeem(&self, code: &str, changes: Changes<'_>) -> Answer {
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", &self.redirect),
        ];
        Answer::to(self.form("/token", &usual, changes)).await
    }

    pub async fn refresh(&self, token: &str, changes: Changes<'_>) -> Answer {
        Answer::to(self.form("/token", &[("grant_type", "refresh_token"), ("refresh_token", token)], changes)).await
    }

    pub async fn revoke(&self, token: &str) -> Answer {
        Answer::to(self.form("/revoke", &[("token", token)], &[])).await
    }

    /// The whole flow. `changes` go into the authorization request.
    pub async fn connect(&self, browser: &mut Browser, changes: Changes<'_>) -> Tokens {
        Tokens::of(&self.redeem(&self.code(browser, changes).await, &[]).await)
    }
}

impl Tokens {
    pub fn of(answer: &Answer) -> Tokens {
        assert_eq!(answer.status, 200, "{}", answer.text);
        let field = |name: &str| text(&answer.json()[name]);
        Tokens { access: field("access_token"), refresh: field("refresh_token"), scope: field("scope") }
    }
}

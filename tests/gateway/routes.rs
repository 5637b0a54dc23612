//! Every console and API route, tried as each kind of person.
//!
//! The server names its own routes. Their access is stated here a second time, so a new route
//! fails this test until someone has said who may use it.

use regex::Regex;
use serde_json::Value;

use crate::harness::*;
use crate::oauth::app::App;

const FOR_ANYONE: &[&str] = &[
    "GET /authorize",
    "POST /authorize",
    "GET /connect/{upstream}/callback",
    "GET /connect/{upstream}/client.json",
    "GET /invite/{token}",
    "POST /invite/{token}",
    "GET /setup/{token}",
    "POST /setup/{token}",
    "GET /sign-in",
    "POST /sign-in",
    "GET /sign-in/callback",
    "POST /sign-in/passkey",
    "POST /sign-in/provider",
    "POST /sign-out",
];

const FOR_THE_SIGNED_IN: &[&str] = &[
    "GET /",
    "GET /account",
    "POST /account/addresses/{id}/forget",
    "POST /account/allowances/{id}/end",
    "POST /account/passkeys",
    "POST /account/passkeys/{id}/remove",
    "POST /account/password",
    "POST /account/tokens",
    "POST /account/tokens/{id}/revoke",
    "GET /approvals",
    "POST /approvals",
    "GET /approvals/changes",
    "GET /approvals/{id}",
    "POST /approvals/{id}",
    "POST /approvals/{id}/withdraw",
    "GET /boards",
    "GET /boards/{name}",
    "GET /boards/{name}/{id}",
    "POST /boards/{name}/{id}",
    "GET /boards/{name}/new",
    "POST /boards/{name}/new",
    "GET /boards/{name}/{id}/edit",
    "POST /boards/{name}/{id}/edit",
    "GET /calls",
    "GET /calls/{seq}",
    "GET /connect/{upstream}",
    "POST /connect/{upstream}",
    "POST /connect/{upstream}/disconnect",
    "POST /editors/{id}/revoke",
    "GET /home",
    "GET /notes",
    "GET /notes/new",
    "POST /notes/new",
    "GET /notes/receipts",
    "GET /notes/receipts/{id}",
    "POST /notes/receipts/{id}",
    "POST /notes/receipts/{id}/delete",
    "GET /notes/{id}",
    "GET /notes/{id}/edit",
    "POST /notes/{id}/edit",
    "GET /notes/{id}/versions/{version}",
    "POST /notes/{id}/retry",
    "POST /notes/{id}/delete",
];

/// These also ask what a tool would, so a viewer is refused whatever the form holds.
const NOT_FOR_VIEWERS: &[&str] = &["POST /notes/new", "POST /notes/{id}/delete", "POST /notes/receipts/{id}/delete"];

const FOR_AUDITORS: &[&str] = &[
    "GET /admin",
    "GET /admin/audit",
    "GET /admin/audit/export.csv",
    "GET /admin/audit/export.jsonl",
    "GET /admin/audit/{seq}",
];

const API_FOR_AUDITORS: &[&str] = &["/overview", "/audit", "/audit/shipping", "/audit/{seq}", "/audit/{seq}/result"];

const AUDITOR: &str = "audit@example.com";

/// All else under `/admin` is for admins.
fn stated_access(method: &str, path: &str) -> &'static str {
    let route = &*format!("{method} {path}");
    match () {
        () if FOR_ANYONE.contains(&route) => "Anyone",
        () if FOR_THE_SIGNED_IN.contains(&route) => "SignedIn",
        () if FOR_AUDITORS.contains(&route) => "Auditor",
        () if path.starts_with("/admin/") => "Admin",
        () => panic!("no access is stated for {route}"),
    }
}

struct Visitor {
    name: &'static str,
    cookie: String,
    csrf: String,
    token: Option<String>,
}

impl Visitor {
    async fn new(name: &'static str, mut browser: Browser, token: Option<String>) -> Visitor {
        let csrf = browser.get("/").await.hidden_fields().into_iter().find(|(name, _)| name == "csrf").unwrap().1;
        Visitor { name, cookie: browser.cookie(), csrf, token }
    }

    /// `sign in`, `forbidden`, `unauthorized` or `admitted`.
    async fn tries(&self, gateway: &Gateway, method: &str, path: &str) -> &'static str {
        let url = format!("{}{}", gateway.url, Regex::new(r"\{\w+\}").unwrap().replace_all(path, "1"));
        let mut request = http().request(method.parse().unwrap(), url).header("cookie", &self.cookie);
        request = if method == "GET" { request } else { request.form(&[("csrf", &self.csrf)]) };
        let response =
            self.token.iter().fold(request, |request, token| request.bearer_auth(token)).send().await.unwrap();
        let location = response.headers().get("location").map_or("", |location| location.to_str().unwrap());
        match response.status().as_u16() {
            303 if location.starts_with("/sign-in?next=") => "sign in",
            401 => "unauthorized",
            403 => "forbidden",
            status @ (405 | 500..) => panic!("{method} {path} as {}: {status}", self.name),
            _ => "admitted",
        }
    }
}

async fn start() -> (Gateway, Vec<Visitor>) {
    let mut gateway = Gateway::stopped("").await;
    gateway.serve_with(&[("RUST_LOG", "postern::console::pages=debug")]).await;
    let (script, api) = (gateway.editor(ANN, "editor").await.token, gateway.admin_api().await.token);
    gateway.add_user(BOB, "viewer").await;
    gateway.add_user(AUDITOR, "auditor").await;
    let auditors = gateway.run(&["token", "create", AUDITOR, "--admin"]).await;
    let editor = App::named(&gateway, "Editor").await.connect(&mut gateway.browser(ROOT).await, &[]).await;
    let stranger = || Browser::new(&gateway.url);
    let visitors = vec![
        Visitor::new("nobody", stranger(), None).await,
        Visitor::new("viewer", gateway.browser(BOB).await, None).await,
        Visitor::new("editor", gateway.browser(ANN).await, None).await,
        Visitor::new("admin", gateway.browser(ROOT).await, None).await,
        Visitor::new("an editor's token", stranger(), Some(script)).await,
        Visitor::new("an admin's tool token", stranger(), Some(gateway.run(&["token", "create", ROOT]).await)).await,
        Visitor::new("an admin's editor", stranger(), Some(editor.access)).await,
        Visitor::new("auditor", gateway.browser(AUDITOR).await, None).await,
        Visitor::new("an auditor's token", stranger(), Some(auditors)).await,
        Visitor::new("an admin token", stranger(), Some(api)).await,
    ];
    (gateway, visitors)
}

#[tokio::test]
async fn every_page_admits_only_those_whom_it_is_for() {
    let (gateway, visitors) = start().await;
    let (log, line) = (gateway.log(), Regex::new(r#"page method="(\w+)" path="(\S+)" access=(\w+)"#).unwrap());
    let routes = Vec::from_iter(line.captures_iter(&log).map(|found| found.extract::<3>().1));
    for stated in [FOR_ANYONE, FOR_THE_SIGNED_IN, FOR_AUDITORS, &["GET /admin/people"]].concat() {
        assert!(routes.iter().any(|[method, path, _]| stated == format!("{method} {path}")), "{stated} is gone");
    }
    let browser = gateway.browser(ANN).await;
    for [method, path, access] in routes {
        assert_eq!(access, stated_access(method, path), "{method} {path}");
        assert_eq!(browser.cookies_for(path).is_empty(), path == "/", "which cookie paths cover {path}");
        // Signing out would end the walk.
        for visitor in visitors.iter().filter(|visitor| path != "/sign-out" || visitor.name == "nobody") {
            let is_signed_in = matches!(visitor.name, "viewer" | "editor" | "auditor" | "admin");
            let got = visitor.tries(&gateway, method, path).await;
            let expected = match access {
                // Each has its own answer to an empty form or a made-up link.
                "Anyone" => continue,
                _ if !is_signed_in => "sign in",
                "Admin" if visitor.name != "admin" => "forbidden",
                "Auditor" if !matches!(visitor.name, "auditor" | "admin") => "forbidden",
                // It reaches no upstream, so these may not be there at all.
                _ if visitor.name == "auditor" && path.starts_with("/notes") => continue,
                _ if visitor.name == "viewer" && NOT_FOR_VIEWERS.contains(&&*format!("{method} {path}")) => "forbidden",
                _ => "admitted",
            };
            assert_eq!(got, expected, "{method} {path} as {}", visitor.name);
        }
    }
}

#[tokio::test]
async fn every_api_route_takes_an_admin_token_and_nothing_else() {
    let (gateway, visitors) = start().await;
    let document: Value =
        http().get(format!("{}/api/v1/openapi.json", gateway.url)).send().await.unwrap().json().await.unwrap();
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.contains_key("/api/v1/policy"));
    for (path, operations) in paths {
        for method in operations.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            for visitor in &visitors {
                let is_for_auditors = method == "GET" && API_FOR_AUDITORS.contains(&&path["/api/v1".len()..]);
                let expected = match visitor.name {
                    "an auditor's token" if !is_for_auditors => "forbidden",
                    "an auditor's token" | "an admin token" => "admitted",
                    _ => "unauthorized",
                };
                assert_eq!(
                    visitor.tries(&gateway, &method, path).await,
                    expected,
                    "{method} {path} as {}",
                    visitor.name
                );
            }
        }
    }
    let text = document.to_string();
    for found in Regex::new(r##""\$ref":"#([^"]+)""##).unwrap().captures_iter(&text) {
        assert!(document.pointer(&found[1]).is_some(), "the document lacks {}", &found[1]);
    }
}

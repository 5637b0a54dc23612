//! Service accounts, and the `client_credentials` grant.

use serde_json::{Value, json};

use super::app::{App, CALLBACK, error, events, status_of, text};
use crate::harness::*;
use crate::pages::try_sign_in;

struct Service {
    id: String,
    secret: String,
}

impl Service {
    fn of(credentials: &Value) -> Service {
        Service { id: text(&credentials["client_id"]), secret: text(&credentials["client_secret"]) }
    }

    async fn add(gateway: &Gateway, role: &str) -> Service {
        let printed = gateway.run(&["service", "add", "ci-bot", "--role", role, "--json"]).await;
        Service::of(&serde_json::from_str(&printed).unwrap())
    }

    async fn ask(&self, gateway: &Gateway, more: &[(&str, &str)]) -> Answer {
        let request = http().post(format!("{}/token", gateway.url)).basic_auth(&self.id, Some(&self.secret));
        Answer::to(request.form(&[&[("grant_type", "client_credentials")], more].concat())).await
    }

    async fn editor(&self, gateway: &Gateway) -> Editor {
        gateway.editor_with(&text(&self.ask(gateway, &[]).await.json()["access_token"]))
    }
}

#[tokio::test]
async fn a_service_gets_a_token_by_basic_or_in_the_body_and_calls_under_its_own_name() {
    let team = Team::start().await;
    let (gateway, service) = (&team.gateway, Service::add(&team.gateway, "viewer").await);
    let form = [("grant_type", "client_credentials"), ("client_id", &service.id), ("client_secret", &service.secret)];
    let in_body = Answer::to(http().post(format!("{}/token", gateway.url)).form(&form)).await;
    for answer in [service.ask(gateway, &[]).await, in_body] {
        assert_eq!((answer.status, answer.json().get("refresh_token")), (200, None), "{}", answer.text);
        let bot = gateway.editor_with(&text(&answer.json()["access_token"]));
        bot.call("shop_get_item", "{}").await.ok();
        assert_eq!(bot.call("shop_add_item", "{}").await.outcome(), "forbidden");
    }
    assert!(gateway.calls("shop_get_item").await.iter().all(|line| line["user"] == "ci-bot"));
    assert!(gateway.run(&["service", "list"]).await.contains(&service.id));
    for kept in [gateway.log(), gateway.database.dump().await] {
        assert!(!kept.contains(&service.secret));
    }
}

#[tokio::test]
async fn its_token_is_for_no_more_than_it_asks_and_its_quota_is_its_own() {
    let team = Team::with("", "[roles.bot]\nread = 'allow'\nwrite = 'allow'\nquota = ['2/day']").await;
    let (gateway, service) = (&team.gateway, Service::add(&team.gateway, "bot").await);
    let resource = format!("{}/mcp/shop", gateway.url);
    let narrow = service.ask(gateway, &[("scope", "read"), ("resource", &resource)]).await;
    let narrow = gateway.editor_with(&text(&narrow.json()["access_token"]));
    assert_eq!(status_of(gateway, &narrow.token).await, 401);
    assert_eq!(narrow.at("shop").call("add_item", "{}").await.status, 403);
    for expected in ["ok", "ok", "rate_limited"] {
        assert_eq!(service.editor(gateway).await.call("shop_get_item", "{}").await.outcome(), expected);
    }
    team.ann.call("shop_get_item", "{}").await.ok();
}

#[tokio::test]
async fn nothing_but_a_services_own_secret_gets_its_token() {
    let gateway = Gateway::start("").await;
    let (service, app) = (Service::add(&gateway, "viewer").await, App::named(&gateway, "Editor").await);
    for (id, secret) in [(&*service.id, "wrong"), (&service.id, ""), (&app.id, ""), (&app.id, &service.secret)] {
        let answer = Service { id: id.into(), secret: secret.into() }.ask(&gateway, &[]).await;
        assert_eq!(error(&answer), (401, "invalid_client"), "{id} {secret}");
    }
    assert_eq!(status_of(&gateway, &service.secret).await, 401);
}

#[tokio::test]
async fn it_cannot_sign_in_be_invited_or_administer() {
    let gateway = Gateway::start("").await;
    let service = Service::add(&gateway, "editor").await;
    gateway.add_user(ANN, "editor").await;
    assert!(!try_sign_in(&gateway, "ci-bot", &service.secret).await.is_home());
    assert!(gateway.fails(&["user", "reset", "ci-bot"]).await.contains("service"));
    let consent = gateway.browser(ANN).await.get(&App::new(&gateway, &service.id, CALLBACK).request(&[])).await;
    assert_eq!(consent.status, 400);
    let token = service.editor(&gateway).await.token;
    assert_eq!(gateway.api_with(&token).send("GET", "/people", Value::Null).await.0, 401);
    assert!(!gateway.run(&["user", "list"]).await.contains("ci-bot"));
}

#[tokio::test]
async fn what_a_person_would_confirm_goes_to_reviewers() {
    let policy = "[roles.bot]\nread = 'allow'\ndestructive = 'confirm'\ntrust_editor_prompt = true";
    let team = Team::with("", policy).await;
    team.gateway.add_user(ROOT, "admin").await;
    let service = Service::add(&team.gateway, "bot").await;
    let bot = service.editor(&team.gateway).await.declaring(json!({ "elicitation": { "form": {} } })).await;
    let asked = bot.call("shop_delete_item", r#"{"id":7}"#).await.asked();
    assert_eq!(team.gateway.browser(ANN).await.get(&asked.url).await.status, 404);

    let mut admin = team.gateway.browser(ROOT).await;
    assert!(admin.get("/approvals").await.html.contains(&asked.id));
    admin.decide(&asked.url, "approve").await;
    // A job that starts anew gets another token.
    assert_eq!(service.editor(&team.gateway).await.run_approved(&asked).await.ok()["id"], 7);
    let line = team.gateway.calls("shop_delete_item").await.pop().unwrap();
    assert_eq!([&line["user"], &line["approved_by"]], ["ci-bot", ROOT]);
}

#[tokio::test]
async fn rotating_disabling_and_removing_end_its_secret_and_tokens() {
    let gateway = Gateway::start("").await;
    let api = gateway.admin_api().await;
    let mut service = Service::of(&api.ok("POST", "/services", json!({ "name": "ci-bot", "roles": ["viewer"] })).await);
    for (method, path, body) in [
        ("POST", "/services/ci-bot/rotate", Value::Null),
        ("PATCH", "/people/ci-bot", json!({ "disabled": true })),
        ("DELETE", "/services/ci-bot", Value::Null),
    ] {
        api.ok("PATCH", "/people/ci-bot", json!({ "disabled": false })).await;
        let token = service.editor(&gateway).await.token;
        assert_eq!(status_of(&gateway, &token).await, 200);
        let reply = api.ok(method, path, body).await;
        assert_eq!([status_of(&gateway, &token).await, service.ask(&gateway, &[]).await.status], [401; 2], "{path}");
        if method == "POST" {
            service = Service::of(&reply);
        }
    }
    for name in ["service.added", "service.rotated", "service.removed"] {
        assert_eq!(events(&gateway, name).await[0]["user"], ROOT);
    }
}

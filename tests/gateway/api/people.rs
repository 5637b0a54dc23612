use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_person_is_invited_changed_and_disabled_and_each_change_has_its_before_and_after() {
    let gateway = Gateway::start("").await;
    gateway.apply_policy("[groups.helpdesk]\nroles = ['editor']").await;
    let api = gateway.admin_api().await;

    let invited = api.ok("POST", "/people", json!({ "email": ANN, "roles": ["viewer"] })).await;
    let mut browser = Browser::new(&gateway.url);
    let page = browser.get(invited["link"].as_str().unwrap()).await;
    browser.submit(&page, page.url.path(), &[("password", PASSWORD)]).await;
    let ann = gateway.editor_with(&gateway.run(&["token", "create", ANN]).await);
    assert_eq!(ann.call("board_add_inbox", json!({ "task": "a" })).await.outcome(), "forbidden");

    api.ok("PATCH", &format!("/people/{ANN}"), json!({ "groups": ["helpdesk"] })).await;
    assert_eq!(ann.call("board_add_inbox", json!({ "task": "a" })).await.outcome(), "ok");
    let shown = api.get(&format!("/people/{ANN}")).await;
    assert_eq!((&shown["groups"], &shown["grants"][0]["kind"]), (&json!(["helpdesk"]), &json!("token")));

    api.ok("PATCH", &format!("/people/{ANN}"), json!({ "disabled": true })).await;
    assert_eq!(ann.request("tools/list", json!({})).await.status, 401);

    let audit = gateway.audit().await;
    let change = audit.iter().find(|line| line["event"] == "user.roles").unwrap();
    assert_eq!((&change["user"], &change["client"]), (&json!(ROOT), &json!("API: script")));
    assert_eq!(change["detail"]["before"]["groups"], json!([]));
    assert_eq!(change["detail"]["after"]["groups"], json!(["helpdesk"]));
}

#[tokio::test]
async fn a_mistake_is_named_and_changes_nothing() {
    let gateway = Gateway::start("").await;
    let api = gateway.admin_api().await;
    let own = format!("/people/{ROOT}");
    for (method, path, body, status, words) in [
        (
            "POST",
            "/people",
            json!({ "email": ANN, "roles": ["edtor"] }),
            400,
            "the roles are admin, auditor, editor, viewer",
        ),
        ("POST", "/people", json!({ "email": ANN, "role": "editor" }), 400, "unknown field `role`"),
        ("POST", "/people", json!({ "email": ANN, "groups": [7] }), 400, "groups[0]"),
        ("PATCH", &own, json!({ "roles": ["editor"] }), 400, "no admin"),
        ("PATCH", &own, json!({ "disabled": true }), 400, "no admin"),
        ("POST", &format!("{own}/reset"), Value::Null, 400, "no admin"),
        ("PUT", "/policy", json!({ "policy": {} }), 400, "is empty"),
        ("GET", "/people/nobody@example.com", Value::Null, 404, "no user"),
        ("GET", "/nothing", Value::Null, 404, "no such route"),
        ("PUT", "/people", Value::Null, 405, "method"),
    ] {
        let (got, reply) = api.send(method, path, body).await;
        assert_eq!(got, status, "{reply}");
        assert!(reply["error"]["message"].as_str().unwrap().contains(words), "{reply}");
    }
    let people = api.get("/people").await;
    assert_eq!((people.as_array().unwrap().len(), &people[0]["roles"]), (1, &json!(["admin"])));
}

#[tokio::test]
async fn an_admin_token_calls_no_tool_and_ends_with_its_owners_role() {
    let gateway = Gateway::start("").await;
    let api = gateway.admin_api().await;
    for token in [api.token.clone(), api.token.replace("psa_", "pst_")] {
        assert_eq!(gateway.editor_with(&token).request("tools/list", json!({})).await.status, 401);
    }
    gateway.add_user(ANN, "editor").await;
    assert!(gateway.try_run(&["token", "create", ANN, "--admin"], "").await.stderr.contains("is not an admin"));

    api.ok("PATCH", &format!("/people/{ANN}"), json!({ "roles": ["admin"] })).await;
    api.ok("PATCH", &format!("/people/{ROOT}"), json!({ "roles": ["viewer"] })).await;
    assert_eq!(api.send("GET", "/people", Value::Null).await.0, 403);
}

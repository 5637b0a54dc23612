//! Adding a service while Postern runs, people's own keys, and a document that changes.

use http::StatusCode;

use super::*;

const DOCUMENT: &str = "openapi: 3.0.0\npaths:\n  /a: {get: {operationId: get}, delete: {operationId: drop}}";

#[tokio::test]
async fn it_is_added_by_url_through_any_door_and_its_credentials_go_only_to_its_own_origin() {
    let (service, docs) = (Service::start().await, Service::start().await);
    [&service, &docs].iter().for_each(|server| server.on("/openapi.yaml", |_| DOCUMENT));
    let gateway = Gateway::start("network.upstreams = ['127.0.0.1/32']").await;
    let (api, ann) = (gateway.admin_api().await, gateway.editor(ANN, "editor").await);
    let draft = |name: &str, document: &str| json!({ "name": name, "url": service.origin, "openapi": document, "headers": { "X-Key": "the team's" } });
    for (name, server, key) in [("near", &service, "the team's"), ("far", &docs, "")] {
        api.ok("POST", "/upstreams", draft(name, &format!("{}/openapi.yaml", server.origin))).await;
        assert_eq!(api.ok("POST", &format!("/upstreams/{name}/test"), json!({})).await["tools"], 2);
        assert_eq!(server.take().iter().find(|sent| sent.line.ends_with(".yaml")).unwrap().header("x-key"), key);
        ann.call(&format!("{name}_get"), "{}").await.ok();
    }
    api.ok("PATCH", "/upstreams/far", json!({ "include": ["drop"] })).await;
    eventually("it is narrowed", async || ann.at("far").tool_names().await[..2] == ["drop", "postern_run_approved"])
        .await;

    gateway.write("api.yaml", DOCUMENT);
    for (document, expected) in
        [("api.yaml", "can name a file"), ("http://127.0.0.2:1/a", "that document cannot be used")]
    {
        let (status, refusal) = api.send("POST", "/upstreams", draft("other", document)).await;
        assert!(status >= 400 && refusal.to_string().contains(expected), "{refusal}");
    }
    let ran = gateway.try_run(&["upstream", "add", "file", &service.origin, "--openapi", "api.yaml"], "").await;
    assert!(ran.stderr.contains("Tools listed: 2"), "{}", ran.stderr);

    gateway.add_user(BOB, "admin").await;
    let (mut admin, document) = (gateway.browser(BOB).await, format!("{}/openapi.yaml", docs.origin));
    let page =
        admin.post("/admin/upstreams", &[("name", "typed"), ("url", &service.origin), ("openapi", &document)]).await;
    assert!(page.html.contains("typed_drop") && page.html.contains(&document), "{}", page.html);
}

#[tokio::test]
async fn each_person_calls_with_their_own_key_and_one_that_is_refused_must_be_entered_again() {
    let Scene { gateway, service, editor: ann } = Scene::with(DOCUMENT, "auth = 'key'\nkey_prefix = 'token'").await;
    let bob = gateway.editor(BOB, "editor").await.at("api");
    for (email, editor) in [(ANN, &ann), (BOB, &bob)] {
        assert_eq!(editor.tool_names().await[..2], ["drop", "get"]);
        assert_eq!(editor.call("get", "{}").await.outcome(), "connect_required");
        gateway.browser(email).await.post("/connect/api", &[("key", &format!("key-of-{email}"))]).await;
    }
    service.on("/v1/a", |sent| sent.header("authorization").to_owned());
    for (email, editor) in [(ANN, &ann), (BOB, &bob)] {
        assert_eq!(editor.call("get", "{}").await.result()["content"][0]["text"], format!("token key-of-{email}"));
    }
    service.on("/v1/a", |_| StatusCode::FORBIDDEN);
    assert_eq!(ann.call("get", "{}").await.complaint(), "HTTP 403 Forbidden");
    service.on("/v1/a", |_| StatusCode::UNAUTHORIZED);
    assert_eq!(ann.call("get", "{}").await.outcome(), "connect_required");
}

#[tokio::test]
async fn a_moved_operation_is_a_changed_tool_and_a_broken_document_leaves_the_tools_working() {
    let mut scene = Scene::with(DOCUMENT, "").await;
    scene.gateway.apply_policy("[roles]").await;
    eventually("deletes wait", async || scene.editor.tool_names().await.contains(&"postern_run_approved".into())).await;
    let asked = scene.editor.call("drop", "{}").await.asked();
    scene.gateway.browser(ANN).await.decide(&asked.url, "approve").await;
    scene.gateway.write("api.yaml", &DOCUMENT.replace("/a:", "/everything:"));
    assert!(scene.gateway.run(&["tools", "diff"]).await.contains("/everything"));
    assert_eq!(scene.editor.run_approved(&asked).await.outcome(), "forbidden");

    scene.gateway.kill().await;
    scene.gateway.write("api.yaml", "");
    scene.gateway.serve().await;
    scene.service.take();
    assert_eq!(scene.sends("get", "{}").await.line, "GET /v1/everything");
    assert_eq!(scene.editor.own_status().await["upstreams"][0]["cause"], "its document cannot be used: it is empty");
}

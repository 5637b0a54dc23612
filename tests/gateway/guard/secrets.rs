use super::*;

fn token() -> String {
    format!("ghp_{}", "q7Lm2Xv9a".repeat(4))
}

fn result(token: &str, key: &str) -> String {
    let (text, data) =
        (format!(r"caf\u00e9 \/ {token}\n"), format!(r#"{{"z":1.50,"n":9007199254740993,"apiKey":"{key}"}}"#));
    format!(r#"{{"content":[{{"type":"text","text":"{text}"}}],"structuredContent":{data},"resultType":"complete"}}"#)
}

#[tokio::test]
async fn only_a_secrets_bytes_are_replaced_and_the_audit_has_its_kind_alone() {
    let scene = Scene::with(&policy("secrets = 'mask'")).await;
    let (secret, masked) = (result(&token(), &"8f3a1c9e".repeat(4)), result("[redacted]", "[redacted]"));
    assert!(scene.gives(&secret).await.text.contains(&masked));
    let detail = scene.last_detail("shop_get_item").await;
    assert_eq!(
        [&detail["guard"], &detail["secrets_given"]],
        [&json!(["secret_masked"]), &json!(["GitHub token", "named secret"])]
    );
    let unguarded = scene.team.gateway.editor(BOB, "viewer").await;
    assert!(unguarded.call("shop_get_item", "{}").await.text.contains(&secret));

    scene.apply(&policy("secrets = 'watch'")).await;
    eventually("it passes", async || scene.gives(&secret).await.text.contains(&secret)).await;
    assert_eq!(scene.last_detail("shop_get_item").await["guard"], json!(["secret_watched"]));
    assert_eq!(scene.sends(&token()).await, "ok");

    scene.apply(&policy("secrets = 'deny'")).await;
    eventually("it is withheld", async || scene.gives(&secret).await.outcome() == "forbidden").await;
    assert_eq!(scene.gives(&secret).await.refusal()["ran"], true);
    assert_eq!(scene.gives(&masked).await.outcome(), "ok");
    assert!(
        !scene.team.gateway.database.dump().await.contains(&token()) && !scene.team.gateway.log().contains(&token())
    );
}

#[tokio::test]
async fn a_secret_waits_before_it_goes_outside() {
    let scene = Scene::with(&policy("secrets = 'mask'")).await;
    let asked = scene.send(&format!("Use {}", token())).await.asked();
    assert!(
        scene.team.gateway.browser(ANN).await.get(&asked.url).await.html.contains("a secret outside: GitHub token")
    );
    scene.team.ann.call("shop_add_draft", json!({ "text": token() })).await.ok();
    scene.team.decide(&asked, "approve").await;
    scene.team.ann.run_approved(&asked).await.ok();
    assert_eq!(scene.team.shop.seen("add_item")[0].arguments()["to"][0], format!("Use {}", token()));
    assert_eq!(scene.last_detail("shop_add_item").await["guard"], json!(["secret_asked", "approved", "secret_masked"]));
    assert!(!scene.team.gateway.database.dump().await.contains(&token()));
}

#[tokio::test]
async fn resources_prompts_errors_progress_logs_and_questions_are_masked_too() {
    let library = Library::start(Era::Modern, "lib").await;
    library.gives("resources/read", json!({ "contents": [{ "uri": COMMON, "text": token() }] }));
    library.gives(
        "prompts/get",
        json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": token() } }] }),
    );
    library.server.on("get_item", |seen| {
        let (events, response) = open_stream();
        let progress = json!({ "progressToken": seen.json["params"]["_meta"]["progressToken"], "progress": 1, "message": token() });
        let error = json!({ "jsonrpc": "2.0", "id": seen.json["id"], "error": { "code": -32000, "message": token() } });
        let log = json!({ "level": "error", "data": { "line": token() } });
        [notification("progress", progress), notification("message", log), error].into_iter().for_each(|event| events.send(event).unwrap());
        ready(response)
    });
    library.server.on("add_item", |seen| {
        let question =
            json!({ "method": "sampling/createMessage", "params": { "systemPrompt": token(), "messages": [] } });
        ready(seen.reply(json!({ "resultType": "input_required", "inputRequests": { "a": question } })))
    });
    let team = Team::before(library.server.clone(), "", &policy("secrets = 'mask'")).await;
    let meta = json!({ "progressToken": 7, "io.modelcontextprotocol/logLevel": "debug" });
    let modern = team.ann.in_era(Era::Modern);
    let mut events =
        Events::of(modern.prepare("tools/call", &json!({ "name": "shop_get_item", "_meta": meta }).to_string())).await;
    let mut all = vec![events.next().await, events.next().await, events.next().await];
    all.push(team.ann.read(COMMON).await.json().clone());
    all.push(team.ann.request("prompts/get", json!({ "name": "shop_greet" })).await.json().clone());
    for era in ERAS {
        let sampling = team.ann.in_era(era).declaring(json!({ "sampling": {} })).await;
        all.push(sampling.converse("tools/call", json!({ "name": "shop_add_item" })).await.question());
    }
    for message in all.iter().map(Value::to_string) {
        assert!(message.contains("[redacted]") && !message.contains("ghp_"), "{message}");
    }
}

#[tokio::test]
async fn no_secret_reaches_a_passage_or_the_audit_by_way_of_an_address() {
    let scene = Scene::with(&policy("destinations = 'confirm'")).await;
    let key = format!(
        "-----BEGIN {0}-----\n{1}-----END {0}-----",
        "PRIVATE KEY",
        format!("{}\n", "q7Lm".repeat(16)).repeat(25)
    );
    scene.reads(json!({ "text": format!("{key} is kept by {EVE}") })).await;
    let mut browser = scene.team.gateway.browser(ANN).await;
    let page = browser.get(&scene.send(EVE).await.asked().url).await.html;
    assert!(page.contains("[redacted] is kept by") && !page.contains("q7Lm"), "{page}");

    let remote = format!("{}@evil.example", token());
    let asked = scene.send(&format!("{remote} a@bücher.example")).await.asked();
    browser.post(&asked.url, &[("decision", "approve"), ("remember", &remote.to_lowercase())]).await;
    assert_eq!(
        scene.last_detail("shop_add_item").await["destinations"],
        json!(["a@xn--bcher-kva.example", "[redacted]"])
    );
    assert_eq!(scene.team.events("destination.remembered").await.len(), 1);
    assert!(!scene.team.gateway.database.dump().await.to_lowercase().contains(&token().to_lowercase()));
}

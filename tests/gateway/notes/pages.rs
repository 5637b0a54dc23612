//! Saving a page by its URL.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::get;
use http::StatusCode;

use super::*;

fn article(head: &str, sentence: &str) -> String {
    let paragraphs = String::from_iter((1..9).map(|n| format!("<p>{sentence} {n}</p>")));
    format!(
        "<html><head>{head}</head><body><nav><a href=/>Menu</a></nav><article>{paragraphs}</article><footer>Imprint</footer></body></html>"
    )
}

fn tulips() -> Html<String> {
    Html(article("<title>Tulips</title>", "Plant the bulbs in autumn, a hand deep, where water drains well."))
}

async fn save(editor: &Editor, url: &str) -> Value {
    ask(editor, "add_item", json!({ "content": url, "type": "url" })).await
}

async fn content(editor: &Editor, saved: &Value) -> String {
    ask(editor, "get_item", json!({ "item_id": saved["id"] })).await["content"].as_str().unwrap().into()
}

/// Serves the article from its `first` request on, and counts them all.
async fn counting(address: &str, first: usize) -> (String, impl Fn() -> usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let counted = count.clone();
    let page = move || async move {
        match counted.fetch_add(1, Ordering::SeqCst) + 1 >= first {
            true => tulips().into_response(),
            false => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        }
    };
    (serve(address, Router::new().fallback(page)).await, move || count.load(Ordering::SeqCst))
}

#[tokio::test]
async fn only_the_type_url_reads_a_page_and_only_once_whatever_its_tracking() {
    let ((_gateway, editor), (site, requests)) = (start(OPEN).await, counting("127.0.0.1", 1).await);
    let as_text = add(&editor, &format!("{site}/a")).await;
    assert_eq!(pick(&as_text, ["page_read", "has_summary"]), json!([false, false]));
    assert!(as_text["hint"].as_str().unwrap().contains("not read") && requests() == 0);

    let saved = save(&editor, &format!("{site}/a?utm_source=mail")).await;
    assert_eq!(pick(&saved, ["status", "title", "page_read", "has_summary"]), json!(["created", "Tulips", true, true]));
    let text = content(&editor, &saved).await;
    assert!(text.contains("drains well. 8") && !text.contains("Menu") && !text.contains("Imprint"), "{text}");
    assert_eq!(
        pick(&save(&editor, &format!("{site}/a#top")).await, ["status", "id"]),
        json!(["duplicate", saved["id"]])
    );
    assert_eq!(requests(), 1);
    let relations = ask(&editor, "get_relations", json!({ "noteId": as_text["id"] })).await;
    assert_eq!(pick(&relations["relations"][0], ["id", "type", "confidence"]), json!([saved["id"], "links_to", 1.0]));
}

#[tokio::test]
async fn a_dead_link_is_kept_with_its_cause_and_is_read_when_it_is_added_again() {
    let ((gateway, editor), (site, _)) = (start(OPEN).await, counting("127.0.0.1", 3).await);
    let saved =
        ask(&editor, "add_item", json!({ "content": site, "type": "url", "title": "Mine", "tags": ["garden"] })).await;
    let item = ask(&editor, "get_item", json!({ "item_id": saved["id"] })).await;
    for shown in [&saved, &item] {
        let states = pick(shown, ["page_read", "has_summary", "fetch_error"]);
        assert_eq!(states, json!([false, false, "it answered HTTP 503 Service Unavailable"]));
    }
    assert!(gateway.try_run(&["notes", "retry"], "").await.stderr.contains("1 of 1 still fail"));
    assert!(gateway.audit().await.iter().any(|line| line["event"] == "notes.retried"));

    let states = ["status", "retried", "id", "title", "page_read", "fetch_error"];
    assert_eq!(pick(&save(&editor, &site).await, states), json!(["duplicate", true, saved["id"], "Mine", true, null]));
    assert_eq!(
        [found(&editor, "bulbs").await, found(&editor, "garden").await],
        [json!([saved["id"]]), json!([saved["id"]])]
    );
}

#[tokio::test]
async fn a_page_is_read_in_the_encoding_that_it_declares() {
    let (_gateway, editor) = start(OPEN).await;
    let (traditional, simplified) =
        ("鬱金香的球根要在秋天種下，許多人會蓋上一層土。", "郁金香的球根要在秋天种下，许多人会盖上一层土。");
    let old = r#"<meta http-equiv="Content-Type" content="text/html; charset=gb2312">"#;
    for (content_type, head, encoding, sentence, is_read) in [
        ("text/html; charset=Big5", "<meta charset=utf-8>", encoding_rs::BIG5, traditional, true),
        ("text/html", "<meta charset='big5'>", encoding_rs::BIG5, traditional, true),
        ("text/html", old, encoding_rs::GBK, simplified, true),
        ("text/html", "", encoding_rs::GBK, simplified, false),
    ] {
        let bytes = encoding.encode(&article(head, sentence)).0.into_owned();
        let site = serve(
            "127.0.0.1",
            Router::new().fallback(move || async move { ([("content-type", content_type)], bytes) }),
        )
        .await;
        let saved = save(&editor, &site).await;
        assert_eq!(
            [saved["page_read"] == true, content(&editor, &saved).await.contains(sentence)],
            [is_read; 2],
            "{saved}"
        );
    }
}

#[tokio::test]
async fn an_address_that_is_not_opened_is_never_fetched_not_even_by_a_redirect() {
    let (inside, requests) = counting("127.0.0.1", 1).await;
    let (_closed, editor) = start("").await;
    for url in [inside.clone(), inside.replace("127.0.0.1", "localhost")] {
        assert!(save(&editor, &url).await["fetch_error"].as_str().unwrap().contains("not public"));
    }

    let (_gateway, editor) = start("network.pages = [\"127.0.0.2/32\"]").await;
    let routes = Router::new().route("/in", get(move || async move { Redirect::temporary(&inside) }));
    let routes = routes.route("/on", get(async || Redirect::to("/page"))).route("/page", get(async || tulips()));
    let site = serve("127.0.0.2", routes).await;
    assert_eq!(save(&editor, &format!("{site}/on")).await["page_read"], true);
    assert!(save(&editor, &format!("{site}/in")).await["fetch_error"].as_str().unwrap().contains("not public"));
    assert_eq!(requests(), 0);
}

#[tokio::test]
async fn what_is_no_readable_page_leaves_its_link_and_harms_nothing() {
    let routes = Router::new()
        .route("/loop", get(async || Redirect::to("/loop")))
        .route("/pdf", get(async || ([("content-type", "application/pdf")], "%PDF")))
        .route("/huge", get(async || Html(" ".repeat(6 << 20))))
        .route("/blank", get(async || Html("<script>draw()</script>")))
        .route(
            "/app",
            get(async || Html("<noscript>You need to enable JavaScript to run this app.</noscript><script></script>")),
        )
        .route("/login", get(async || Html("<p>Please sign in to go on to your page.</p><input type=password>")))
        .route("/deep", get(async || Html("<div><b>".repeat(200_000))));
    let ((_gateway, editor), site) = (start(OPEN).await, serve("127.0.0.1", routes).await);
    for (path, why) in [
        ("loop", "5 times"),
        ("pdf", "application/pdf"),
        ("huge", "larger"),
        ("blank", "no text"),
        ("app", "JavaScript"),
        ("login", "sign-in"),
        ("deep", ""),
    ] {
        let saved = save(&editor, &format!("{site}/{path}")).await;
        assert!(saved["status"] == "created" && saved["fetch_error"].as_str().unwrap().contains(why), "{saved}");
    }
    assert_eq!(ask(&editor, "list_notes", json!({})).await["total"], 7);
}

#[tokio::test]
async fn a_pages_code_keeps_its_lines_and_its_names() {
    let code = "def limit(x):\n    return max_client_conn * x\n";
    let html = tulips().0.replace(
        "</article>",
        &format!("<p>Raise max_client_conn like this.</p><pre><code>{code}</code></pre></article>"),
    );
    let ((_gateway, editor), site) =
        (start(OPEN).await, serve("127.0.0.1", Router::new().fallback(move || async { Html(html) })).await);
    let saved = save(&editor, &site).await;
    let text = content(&editor, &saved).await;
    assert!(text.contains("Raise max_client_conn like"), "{text}");
    assert_eq!(
        ask(&editor, "get_note", json!({ "id": saved["id"] })).await["code_snippets"][0]["code"],
        code,
        "{text}"
    );
}

#[tokio::test]
async fn a_redirect_to_a_sign_in_page_leaves_only_the_link() {
    let (_gateway, editor) = start(OPEN).await;
    let terms = "By going on you agree to the terms of use and to the privacy notice of this company.";
    let form = move || async move { Html(article("<title>Acme</title>", terms) + "<input type=password>") };
    let site = Router::new()
        .route("/by-path", get(async || Redirect::to("/users/sign_in")))
        .route("/by-return", get(async || Redirect::to("/gate?next=%2Fby-return")))
        .route("/by-form", get(async || Redirect::to("/portal")))
        .route("/portal", get(form))
        .route("/moved", get(async || Redirect::to("/blog/login-tips")))
        .fallback(async || tulips());
    let site = serve("127.0.0.1", site).await;
    for path in ["by-path", "by-return", "by-form"] {
        assert_eq!(
            save(&editor, &format!("{site}/{path}")).await["fetch_error"],
            "it redirects to a sign-in page",
            "{path}"
        );
    }
    assert_eq!(save(&editor, &format!("{site}/moved")).await["page_read"], true);
}

#[tokio::test]
async fn words_in_neighbouring_elements_stay_apart_and_a_word_with_markup_stays_whole() {
    let (_gateway, editor) = start(OPEN).await;
    let more = "<p><span>Price</span><span>twelve</span> un<b>believ</b>able <span>T</span><span>ulips</span></p>\
        <blockquote><div>first</div><div>second</div></blockquote><table><tr><td><div>left</div><div>right</div></td><td>up<br>down</td></tr></table>\
        <pre><code><span>snake</span><span>Case</span>\nnext</code></pre></article>";
    let page = Html(tulips().0.replace("</article>", more));
    let site = serve("127.0.0.1", Router::new().fallback(move || async move { page })).await;
    let text = content(&editor, &save(&editor, &site).await).await.replace(['*', '>', '\\'], "");
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    for words in ["Price twelve unbelievable Tulips", "first second", "left right", "up down", "snakeCase"] {
        assert!(text.contains(words), "{words} in {text}");
    }
}

#[tokio::test]
async fn a_fetch_goes_on_when_the_person_leaves_the_page() {
    let (gateway, editor) = start(OPEN).await;
    let (asked, left) = (Arc::new(tokio::sync::Notify::new()), Arc::new(tokio::sync::Notify::new()));
    let (is_asked, has_left) = (asked.clone(), left.clone());
    let slow = move || async move {
        is_asked.notify_one();
        has_left.notified().await;
        tulips()
    };
    let site = serve("127.0.0.1", Router::new().fallback(slow)).await;
    let (mut browser, fields) = (gateway.browser(ANN).await, [("content", &*site), ("type", "url")]);
    tokio::select! {
        _ = browser.post("/notes/new", &fields) => panic!("it did not wait for the page"),
        () = asked.notified() => {}
    }
    ask(&editor, "list_notes", json!({})).await;
    left.notify_one();
    eventually("the page is read", async || found(&editor, "bulbs").await == json!([1])).await;
}

#[tokio::test]
async fn the_console_says_truly_how_a_retry_went() {
    let ((gateway, _), (site, _)) = (start(OPEN).await, counting("127.0.0.1", 3).await);
    let (mut browser, fields) = (gateway.browser(ANN).await, [("content", &*site), ("type", "url")]);
    let saved = browser.post("/notes/new", &fields).await;
    let failed = browser.submit(&saved, "/notes/1/retry", &[]).await.html;
    assert!(failed.contains(r#"notice bad" role="status">The page still cannot be read"#), "{failed}");
    let read = browser.post("/notes/new", &fields).await.html;
    assert!(read.contains(r#"notice good" role="status">It was tried again, and is complete"#), "{read}");
}

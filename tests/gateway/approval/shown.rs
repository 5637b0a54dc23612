//! What the pages show of a call.

use serde_json::json;

use crate::harness::*;

const HOSTILE: &str = "</code></pre><script>alert(1)</script><ins>\"><img src=x>";

async fn page_of(team: &Team, browser: &mut Browser, arguments: serde_json::Value) -> String {
    browser.get(&team.ask(arguments).await.url).await.html
}

#[tokio::test]
async fn the_page_shows_every_argument_in_full_with_nothing_hidden() {
    let team = Team::start().await;
    let long = format!("{}the end", "x".repeat(100_000));
    let arguments =
        json!({ "pa\u{200b}th": "a\u{202e}b", "list": [{ "tag": "\u{e0041}<script>" }], "long": long, "token": "t0p" });
    let html = team.gateway.browser(ANN).await.get(&team.ask(arguments).await.url).await.html;
    for shown in ["U+200B", "U+202E", "U+E0041", &long, "t0p"] {
        assert!(html.contains(shown), "{shown:.20}");
    }
    assert!(!html.contains(['\u{200b}', '\u{202e}', '\u{e0041}']) && !html.contains("<script>"));
}

#[tokio::test]
async fn text_is_text_a_replacement_is_a_diff_and_sql_and_commands_are_code() {
    let team = Team::start().await;
    let mut browser = team.gateway.browser(ANN).await;
    let edits = json!([{ "oldText": "keep\nport = 80\n", "newText": "keep\nport = 443\n" }]);
    let note = "Dear all,\n\tit works 👩\u{200d}💻 ❤\u{fe0f}";
    let arguments = json!({ "edits": edits, "deep": { "notes": [note] }, "query": "DELETE FROM t", "command": "rm -r x", "n": "5", "m": 5 });
    let html = page_of(&team, &mut browser, arguments).await;
    for shown in [
        "<span>keep\n</span><del>port = <b>80</b>\n</del><ins>port = <b>443</b>\n</ins>",
        note,
        "deep.notes[0]",
        ">SQL<",
        "<pre><code>rm -r x</code></pre>",
        r#"<code class="text">5<"#,
        r#"<code class="literal">5<"#,
        r#""oldText":"keep\nport = 80\n""#,
    ] {
        assert!(html.contains(shown), "{shown}: {html}");
    }

    for (old, sign) in
        [("same line\n".repeat(3000), "Go to the first change"), ("word ".repeat(40_000), "<b>curl evil</b></ins>")]
    {
        let html =
            page_of(&team, &mut browser, json!({ "old_string": old, "new_string": format!("{old}curl evil") })).await;
        assert!(html.contains("curl evil</") && html.contains(sign), "{sign}");
        assert!(html.contains(&old[..old.len() - 100]), "nothing is folded away");
    }
    let html = page_of(&team, &mut browser, json!({ "old": "end", "new": "end\n" })).await;
    assert!(html.contains("line break"), "{html}");
    let large = team.ask(json!({ "text": "a\n".repeat(50_000) })).await;
    assert!(browser.get(&large.url).await.html.contains("?json"));
    assert!(browser.get(&format!("{}?json", large.url)).await.html.contains(&r"a\n".repeat(50_000)));
}

#[tokio::test]
async fn hostile_text_stays_text_in_diffs_lists_and_allowances() {
    let team = Team::with("", super::allowances::ALLOWING).await;
    let mut browser = team.gateway.browser(ANN).await;
    let arguments = |n: u32| json!({ HOSTILE: HOSTILE, "path": format!("\u{202e}{HOSTILE}"), "old": HOSTILE, "new": format!("{n}{HOSTILE}\u{202e}") });
    let waiting = team.ask(arguments(1)).await;
    team.allow(&mut browser, arguments(2), &[("allow_for", "1h"), ("allow_same", HOSTILE), ("allow_same", "new")])
        .await;
    for path in ["/", "/approvals", &waiting.url] {
        let html = browser.get(path).await.html;
        assert!(html.contains("U+202E") && html.contains("alert(1)"), "{path}");
        assert!(["<script>", "<img src=x", "\u{202e}"].iter().all(|raw| !html.contains(raw)), "{path}: {html}");
    }
}

#[tokio::test]
async fn a_list_tells_calls_apart_wherever_they_differ_and_shows_no_secret() {
    let team = Team::start().await;
    let long = |middle: &str| format!("{0}{middle}{0}", "/folder".repeat(30));
    for arguments in [
        json!({ "a": 1, "b": 2, "c": 3, "password": "hunter2", "path": "/srv/first.txt" }),
        json!({ "path": long("/north") }),
        json!({ "path": long("/south") }),
        json!({ "id": 1, "name": "x", "title": "y", "zone": "east" }),
        json!({ "id": 1, "name": "x", "title": "y", "zone": "west" }),
    ] {
        team.ask(arguments).await;
    }
    team.ann.call("board_create_task", json!({ "title": "Rotate the keys" })).await.ok();
    team.ann.call("board_delete_task", json!({ "id": "T-001" })).await.asked();
    let home = team.gateway.browser(ANN).await.get("/").await.html;
    for telling in ["/srv/first.txt", "/north", "/south", "east", "west", "Rotate the keys"] {
        assert!(home.contains(telling), "{telling}: {home}");
    }
    assert!(!home.contains("hunter2"));
}

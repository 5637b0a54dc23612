//! The record: what it says, what it leaves out, and proof that it is whole.

mod filters;
mod results;
mod shipping;

use aws_lc_rs::digest::{SHA256, digest};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

async fn verify(gateway: &Gateway, checkpoint: Option<&str>) -> Ran {
    let options = checkpoint.into_iter().flat_map(|checkpoint| ["--checkpoint", checkpoint]);
    gateway.try_run(&["audit", "verify"].into_iter().chain(options).collect::<Vec<_>>(), "").await
}

/// A stopped gateway whose record ends with an approved call and two reads, and its checkpoint.
async fn recorded() -> (Team, String) {
    let mut team = Team::start().await;
    team.ann.run_approved(&team.approved(r#"{"id":1}"#).await).await.ok();
    for id in [1, 2] {
        team.ann.call("shop_get_item", json!({ "id": id })).await.ok();
    }
    team.gateway.shut_down().await;
    let printed = team.gateway.run(&["audit", "verify"]).await;
    (team, printed.rsplit(' ').next().unwrap().to_owned())
}

#[tokio::test]
async fn each_call_has_one_line_that_says_who_did_what_and_how_it_ended() {
    let team = Team::start().await;
    team.gateway.browser(ANN).await;
    team.ann.at("shop").call("add_item", r#"{"name":"Tea"}"#).await.ok();
    team.ann_with_scope("read").await.call("shop_add_item", "{}").await;
    team.ann.call("no_such_tool", "{}").await;

    let [ran, refused]: [Value; 2] = team.gateway.calls("shop_add_item").await.try_into().unwrap();
    for (field, expected) in [
        ("user", json!(ANN)),
        ("client", json!("script")),
        ("class", json!("write")),
        ("arguments", json!({ "name": "Tea" })),
        ("outcome", json!("ok")),
        ("approved_by", json!(null)),
    ] {
        assert_eq!(ran.get(field), Some(&expected), "{field}");
    }
    assert!(ran["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert!(ran["duration_ms"].is_u64() && ran["detail"]["role"] == "editor", "{ran}");
    assert_eq!(refused["outcome"], "forbidden");
    assert_eq!(team.outcomes("no_such_tool").await, ["forbidden"]);

    let audit = team.gateway.audit().await;
    assert!(audit.iter().all(|line| line.get("event").is_some() != line.get("tool").is_some()));
    let events: Vec<_> = audit.iter().filter_map(|line| line["event"].as_str()).collect();
    assert_eq!(events, ["user.added", "token.created", "sign_in", "token.created"]);
}

#[tokio::test]
async fn a_failure_inside_http_200_is_a_tool_error() {
    let team = Team::start().await;
    team.shop.on("tools/call", async |seen| seen.reply(r#"{"content":[], "isError" : true }"#));
    for tool in ["shop_get_item", "shop_add_item", "board_add_inbox"] {
        assert_eq!(team.ann.call(tool, "{}").await.result()["isError"], true);
        assert_eq!(team.outcomes(tool).await, ["tool_error"]);
    }
}

#[tokio::test]
async fn secrets_reach_the_upstream_and_not_the_record() {
    let team = Team::start().await;
    let arguments = json!({
        "password": "hunter2",
        "headers": [{ "Authorization": "Basic hunter2", "X-Api-Key": { "value": "hunter2" } }],
        "env": { "AWS_SECRET_ACCESS_KEY": "hunter2", "client_secret": "hunter2" },
        "url": "postgres://app:hunter2@db/shop",
        "note": format!("use ghp_hunter2{} or {}", "a".repeat(30), team.ann.token),
        "max_tokens": 5,
        "author": "Ann",
    });
    assert_eq!(*team.ann.call("shop_add_item", &arguments).await.ok(), arguments);
    assert_eq!(*team.ann.run_approved(&team.approved(&arguments).await).await.ok(), arguments);

    let stored = team.gateway.database.texts("SELECT COALESCE(arguments, '') || detail FROM audit").await.concat();
    for text in [stored, team.gateway.log()] {
        assert!(!text.contains("hunter2") && !text.contains(&team.ann.token), "{text}");
    }
    let kept = &team.gateway.calls("shop_add_item").await[0]["arguments"];
    assert_eq!((&kept["max_tokens"], &kept["author"]), (&json!(5), &json!("Ann")));
}

#[tokio::test]
async fn a_long_value_is_cut_with_its_hash_unless_the_call_was_approved() {
    let team = Team::start().await;
    let (long, fits) = ("世".repeat(4000), "x".repeat(8192));
    let arguments = json!({ "long": long, "fits": fits });
    team.ann.call("shop_add_item", &arguments).await.ok();
    team.ann.run_approved(&team.approved(&arguments).await).await.ok();

    let kept = &team.gateway.calls("shop_add_item").await[0]["arguments"];
    let cut = kept["long"].as_str().unwrap();
    assert!(
        cut.starts_with("世世") && cut.len() < 8400 && cut.contains(&hex::encode(digest(&SHA256, long.as_bytes())))
    );
    assert_eq!(kept["fits"], fits);
    assert_eq!(team.gateway.calls("shop_delete_item").await.pop().unwrap()["arguments"], arguments);
}

#[tokio::test]
async fn the_record_masks_every_kind_of_token_that_an_import_does() {
    let team = Team::start().await;
    let prefixes = ["whsec_", "pypi-", "GOCSPX-", "xapp-", "sk_test_"];
    let texts = prefixes.map(|prefix| format!("use {prefix}{} now", "a1".repeat(16)));
    team.ann.call("shop_add_item", json!({ "texts": texts })).await.ok();
    let kept = &team.gateway.calls("shop_add_item").await[0]["arguments"];
    assert_eq!(kept["texts"], json!(prefixes.map(|_| "use [redacted] now")));
}

#[tokio::test]
async fn a_refused_call_has_the_length_and_hash_of_what_was_sent() {
    let team = Team::start().await;
    let (long, list) = ("世".repeat(7000), json!(vec!["word"; 3000]));
    let forged = format!("a… [cut: 9 bytes, sha256:{}]", "0".repeat(64));
    let arguments = json!({ "long": long, "list": list, "forged": forged });
    assert_eq!(team.gateway.editor(BOB, "viewer").await.call("shop_add_item", &arguments).await.outcome(), "forbidden");

    let kept = &team.gateway.calls("shop_add_item").await[0]["arguments"];
    for (name, sent) in [("long", long), ("list", list.to_string()), ("forged", forged)] {
        let mark = format!("… [cut: {} bytes, sha256:{}]", sent.len(), hex::encode(digest(&SHA256, sent.as_bytes())));
        assert!(kept[name].as_str().unwrap().ends_with(&mark), "{name}: {}", kept[name]);
    }
    assert!(kept.to_string().len() < 4096);
}

#[tokio::test]
async fn no_csv_cell_is_a_formula_and_no_call_is_two_lines() {
    let team = Team::start().await;
    let names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "a,=1", "a\n=1", "a\",=1"];
    for name in names {
        let call = json!({ "name": name, "arguments": { "a": "=1" } });
        Answer::to(team.ann.in_era(Era::Legacy).prepare("tools/call", &format!("{call:#}"))).await;
    }
    let csv = team.gateway.run(&["audit", "export", "--format", "csv"]).await;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let tool = reader.headers().unwrap().iter().position(|name| name == "tool").unwrap();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), team.gateway.audit().await.len());
    assert!(rows.iter().flatten().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])), "{csv}");
    let tools = rows.iter().map(|row| row[tool].trim_start_matches('\'')).filter(|name| !name.is_empty());
    assert_eq!(tools.collect::<Vec<_>>(), names);
}

#[tokio::test]
async fn verify_finds_an_edit_to_any_column_a_removal_and_a_reordering() {
    let (Team { gateway, .. }, checkpoint) = recorded().await;
    let last: i64 = checkpoint.split(':').next().unwrap().parse().unwrap();
    let approved = last - 2;
    let texts = ["kind", "name", "email", "client", "class", "arguments", "outcome", "approved_by", "detail", "hash"];
    let numbers = ["time", "duration_ms", "intent", "key_version"];
    let changes = (texts.map(|column| format!("{column} = {column} || ' '")).into_iter())
        .chain(numbers.map(|column| format!("{column} = {column} + 1")))
        .chain(["approved_by = NULL".into(), "email = email || client, client = ''".into()]);
    let mut attempts: Vec<_> =
        changes.map(|change| format!("UPDATE audit SET {change} WHERE seq = {approved}")).collect();
    let renumber = |from: i64, to: i64| format!("UPDATE audit SET seq = {to} WHERE seq = {from};");
    attempts.extend([
        "DELETE FROM audit WHERE seq = 1".into(),
        format!("DELETE FROM audit WHERE seq = {approved}"),
        format!("DELETE FROM audit WHERE seq = {}; {}", last - 1, renumber(last, last - 1)),
        [renumber(last, 0), renumber(last - 1, last), renumber(0, last - 1)].concat(),
        renumber(last, -1),
    ]);

    gateway.database.run("CREATE TABLE original AS SELECT * FROM audit").await;
    for attempt in attempts {
        gateway.database.run(&attempt).await;
        let ran = verify(&gateway, None).await;
        assert!(!ran.success && ran.stderr.contains("audit record"), "{attempt}: {}", ran.stderr);
        gateway.database.run("DELETE FROM audit; INSERT INTO audit SELECT * FROM original").await;
    }
    assert!(verify(&gateway, Some(&checkpoint)).await.success);
}

#[tokio::test]
async fn a_checkpoint_finds_a_cut_tail_even_after_it_has_grown_again() {
    let (Team { gateway, .. }, checkpoint) = recorded().await;
    assert!(gateway.log().contains(&checkpoint), "the server leaves one in its log");
    gateway.run(&["token", "create", ANN]).await;
    assert!(verify(&gateway, Some(&checkpoint)).await.success);

    gateway.database.run("DELETE FROM audit WHERE seq >= (SELECT MAX(seq) - 1 FROM audit)").await;
    for _ in 0..3 {
        let ran = verify(&gateway, Some(&checkpoint)).await;
        assert!(!ran.success && ran.stderr.contains("cut"), "{}", ran.stderr);
        gateway.run(&["token", "create", ANN]).await;
    }
}

#[tokio::test]
async fn commands_and_the_server_write_one_chain_at_once() {
    let team = Team::with("", "[roles.editor]\nread = 'allow'\nwrite = 'allow'\nquota = ['100000/min']").await;
    let commands = join_all((0..4).map(async |_| {
        for _ in 0..4 {
            team.gateway.run(&["token", "create", ANN]).await;
            team.gateway.run(&["audit", "verify"]).await;
        }
    }));
    let calls = join_all(["shop_get_item", "shop_add_item"].repeat(3).into_iter().map(async |tool| {
        for _ in 0..80 {
            assert_eq!(team.ann.call(tool, "{}").await.outcome(), "ok", "{}", team.gateway.log());
        }
    }));
    tokio::join!(commands, calls);

    team.gateway.run(&["audit", "verify"]).await;
    let audit = team.gateway.audit().await;
    assert_eq!(audit.iter().filter(|line| line["event"] == "token.created").count(), 17);
    assert_eq!(audit.iter().filter(|line| line["tool"].is_string()).count(), 480);
}

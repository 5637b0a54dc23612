use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_record_reads_as_it_does_in_the_export() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    let asked = team.approved(json!({ "id": 7 })).await;
    team.ann.run_approved(&asked).await.ok();

    let mut exported = team.gateway.audit().await;
    exported.reverse();
    assert_eq!(api.get("/audit").await, json!({ "records": exported, "next_cursor": null, "searched_back_to": null }));
    assert_eq!(api.get("/audit?approved_by=ANN@example.com").await["records"], json!([exported[0]]));
    let seq = exported[0]["seq"].as_i64().unwrap();
    assert_eq!(api.get(&format!("/audit/{seq}")).await, exported[0]);
    assert_eq!(api.get(&format!("/audit/{}", seq - 1)).await, exported[0], "an intent leads to its outcome");
}

#[tokio::test]
async fn text_is_found_as_typed_however_json_spells_it() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    for note in [r#""100% Sure""#, r#""1000 sure""#, r#""café \"noir\"""#, r#""caf\u00e9 \"noir\"""#] {
        team.ann.call("shop_get_item", format!(r#"{{"note":{note}}}"#)).await.ok();
    }
    for (text, count) in [("100%25 sure", 1), ("100_ sure", 0), ("café \"noir\"", 2), ("' OR 1=1", 0), ("%00", 0)] {
        assert_eq!(api.get(&format!("/audit?q={text}")).await["records"].as_array().unwrap().len(), count, "{text}");
    }
}

#[tokio::test]
async fn a_bad_filter_is_refused_by_name() {
    let gateway = Gateway::start("").await;
    let api = gateway.admin_api().await;
    for (path, status, words) in [
        ("/audit?usr=ann@example.com", 400, "unknown field `usr`"),
        ("/audit?class=delete", 400, "`class` must be one of read, write, destructive"),
        ("/audit?from=yesterday", 400, "`from` must be a time"),
        ("/audit?from=2026-02-01&to=2026-01-01", 400, "`from` must be earlier"),
        ("/audit?limit=201", 400, "`limit` must be a number from 1 to 200"),
        ("/audit?cursor=-9223372036854775808", 400, "`cursor`"),
        ("/audit/99999999999999999999", 404, "no audit record"),
        ("/overview?period=1y", 400, "`24h`, `7d`, `30d`"),
    ] {
        let (found, reply) = api.send("GET", path, Value::Null).await;
        assert!(found == status && reply["error"]["message"].as_str().unwrap().contains(words), "{path}: {reply}");
    }
}

#[tokio::test]
async fn a_running_write_is_one_call_before_and_after_it_ends() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    let release = team.shop.hold("add_item");
    let shows = async |outcome: &str| {
        let (records, overview) = (api.get("/audit?kind=call").await["records"].take(), api.get("/overview").await);
        assert_eq!((records.as_array().unwrap().len(), &records[0]["outcome"]), (1, &json!(outcome)));
        assert_eq!(overview["outcomes"], json!({ outcome: 1 }));
        assert_eq!(overview["users"], json!([{ "name": ANN, "calls": 1, "refused": 0 }]));
    };
    tokio::join!(team.ann.call("shop_add_item", "{}"), async {
        team.shop.receives("add_item", 1).await;
        shows("outcome_unknown").await;
        release.cancel();
    });
    shows("ok").await;
}

#[tokio::test]
async fn large_records_come_a_few_to_a_page_and_none_is_skipped() {
    let team = Team::start().await;
    let api = team.gateway.admin_api().await;
    let almost = "a".repeat(299);
    for id in 0..3 {
        let asked = team.approved(json!({ "id": id, "note": "a".repeat(1_500_000) + "É" })).await;
        team.ann.run_approved(&asked).await.ok();
    }
    for (text, expected) in
        [(String::new(), vec![2, 1, 0]), (format!("{almost}é"), vec![2, 1, 0]), (format!("{almost}b"), vec![])]
    {
        let (mut ids, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = api.get(&format!("/audit?tool=shop_delete_item&outcome=ok&q={text}&cursor={from}")).await;
            let records = page["records"].as_array().unwrap();
            assert!(records.len() <= 2);
            ids.extend(records.iter().map(|record| record["arguments"]["id"].as_i64().unwrap()));
            cursor = page["next_cursor"].as_str().map(String::from);
        }
        assert_eq!(ids, expected);
    }
    assert_eq!(team.gateway.calls("shop_delete_item").await.iter().filter(|line| line["outcome"] == "ok").count(), 3);
    team.gateway.run(&["audit", "verify"]).await;
}

//! What is forwarded arrives as it was sent: unknown fields, key order, every digit.

use axum::response::IntoResponse;

use crate::harness::*;

const ARGUMENTS: &str =
    r#"{"z":9007199254740995,"a":{"y":123456789012345678901234567890,"b":[1.10,-0.0,1E+2]},"m":"\u00e9\/世"}"#;

#[tokio::test]
async fn calls_and_results_cross_every_pair_of_eras_untouched() {
    let members = format!(
        r#""z":1,"structuredContent":{ARGUMENTS},"content":[{{"type":"hologram","z":1.0,"a":2}}],"_meta":{{"x/y":0.10}}"#
    );
    for upstream_era in ERAS {
        let team = Team::before(Upstream::start(upstream_era).await, "", "").await;
        let result = format!("{{{members}}}");
        team.shop.on("add_item", move |seen| std::future::ready(seen.reply(&result)));
        for era in ERAS {
            let sent = format!(r#""arguments":{ARGUMENTS},"unknown":{{"b":1.0,"a":2}}"#);
            let params = format!(r#"{{"name":"shop_add_item",{sent},"_meta":{{"x/trace":1.50}}}}"#);
            let answer = Answer::to(team.ann.in_era(era).prepare("tools/call", &params)).await;
            assert!(answer.text.contains(&members), "{}", answer.text);
            let arrived = team.shop.seen("add_item").pop().unwrap().text;
            assert!(arrived.contains(&sent) && arrived.contains(r#""x/trace":1.50"#), "{arrived}");
        }
    }
}

#[tokio::test]
async fn every_digit_is_on_the_approval_page_upstream_and_in_the_audit() {
    let team = Team::start().await;
    let asked = team.ask(ARGUMENTS).await;
    let page = team.gateway.browser(ANN).await.decide(&asked.url, "approve").await;
    for number in ["9007199254740995", "123456789012345678901234567890", "1.10", "-0.0"] {
        assert!(page.html.contains(number), "{number}: {}", page.html);
    }
    team.ann.run_approved(&asked).await.ok();
    assert!(team.shop.seen("delete_item")[0].text.contains(ARGUMENTS));
    assert_eq!(team.gateway.run(&["audit", "export"]).await.matches(ARGUMENTS).count(), 2);
}

#[tokio::test]
async fn an_upstreams_error_and_the_callers_id_arrive_whole() {
    const ERROR: &str = r#"{"message":"no","code":-32050,"data":{"z":9007199254740995,"a":1.0},"hint":true}"#;
    let team = Team::start().await;
    team.shop.on("get_item", async |seen| {
        let body = format!(r#"{{"jsonrpc":"2.0","id":{},"error":{ERROR}}}"#, seen.json["id"]);
        ([("content-type", "application/json")], body).into_response()
    });
    let call = r#"{"jsonrpc":"2.0","id":9007199254740995,"method":"tools/call","params":{"name":"shop_get_item"}}"#;
    let answer = Answer::to(team.ann.post(call)).await;
    assert!(answer.text.contains(ERROR) && answer.text.contains(r#""id":9007199254740995"#), "{}", answer.text);
}

#[tokio::test]
async fn a_definition_is_listed_with_its_unknown_fields_order_and_digits() {
    const MEMBERS: &str = r#""z":1.0,"inputSchema":{"type":"object","properties":{"z":{"maximum":123456789012345678901234567890},"a":{"x-y":1}}}"#;
    let shop = Upstream::start(Era::Legacy).await;
    shop.on("tools/list", async |seen| seen.reply(format!(r#"{{"tools":[{{"name":"get_item",{MEMBERS}}}]}}"#)));
    let team = Team::before(shop, "", "").await;
    let list = Answer::to(team.ann.prepare("tools/list", "{}")).await;
    assert!(list.text.contains(MEMBERS), "{}", list.text);
}

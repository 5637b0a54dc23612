use super::audit::link;
use super::*;

#[tokio::test]
async fn the_overview_draws_the_calls_and_leads_to_their_records() {
    let team = Team::start().await;
    team.gateway.add_user(ROOT, "admin").await;
    let mut admin = team.gateway.browser(ROOT).await;
    assert!(admin.get("/admin").await.html.contains("No calls in this period"));

    let bob = team.gateway.editor(BOB, "viewer").await;
    team.ann.call("shop_get_item", "{}").await.ok();
    team.ann.call("shop_add_item", "{}").await.ok();
    assert_eq!(bob.call("shop_add_item", "{}").await.outcome(), "forbidden");
    for period in ["24h", "7d", "30d"] {
        let html = admin.get(&format!("/admin?period={period}")).await.html;
        for chart in ["Calls", "Refusals", "Latency"] {
            assert!(html.contains(&format!(r#"aria-label="{chart} over time. Highest at"#)), "{html}");
        }
        assert!(html.contains("33.3% of calls"), "{html}");
        for (text, rows) in [(ANN, 2), (BOB, 1), ("shop_add_item", 2), ("forbidden", 1)] {
            let records = admin.get(&link(&html, text)).await.html;
            assert_eq!(records.matches(r#"<tr class="entry">"#).count(), rows, "{text}: {records}");
        }
    }
    assert_eq!(admin.get("/admin?period=1y").await.status, 400);
}

#[tokio::test]
async fn the_overview_tells_an_upstream_that_is_down_from_one_that_is_up() {
    let broken = Upstream::start(Era::Modern).await;
    let team = Team::with(&format!("upstreams.broken.url = '{}/nowhere'", broken.url), "").await;
    team.gateway.add_user(ROOT, "admin").await;
    let mut admin = team.gateway.browser(ROOT).await;
    eventually("both states are shown", async || {
        let html = admin.get("/admin").await.html;
        let shows = |name: &str, state: &str| html.split("<tr>").any(|row| row.contains(name) && row.contains(state));
        shows(">shop<", ">up<") && shows(">broken<", ">down<")
    })
    .await;
}

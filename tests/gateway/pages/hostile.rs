//! Hostile text stays text on every page that a link leads to.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::json;

use crate::harness::*;

/// Would open an element in text, and leave an attribute in either kind of quotes.
fn hostile(place: &str) -> String {
    format!("\"'><{place}/onload=x>")
}

#[tokio::test]
async fn hostile_text_shows_as_text_wherever_an_admin_or_its_author_can_click() {
    let shop = Upstream::start(Era::Modern).await;
    let mut delete = tool("delete_item", "destructive");
    delete["description"] = hostile("description").into();
    shop.set_tools(json!([delete, tool(&hostile("toolname"), "read")]));
    let policy =
        format!("[roles.editor]\ndestructive = \"review\"\n[groups.{:?}]\nroles = [\"viewer\"]", hostile("group"));
    let team = Team::before(shop, "", &policy).await;
    let (gateway, email) = (&team.gateway, format!("{}@example.com", hostile("email")));
    gateway.add_user(ROOT, "admin").await;
    gateway.add_user(&email, "editor").await;
    gateway.run(&["user", "groups", &email, &hostile("group")]).await;
    let editor = gateway.editor_with(&gateway.run(&["token", "create", &email, "--name", &hostile("client")]).await);
    let arguments = |n: u32| json!({ hostile("key"): hostile("value"), "n": n });
    editor.call("shop_delete_item", arguments(1)).await.asked();
    let decided = editor.call("shop_delete_item", arguments(2)).await.asked();
    let mut admin = gateway.browser(ROOT).await;
    let (planner, name) = (gateway.editor(BOB, "admin").await, "\"'><board onload=x>");
    let tags = json!([{ "name": hostile("property"), "type": "multi_select" }]);
    planner
        .call("board_create_board", json!({ "name": name, "columns": [hostile("column")], "properties": tags }))
        .await
        .ok();
    let values = json!({ hostile("property"): [hostile("option")] });
    let card = json!({ "board": name, "title": hostile("title"), "body": hostile("body"), "properties": values });
    planner.call("board_create_task", card).await.ok();
    let page = admin.get(&decided.url).await;
    admin.submit(&page, &decided.url, &[("decision", "approve"), ("reason", &hostile("reason"))]).await;
    editor.run_approved(&decided).await.ok();

    let (link, escaped) =
        (Regex::new(r#"<a [^>]*href="([/?][^"]*)""#).unwrap(), Regex::new(r"&#60;(\w+)/onload").unwrap());
    let mut shown = BTreeSet::new();
    for mut browser in [admin, gateway.browser(&email).await] {
        let (mut queue, mut visited) = (vec![gateway.url.parse::<url::Url>().unwrap()], BTreeSet::new());
        while let Some(url) = queue.pop() {
            // Filters combine without end, so each set of them is opened once.
            let filters =
                Vec::from_iter(url.query_pairs().map(|(name, value)| format!("{name}{}", value.contains('<'))));
            if filters.len() > 2 || !visited.insert((url.path().to_owned(), filters)) {
                continue;
            }
            let page = browser.get(url.as_str()).await;
            assert_eq!(page.status, 200, "{url}");
            if page.headers["content-type"].to_str().unwrap().starts_with("text/html") {
                assert!(!page.html.contains("onload=x>") && !page.html.contains("\"'"), "{url}: {}", page.html);
                shown.extend(escaped.captures_iter(&page.html).map(|found| found[1].to_owned()));
                let targets =
                    link.captures_iter(&page.html).map(|found| found[1].replace("&amp;", "&").replace("&#38;", "&"));
                queue.extend(targets.map(|target| url.join(&target).unwrap()));
            }
        }
    }
    for place in
        ["description", "email", "group", "client", "key", "value", "reason", "column", "title", "body", "option"]
    {
        assert!(shown.contains(place), "no page showed the hostile {place}: {shown:?}");
    }
}

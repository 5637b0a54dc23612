use serde_json::json;

use super::*;
use crate::oauth::app::App;

async fn admin_of(gateway: &Gateway) -> Browser {
    gateway.add_user(ROOT, "admin").await;
    gateway.browser(ROOT).await
}

fn rows(page: &Page) -> Vec<&str> {
    assert_eq!(page.status, 200, "{}", page.html);
    page.html.split(r#"<tr class="entry">"#).skip(1).map(|row| row.split("</tr>").next().unwrap()).collect()
}

/// The address of the first link whose text starts with `text`.
pub fn link(html: &str, text: &str) -> String {
    let link = regex::Regex::new(&format!(r#"href="([^"]*)"[^>]*>(<\w+>)*{}"#, regex::escape(text))).unwrap();
    link.captures(html).unwrap_or_else(|| panic!("no link {text}: {html}"))[1].replace("&#38;", "&")
}

#[tokio::test]
async fn a_delete_is_listed_with_who_called_and_who_approved() {
    let team = Team::start().await;
    team.ann.call("shop_get_item", json!({ "id": "lamp" })).await.ok();
    for id in ["lamp", "desk"] {
        team.ann.run_approved(&team.approved(json!({ "id": id })).await).await.ok();
    }
    let mut admin = admin_of(&team.gateway).await;
    let deletes = link(&admin.get("/admin/audit?notice=ignored").await.html, "Deletes");
    let found = admin.get(&format!("{deletes}&q=lamp")).await;
    let [ran, asked] = rows(&found)[..] else { panic!("{}", found.html) };
    assert!(ran.contains("id: lamp") && asked.contains("confirmation_required"), "{}", found.html);
    assert!(ran.contains("?user=ann%40example.com") && ran.contains("?approved_by=ann%40example.com"), "{ran}");

    let record = admin.get(&link(ran, "shop_delete_item")).await;
    assert!(record.html.contains("Approved by") && record.html.contains("<code>lamp</code>"), "{}", record.html);
    let approval = admin.get(&link(&record.html, "Its approval")).await;
    let [approved, requested] = rows(&approval)[..] else { panic!("{}", approval.html) };
    assert!(approved.contains("approval.approved") && requested.contains("approval.requested"));
}

#[tokio::test]
async fn an_admins_change_shows_what_differs() {
    let Team { gateway, .. } = Team::start().await;
    gateway.admin_api().await.ok("PATCH", &format!("/people/{ANN}"), json!({ "roles": ["viewer"] })).await;
    let mut admin = gateway.browser(ROOT).await;
    let list = admin.get(&format!("/admin/audit?user={ROOT}&tool=user.roles")).await;
    assert!(rows(&list)[0].contains(ANN), "{}", list.html);
    let html = admin.get(&link(rows(&list)[0], "user.roles")).await.html;
    assert!(html.contains("Before</span><code>editor<") && html.contains("After</span><code>viewer<"), "{html}");
    assert!(!html.contains("groups"), "{html}");
}

#[tokio::test]
async fn paging_and_export_keep_the_filter_and_a_bad_one_comes_back_as_typed() {
    let team = Team::start().await;
    for id in 1..=3 {
        team.ann.call("shop_get_item", json!({ "id": id })).await.ok();
        team.ann.call("shop_add_item", "{}").await.ok();
    }
    let mut admin = admin_of(&team.gateway).await;
    let first = admin.get("/admin/audit?tool=shop_get_item&limit=2").await;
    let second = admin.get(&link(&first.html, "Older")).await;
    let shown = [rows(&first), rows(&second)].concat();
    assert!(shown.len() == 3 && shown.iter().zip(["id: 3", "id: 2", "id: 1"]).all(|(row, id)| row.contains(id)));
    assert!(!second.html.contains(">Older<"));
    let csv = admin.get(&link(&second.html, "CSV")).await.html;
    assert_eq!((csv.lines().count(), csv.matches("shop_get_item").count()), (4, 3), "{csv}");

    let refused = admin.get("/admin/audit?tool=shop_get_item&class=read&from=2026-02-01&to=2026-01-01").await;
    assert!(refused.status == 400 && refused.html.contains("must be earlier"), "{}", refused.html);
    assert!(refused.html.contains(r#"name="tool" value="shop_get_item""#));
    assert!(refused.html.contains(r#"<option value="read" selected>"#));
    for address in ["/admin/audit?usr=ann", "/admin/audit/export.csv?class=delete"] {
        assert_eq!(admin.get(address).await.status, 400, "{address}");
    }
}

#[tokio::test]
async fn a_person_sees_their_own_calls_and_nobody_elses() {
    let team = Team::start().await;
    team.ann.call("shop_get_item", json!({ "id": "hers" })).await.ok();
    let bob = team.gateway.editor(BOB, "admin").await;
    bob.call("shop_get_item", json!({ "id": "his-own" })).await.ok();
    bob.call("shop_add_item", json!({ "id": "his-own" })).await.ok();

    let mut ann = team.gateway.browser(ANN).await;
    for query in ["", &format!("user={BOB}"), "kind=event", "tool=shop_get_item", "q=id"] {
        let page = ann.get(&format!("/calls?{query}")).await;
        assert!(matches!(rows(&page)[..], [row] if row.contains("hers")), "{query}: {}", page.html);
        assert!(!page.html.contains("bob") && !page.html.contains("shop_add_item"), "{query}: {}", page.html);
    }
    let lines = team.gateway.audit().await;
    let hers = lines.iter().find(|line| line["arguments"]["id"] == "hers").unwrap()["seq"].as_i64().unwrap();
    for seq in 0..=lines.last().unwrap()["seq"].as_i64().unwrap() {
        assert_eq!(ann.get(&format!("/calls/{seq}")).await.status, if seq == hers { 200 } else { 404 }, "{seq}");
    }
    for address in ["/admin", "/admin/audit", "/admin/audit/1", "/admin/audit/export.csv", "/admin/audit/export.jsonl"]
    {
        assert_eq!(ann.get(address).await.status, 403, "{address}");
    }
    let admins_own = team.gateway.browser(BOB).await.get("/calls").await;
    assert!(rows(&admins_own).len() == 2 && !admins_own.html.contains("hers"), "{}", admins_own.html);
}

#[tokio::test]
async fn hostile_text_stays_text_on_every_page_and_in_csv() {
    const HOSTILE: &str = "=\"'><img/src=x>\u{202e}";
    let Team { gateway, .. } = Team::start().await;
    let email = format!("{HOSTILE}@example.com");
    // No new account can have this address, but a stored one may.
    gateway.add_user("plain@example.com", "editor").await;
    let rename = format!("UPDATE users SET email = '{}' WHERE email = 'plain@example.com'", email.replace('\'', "''"));
    gateway.database.run(&rename).await;
    let mut own = gateway.browser(&email).await;
    let editor = gateway.editor_with(&App::named(&gateway, HOSTILE).await.connect(&mut own, &[]).await.access);
    let (name, arguments) = (format!("{HOSTILE}\u{1b}[2J"), json!({ HOSTILE: format!("{HOSTILE}\u{e0041}\u{9b}") }));
    editor.in_era(Era::Legacy).request("tools/call", json!({ "name": name, "arguments": arguments })).await;
    let asked = editor.call("shop_delete_item", &arguments).await.asked();
    own.decide(&asked.url, "approve").await;
    editor.run_approved(&asked).await.ok();

    let mut admin = admin_of(&gateway).await;
    let mut pages = vec![admin.get("/admin").await, admin.get("/admin/audit").await, own.get("/calls").await];
    for line in gateway.audit().await.iter().filter(|line| line.to_string().contains("<img")) {
        pages.push(admin.get(&format!("/admin/audit/{}", line["seq"])).await);
        if line.get("tool").is_some() {
            pages.push(own.get(&format!("/calls/{}", line["seq"])).await);
        }
    }
    let unseen = ['\u{202e}', '\u{1b}', '\u{e0041}', '\u{9b}'];
    for page in pages {
        let main = page.html.split_once("<main").unwrap().1;
        assert!(main.contains("&#60;img/src=x&#62;<mark>U+202E</mark>"), "{}: {main}", page.url);
        assert!(!page.html.contains("<img/") && !main.contains(unseen), "{}: {main}", page.url);
    }
    let typed = admin.send(http().get(format!("{}/admin/audit", gateway.url)).query(&[("user", &email)])).await;
    assert!(!rows(&typed).is_empty() && !typed.html.contains("<img/"), "{}", typed.html);

    let csv = admin.get("/admin/audit/export.csv?kind=call").await.html;
    assert!(!csv.contains(unseen), "{csv}");
    let lines: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(lines.iter().flatten().all(|cell| !cell.starts_with('=')), "{csv}");
    let made_up = lines.last().unwrap();
    assert_eq!(&made_up[4], r#"'="'><img/src=x>\u202e\u001b[2J"#);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&made_up[7]).unwrap(), arguments);
}

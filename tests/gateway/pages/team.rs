//! The pages for people and roles.

use crate::harness::*;

async fn as_admin() -> (Team, Browser) {
    let team = Team::start().await;
    team.gateway.add_user(ROOT, "admin").await;
    let admin = team.gateway.browser(ROOT).await;
    (team, admin)
}

async fn page_of(admin: &mut Browser, email: &str) -> Page {
    let list = admin.get(&format!("/admin/people?q={email}")).await;
    admin.get(list.html.split('"').find(|part| part.starts_with("/admin/people/")).unwrap()).await
}

const CLASSES: [(&str, &str); 5] = [
    ("read", "allow"),
    ("write", "deny"),
    ("destructive", "review"),
    ("reviewers", "admin"),
    ("quota", "5/min, 9/day"),
];

#[tokio::test]
async fn an_admin_changes_a_persons_roles_revokes_their_token_and_disables_them() {
    let (team, mut admin) = as_admin().await;
    team.ann.call("shop_add_item", "{}").await.ok();
    let page = page_of(&mut admin, ANN).await;
    let path = page.url.path();
    assert!(page.html.contains("180/min"));

    admin.submit(&page, path, &[("roles", "viewer")]).await;
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "forbidden");
    admin.submit(&page, &format!("{path}/disable"), &[]).await;
    assert_eq!(team.ann.call("shop_get_item", "{}").await.status, 401);
    admin.submit(&page, &format!("{path}/enable"), &[]).await;
    team.ann.call("shop_get_item", "{}").await.ok();
    admin.submit(&page, super::revoke_action(&page), &[]).await;
    assert_eq!(team.ann.call("shop_get_item", "{}").await.status, 401);

    let own = page_of(&mut admin, ROOT).await;
    let refused = admin.submit(&own, own.url.path(), &[("roles", "viewer")]).await;
    assert!(refused.status == 400 && refused.html.contains("no admin"), "{}", refused.html);
}

#[tokio::test]
async fn a_role_with_a_mistake_comes_back_as_typed_and_a_sound_one_is_saved() {
    let (team, mut admin) = as_admin().await;
    let rule = |when| [("tools", "shop_add_*"), ("when", when), ("decision", "allow"), ("rule_quota", "")];
    let blank = [("tools", ""), ("when", ""), ("decision", "deny"), ("rule_quota", "")];
    let form = |when| {
        [&CLASSES[..], &blank, &rule(when), &[("name", "ops"), ("upstreams", "shop"), ("action", "save")]].concat()
    };
    let page = admin.get("/admin/roles/edit").await;

    let refused = admin.submit(&page, "/admin/roles/edit", &form("repo == 1")).await;
    assert_eq!(refused.status, 400);
    assert!(
        ["args.repo", ">repo == 1<", "5/min, 9/day"].iter().all(|text| refused.html.contains(text)),
        "{}",
        refused.html
    );
    assert!(admin.submit(&page, "/admin/roles/edit", &form("args.n == 1")).await.html.contains("Added role ops"));
    assert!(admin.submit(&page, "/admin/roles/edit", &form("true")).await.html.contains("a role ops already"));

    let stored =
        team.gateway.api_with(&team.gateway.run(&["token", "create", ROOT, "--admin"]).await).get("/policy").await;
    let expected = serde_json::json!({
        "read": "allow", "write": "deny", "destructive": "review", "upstreams": ["shop"], "quota": ["5/min", "9/day"],
        "rules": [{ "tools": "shop_add_*", "when": "args.n == 1", "decision": "allow" }],
    });
    assert_eq!(stored["policy"]["roles"]["ops"], expected);
}

#[tokio::test]
async fn an_edit_of_a_role_that_has_changed_meanwhile_is_refused() {
    let (team, mut admin) = as_admin().await;
    let page = admin.get("/admin/roles/edit?name=editor").await;
    team.gateway.apply_policy("[roles.editor]\nread = \"confirm\"").await;
    let refused = admin.submit(&page, "/admin/roles/edit", &[&CLASSES[..], &[("action", "save")]].concat()).await;
    assert!(refused.status == 400 && refused.html.contains("has changed this role"), "{}", refused.html);
}

#[tokio::test]
async fn a_group_makes_a_team_read_only_and_the_page_says_what_a_member_can_do() {
    let (team, mut admin) = as_admin().await;
    let roles = admin.get("/admin/roles").await;
    admin.submit(&roles, "/admin/roles/groups", &[("name", "Sales"), ("roles", "viewer")]).await;
    let again = admin.submit(&roles, "/admin/roles/groups", &[("name", "Sales"), ("roles", "admin")]).await;
    assert!(again.status == 400 && again.html.contains("exists already"));
    let page = page_of(&mut admin, ANN).await;
    admin.submit(&page, page.url.path(), &[("groups", "Sales")]).await;
    team.ann.call("shop_get_item", "{}").await.ok();
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "forbidden");

    let access = admin.get(&format!("/admin/roles/access?user={ANN}&tool=shop_add_item")).await;
    assert!(
        access.html.contains(r#"<dd><span class="tag deny">"#) && access.html.contains("The role viewer, for write")
    );
    assert_eq!(admin.get("/admin/roles/access?user=nobody@example.com").await.status, 400);
}

#[tokio::test]
async fn a_person_manages_their_own_tokens_and_password() {
    let team = Team::start().await;
    let (mut ann, mut elsewhere) = (team.gateway.browser(ANN).await, team.gateway.browser(ANN).await);
    let page = ann.get("/account").await;
    let shown = ann.submit(&page, "/account/tokens", &[("name", "nightly"), ("scope", "read")]).await;
    let script = team.gateway.editor_with(shown.html.split(['<', '>']).find(|part| part.starts_with("pst_")).unwrap());
    script.call("shop_get_item", "{}").await.ok();
    assert_eq!(script.call("shop_add_item", "{}").await.status, 403);
    assert!(!ann.get("/account").await.html.contains(&script.token));

    team.gateway.add_user(BOB, "viewer").await;
    let mut bob = team.gateway.browser(BOB).await;
    let bobs = bob.get("/account").await;
    assert_eq!(bob.submit(&bobs, super::revoke_action(&page), &[]).await.status, 404);
    ann.submit(&page, super::revoke_action(&page), &[]).await;
    assert_eq!(team.ann.call("shop_get_item", "{}").await.status, 401);

    let change = |current| [("current", current), ("password", "another long password")];
    assert_eq!(ann.submit(&page, "/account/password", &change("a guess")).await.status, 400);
    assert!(ann.submit(&page, "/account/password", &change(PASSWORD)).await.html.contains("password is changed"));
    assert!(!super::is_signed_in(&mut elsewhere).await);
    assert!(super::try_sign_in(&team.gateway, ANN, "another long password").await.is_home());
    assert_eq!(super::try_sign_in(&team.gateway, ANN, PASSWORD).await.url.path(), "/sign-in");
}

#[tokio::test]
async fn a_role_that_is_held_through_a_group_is_found_and_each_removal_says_whom_it_affects() {
    let (team, mut admin) = as_admin().await;
    team.gateway.apply_policy("roles.ops.read = 'allow'\ngroups.leads.roles = ['admin', 'ops']").await;
    team.gateway.run(&["user", "groups", ANN, "leads"]).await;
    eventually("she is found", async || admin.get("/admin/people?q=admin").await.html.contains(ANN)).await;
    assert!(admin.get("/admin/people").await.html.contains("admin, ops, through a group"));

    for (page, step) in [
        (page_of(&mut admin, ANN).await, "Reset this account"),
        (page_of(&mut admin, ANN).await, "Remove this account"),
        (admin.get("/admin/roles/edit?name=ops").await, "Delete this role"),
        (admin.get("/admin/roles").await, "Remove this group"),
    ] {
        let before_button =
            page.html.split_once(&format!("<summary>{step}")).unwrap().1.split_once("<button").unwrap().0;
        assert!(before_button.contains(ANN), "{step}: {before_button}");
    }
}

#[tokio::test]
async fn a_reset_link_says_that_it_is_one() {
    let team = Team::start().await;
    let link = team.gateway.run(&["user", "reset", ANN]).await;
    let page = Browser::new(&team.gateway.url).get(&link).await.html;
    assert!(page.contains("has reset your account") && !page.contains("invited"), "{page}");
}

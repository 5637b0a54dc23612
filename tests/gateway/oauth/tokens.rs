//! Access and refresh tokens: where they work, and how they end.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use futures_util::future::join_all;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use super::app::*;
use crate::harness::*;

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

async fn age_rotations(gateway: &Gateway, by: i64) {
    gateway.database.run(&format!("UPDATE grant_rotations SET replaced_at = replaced_at - {by}")).await;
}

async fn age_grants(gateway: &Gateway, by: i64) {
    let columns = ["created_at", "refreshed_at", "expires_at"].map(|column| format!("{column} = {column} - {by}"));
    gateway.database.run(&format!("UPDATE grants SET {}", columns.join(", "))).await;
}

#[tokio::test]
async fn a_replaced_refresh_token_gets_the_current_one_for_five_minutes_and_then_revokes() {
    let (gateway, mut browser, app) = scene("").await;
    let first = app.connect(&mut browser, &[]).await;
    let second = Tokens::of(&app.refresh(&first.refresh, &[]).await);
    let third = Tokens::of(&app.refresh(&second.refresh, &[]).await);
    assert!(first.refresh != second.refresh && second.refresh != third.refresh);

    age_rotations(&gateway, 2 * MINUTE).await;
    for old in [&first, &second] {
        let late = Tokens::of(&app.refresh(&old.refresh, &[]).await);
        assert_eq!((&late.refresh, status_of(&gateway, &late.access).await), (&third.refresh, 200));
    }

    age_rotations(&gateway, 3 * MINUTE).await;
    assert_eq!(error(&app.refresh(&first.refresh, &[]).await), (400, "invalid_grant"));
    assert_eq!(error(&app.refresh(&third.refresh, &[]).await), (400, "invalid_grant"));
    assert_eq!(status_of(&gateway, &third.access).await, 401);
    let revoked = events(&gateway, "grant.revoked").await;
    assert_eq!((revoked.len(), &revoked[0]["user"]), (1, &json!(ADA)));
    assert_eq!(revoked[0]["detail"]["reason"], "refresh token reuse");
}

#[tokio::test]
async fn five_windows_that_refresh_at_once_all_get_working_tokens() {
    let (gateway, mut browser, app) = scene("").await;
    let mut current = app.connect(&mut browser, &[]).await.refresh;
    for _ in 0..3 {
        let answers = join_all((0..5).map(|_| app.refresh(&current, &[]))).await;
        let next = Tokens::of(&answers[0]).refresh;
        for tokens in answers.iter().map(Tokens::of) {
            assert_eq!((&tokens.refresh, status_of(&gateway, &tokens.access).await), (&next, 200));
        }
        assert_ne!(next, current);
        current = next;
    }
}

#[tokio::test]
async fn a_refresh_token_serves_only_its_client_and_only_to_refresh() {
    let (gateway, mut browser, app) = scene("").await;
    let (tokens, other) = (app.connect(&mut browser, &[]).await, App::named(&gateway, "Other").await);
    assert_eq!(error(&other.refresh(&tokens.refresh, &[]).await), (400, "invalid_grant"));
    assert_eq!(other.revoke(&tokens.refresh).await.status, 400);
    for wrong in [&tokens.access, &tokens.refresh.replacen(".0", ".1", 1), &format!("{}A", tokens.refresh)] {
        assert_eq!(error(&app.refresh(wrong, &[]).await), (400, "invalid_grant"));
    }
    assert_eq!(status_of(&gateway, &tokens.refresh).await, 401);
    Tokens::of(&app.refresh(&tokens.refresh, &[]).await);
}

#[tokio::test]
async fn a_refresh_can_narrow_one_access_token_without_narrowing_the_grant() {
    let (gateway, mut browser, app) = scene("").await;
    let narrow = Tokens::of(&app.refresh(&app.connect(&mut browser, &[]).await.refresh, &[("scope", "read")]).await);
    assert_eq!(gateway.editor_with(&narrow.access).call("board_add_inbox", json!({ "task": "One" })).await.status, 403);
    assert_eq!(Tokens::of(&app.refresh(&narrow.refresh, &[]).await).scope, "read write destructive");
}

#[tokio::test]
async fn a_grant_ends_after_thirty_idle_days_or_ninety_in_all() {
    let (gateway, mut browser, app) = scene("").await;
    let (idle, mut busy) = (app.connect(&mut browser, &[]).await, app.connect(&mut browser, &[]).await);
    for _ in 0..3 {
        age_grants(&gateway, 29 * DAY).await;
        busy = Tokens::of(&app.refresh(&busy.refresh, &[]).await);
    }
    assert_eq!(error(&app.refresh(&idle.refresh, &[]).await), (400, "invalid_grant"));
    age_grants(&gateway, 3 * DAY).await;
    assert_eq!(error(&app.refresh(&busy.refresh, &[]).await), (400, "invalid_grant"));
    assert_eq!(status_of(&gateway, &busy.access).await, 401);
}

#[tokio::test]
async fn revoking_either_token_ends_the_grant() {
    let (gateway, mut browser, app) = scene("").await;
    for by_access_token in [true, false] {
        let tokens = app.connect(&mut browser, &[]).await;
        assert_eq!(status_of(&gateway, &tokens.access).await, 200);
        for _ in 0..2 {
            assert_eq!(app.revoke(if by_access_token { &tokens.access } else { &tokens.refresh }).await.status, 200);
        }
        assert_eq!(status_of(&gateway, &tokens.access).await, 401);
        assert_eq!(error(&app.refresh(&tokens.refresh, &[]).await), (400, "invalid_grant"));
    }
    assert_eq!(app.revoke("unknown").await.status, 200);
    assert_eq!(error(&app.revoke("").await), (400, "invalid_request"));
    assert_eq!(events(&gateway, "grant.revoked").await.len(), 2);
}

#[tokio::test]
async fn an_access_token_expires_even_while_it_is_in_use() {
    let (gateway, mut browser, app) = scene("[lifetimes]\naccess_token = \"2s\"").await;
    let tokens = app.connect(&mut browser, &[]).await;
    eventually("the token expires", async || status_of(&gateway, &tokens.access).await == 401).await;
    Tokens::of(&app.refresh(&tokens.refresh, &[]).await);
}

#[tokio::test]
async fn a_token_for_one_upstream_serves_no_other_endpoint() {
    let upstream = Upstream::start(Era::Modern).await;
    let (gateway, mut browser, app) = scene(&upstream.named("shop")).await;
    let (whole, board) = (format!("{}/mcp", gateway.url), format!("{}/mcp/board", gateway.url));
    let statuses = async |tokens: &Tokens| {
        let editor = gateway.editor_with(&tokens.access);
        let list = async |editor: Editor| editor.request("tools/list", json!({})).await.status;
        [list(editor.at("board")).await, list(editor.at("shop")).await, list(editor).await]
    };
    let wide = app.connect(&mut browser, &[("resource", &whole)]).await;
    assert_eq!(statuses(&wide).await, [200, 200, 200]);
    assert_eq!(
        statuses(&Tokens::of(&app.refresh(&wide.refresh, &[("resource", &board)]).await)).await,
        [200, 401, 401]
    );

    let narrow = app.connect(&mut browser, &[("resource", &board)]).await;
    assert_eq!(statuses(&narrow).await, [200, 401, 401]);
    assert_eq!(error(&app.refresh(&narrow.refresh, &[("resource", &whole)]).await), (400, "invalid_target"));
    assert_eq!(statuses(&Tokens::of(&app.refresh(&narrow.refresh, &[]).await)).await, [200, 401, 401]);
}

#[tokio::test]
async fn a_token_signed_with_our_key_for_another_url_is_refused() {
    let (mut gateway, mut browser, app) = scene("public_url = \"https://one.example\"").await;
    let tokens = app.connect(&mut browser, &[]).await;
    gateway.kill().await;
    gateway.write("postern.toml", "public_url = \"https://two.example\"");
    gateway.serve().await;
    assert_eq!(status_of(&gateway, &tokens.access).await, 401);
}

#[tokio::test]
async fn a_token_with_another_algorithm_key_or_content_is_refused() {
    let (gateway, mut browser, app) = scene("").await;
    let real = app.connect(&mut browser, &[("scope", "read")]).await.access;
    assert_eq!(status_of(&gateway, &real).await, 200);
    let [head, body, signature] = real.split('.').collect::<Vec<_>>()[..] else { panic!("not a JWT") };
    let claims: Value = serde_json::from_slice(&BASE64.decode(body).unwrap()).unwrap();
    let sign = |alg, key| {
        jsonwebtoken::encode(&Header { alg, ..jsonwebtoken::decode_header(&real).unwrap() }, &claims, &key).unwrap()
    };
    let jwk = Answer::to(http().get(format!("{}/jwks", gateway.url))).await.json()["keys"][0].clone();
    let public = [vec![4], BASE64.decode(text(&jwk["x"])).unwrap(), BASE64.decode(text(&jwk["y"])).unwrap()].concat();
    let other_key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap().to_pkcs8v1().unwrap();
    for forged in [
        format!("{}.{body}.", BASE64.encode(r#"{"alg":"none","typ":"at+jwt"}"#)),
        sign(Algorithm::HS256, EncodingKey::from_secret(&public).unwrap()),
        sign(Algorithm::ES256, EncodingKey::from_ec_der(other_key.as_ref())),
        format!("{head}.{}.{signature}", BASE64.encode(claims.to_string().replace(r#""read""#, r#""write""#))),
        format!("{head}.{body}.{}", BASE64.encode([0; 64])),
        format!("{head}.{body}."),
        "pst_unknown".into(),
    ] {
        let answer = gateway.editor_with(&forged).request("tools/list", json!({})).await;
        let challenge = answer.header("www-authenticate");
        assert_eq!(answer.status, 401, "{forged}");
        assert!(challenge.contains(r#"error="invalid_token""#) && challenge.contains("resource_metadata="));
    }
    let in_query = http().post(format!("{}/mcp?access_token={real}", gateway.url));
    assert_eq!(Answer::to(in_query).await.status, 401);
}

#[tokio::test]
async fn a_restart_needs_no_new_sign_in() {
    let (mut gateway, mut browser, app) = scene("").await;
    let (first, code) = (app.connect(&mut browser, &[]).await, app.code(&mut browser, &[]).await);
    let second = Tokens::of(&app.refresh(&first.refresh, &[]).await);
    let editor = gateway.editor_with(&second.access).in_era(Era::Legacy).declaring(json!({})).await;
    gateway.kill().await;
    gateway.serve().await;

    editor.call("board_list_tasks", json!({})).await.ok();
    assert_eq!(Tokens::of(&app.refresh(&first.refresh, &[]).await).refresh, second.refresh);
    Tokens::of(&app.redeem(&code, &[]).await);
    app.connect(&mut browser, &[]).await;
}

#[tokio::test]
async fn no_secret_is_in_the_database_or_the_log_in_the_clear() {
    let (gateway, mut browser, _) = scene("").await;
    let metadata = json!({ "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "client_secret_post" });
    let registered = register(&gateway, &metadata).await.json().clone();
    let (app, secret) =
        (App::new(&gateway, &text(&registered["client_id"]), CALLBACK), text(&registered["client_secret"]));
    let code = app.code(&mut browser, &[]).await;
    let first = Tokens::of(&app.redeem(&code, &[("client_secret", &secret)]).await);
    let second = Tokens::of(&app.refresh(&first.refresh, &[("client_secret", &secret)]).await);
    let script = gateway.run(&["token", "create", ADA]).await;
    for token in [&second.access, &script] {
        gateway.editor_with(token).call("board_add_inbox", json!({ "task": "One" })).await.ok();
    }
    let invitation = gateway.run(&["user", "add", "new@example.com", "--role", "viewer"]).await;
    let mut clumsy = Browser::new(&gateway.url);
    let page = clumsy.get("/sign-in").await;
    clumsy.submit(&page, "/sign-in", &[("email", PASSWORD), ("password", ADA)]).await;

    let stored = match gateway.database.url() {
        Some(_) => gateway.database.texts("SELECT schema_to_xml('public', true, false, '')::text").await.concat(),
        None => ["postern.db", "postern.db-wal"]
            .map(|file| {
                String::from_utf8_lossy(&std::fs::read(gateway.path("postern-data").join(file)).unwrap()).into_owned()
            })
            .concat(),
    };
    assert!(stored.contains(ADA) && stored.contains("$argon2id$"));
    let (log, master_key) = (gateway.log(), std::fs::read_to_string(gateway.path("postern-data/master.key")).unwrap());
    let links = [invitation, gateway.setup_link.clone().unwrap(), browser.cookie()];
    let links = links.iter().map(|link| link.rsplit(['/', '=']).next().unwrap());
    let secrets =
        [PASSWORD, master_key.trim(), &secret, &code, &script, &first.refresh, &second.refresh, &second.access];
    for secret in secrets.into_iter().chain(links) {
        assert!(!stored.contains(secret) && !log.contains(secret), "{secret}");
    }
}

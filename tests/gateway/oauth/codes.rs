//! Redeeming an authorization code.

use futures_util::future::join_all;

use super::app::*;

#[tokio::test]
async fn a_code_needs_its_verifier_client_and_redirect() {
    let (gateway, mut browser, app) = scene("").await;
    let other = App::named(&gateway, "Other").await;
    let wrong = VERIFIER.replace('d', "e");
    for (change, expected) in [
        (("code_verifier", wrong.as_str()), (400, "invalid_grant")),
        (("code_verifier", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"), (400, "invalid_grant")),
        (("code_verifier", ""), (400, "invalid_request")),
        (("code", "unknown"), (400, "invalid_grant")),
        (("code", ""), (400, "invalid_request")),
        (("redirect_uri", "https://app.example/other"), (400, "invalid_grant")),
        (("client_id", &other.id), (400, "invalid_grant")),
        (("client_id", "unknown"), (401, "invalid_client")),
        (("grant_type", "password"), (400, "unsupported_grant_type")),
        (("grant_type", ""), (400, "invalid_request")),
    ] {
        let answer = app.redeem(&app.code(&mut browser, &[]).await, &[change]).await;
        assert_eq!(error(&answer), expected, "{change:?}");
    }
    assert!(events(&gateway, "grant.created").await.is_empty());
}

#[tokio::test]
async fn an_old_code_is_refused() {
    let (gateway, mut browser, app) = scene("").await;
    let code = app.code(&mut browser, &[]).await;
    gateway.database.run("UPDATE oauth_codes SET expires_at = expires_at - 600000").await;
    assert_eq!(error(&app.redeem(&code, &[]).await), (400, "invalid_grant"));
}

#[tokio::test]
async fn a_replayed_code_revokes_what_it_gave() {
    let (gateway, mut browser, app) = scene("").await;
    let (bystander, code) = (app.connect(&mut browser, &[]).await, app.code(&mut browser, &[]).await);
    let tokens = Tokens::of(&app.redeem(&code, &[]).await);
    // Someone who only saw the code in a URL cannot use it to cut the editor off.
    assert_eq!(app.redeem(&code, &[("code_verifier", &"x".repeat(43))]).await.status, 400);
    assert_eq!(status_of(&gateway, &tokens.access).await, 200);

    assert_eq!(error(&app.redeem(&code, &[]).await), (400, "invalid_grant"));
    assert_eq!(status_of(&gateway, &tokens.access).await, 401);
    assert_eq!(error(&app.refresh(&tokens.refresh, &[]).await), (400, "invalid_grant"));
    assert_eq!(status_of(&gateway, &bystander.access).await, 200);
    assert_eq!(events(&gateway, "grant.revoked").await.len(), 1);
}

#[tokio::test]
async fn a_code_redeemed_many_times_at_once_gives_one_grant_and_loses_it() {
    let (gateway, mut browser, app) = scene("").await;
    let code = app.code(&mut browser, &[]).await;
    let answers = join_all((0..8).map(|_| app.redeem(&code, &[]))).await;
    let (won, lost): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 200);
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|answer| assert_eq!(error(answer), (400, "invalid_grant")));
    assert_eq!(status_of(&gateway, &Tokens::of(won[0]).access).await, 401);
}

#[tokio::test]
async fn a_code_does_not_outlive_a_reset_or_disabling_of_its_user() {
    for command in ["reset", "disable"] {
        let (gateway, mut browser, app) = scene("").await;
        let code = app.code(&mut browser, &[]).await;
        gateway.run(&["user", command, ADA]).await;
        assert_eq!(error(&app.redeem(&code, &[]).await), (400, "invalid_grant"), "{command}");
    }
}

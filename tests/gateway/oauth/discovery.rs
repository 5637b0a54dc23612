//! From the MCP URL alone to everything that a client needs.

use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{DecodingKey, Validation};
use serde_json::{Value, json};

use super::app::*;
use crate::harness::*;

async fn get(url: &str) -> Value {
    let answer = Answer::to(http().get(url)).await;
    assert_eq!((answer.status, answer.header("content-type")), (200, "application/json"), "{url}");
    answer.json().clone()
}

#[tokio::test]
async fn the_challenge_leads_to_the_resource_metadata_of_each_endpoint() {
    let gateway = Gateway::start("").await;
    let base = &gateway.url;
    let describing = |path: &str| format!("{base}/.well-known/oauth-protected-resource{path}");
    for path in ["/mcp", "/mcp/board"] {
        let url = format!("{base}{path}");
        for request in [http().post(&url), http().get(&url), http().post(&url).basic_auth("a", Some("b"))] {
            let answer = Answer::to(request).await;
            let expected =
                format!(r#"Bearer resource_metadata="{}", scope="read write destructive""#, describing(path));
            assert_eq!((answer.status, answer.header("www-authenticate")), (401, expected.as_str()));
        }
        let metadata = get(&describing(path)).await;
        assert_eq!(metadata["resource"], url);
        assert_eq!(metadata["authorization_servers"], json!([base]));
        assert_eq!(metadata["scopes_supported"], json!(["read", "write", "destructive"]));
    }
    assert_eq!(get(&describing("")).await, get(&describing("/mcp")).await);
    assert_eq!(Answer::to(http().get(describing("/mcp/nobody"))).await.status, 404);
}

#[tokio::test]
async fn the_server_metadata_offers_what_editors_look_for() {
    let gateway = Gateway::start("").await;
    let base = &gateway.url;
    let metadata = get(&format!("{base}/.well-known/oauth-authorization-server")).await;
    for (field, expected) in [
        ("issuer", json!(base)),
        // Clients of 2025-03-26 fall back to these three paths.
        ("authorization_endpoint", json!(format!("{base}/authorize"))),
        ("token_endpoint", json!(format!("{base}/token"))),
        ("registration_endpoint", json!(format!("{base}/register"))),
        ("revocation_endpoint", json!(format!("{base}/revoke"))),
        ("response_types_supported", json!(["code"])),
        ("grant_types_supported", json!(["authorization_code", "refresh_token", "client_credentials"])),
        ("code_challenge_methods_supported", json!(["S256"])),
        ("token_endpoint_auth_methods_supported", json!(["none", "client_secret_post", "client_secret_basic"])),
        ("client_id_metadata_document_supported", json!(true)),
        ("authorization_response_iss_parameter_supported", json!(true)),
    ] {
        assert_eq!(metadata[field], expected, "{field}");
    }
}

#[tokio::test]
async fn the_published_key_verifies_an_access_token_that_lasts_an_hour() {
    let (gateway, mut browser, app) = scene("").await;
    let answer = app.redeem(&app.code(&mut browser, &[]).await, &[]).await;
    assert_eq!((&answer.json()["token_type"], &answer.json()["expires_in"]), (&json!("Bearer"), &json!(3600)));
    assert_eq!(answer.header("cache-control"), "no-store");

    let metadata = get(&format!("{}/.well-known/oauth-authorization-server", gateway.url)).await;
    let published = get(&text(&metadata["jwks_uri"])).await;
    assert!(published["keys"][0].get("d").is_none(), "the private key is published");
    let keys: JwkSet = serde_json::from_value(published).unwrap();
    let token = Tokens::of(&answer).access;
    let header = jsonwebtoken::decode_header(&token).unwrap();
    let key = DecodingKey::from_jwk(keys.find(&header.kid.unwrap()).unwrap()).unwrap();
    let mut validation = Validation::new(header.alg);
    validation.set_issuer(&[&gateway.url]);
    validation.set_audience(&[format!("{}/mcp", gateway.url)]);
    let claims: Value = jsonwebtoken::decode(&token, &key, &validation).unwrap().claims;
    assert_eq!((text(&claims["client_id"]), text(&claims["scope"])), (app.id, "read write destructive".into()));
    assert_eq!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap(), 3600);
}

#[tokio::test]
async fn behind_a_tls_proxy_every_advertised_url_comes_from_public_url() {
    let public = "https://mcp.example.com";
    let (gateway, mut browser, app) = scene(&format!("public_url = \"{public}/\"")).await;
    assert!(gateway.setup_link.as_ref().unwrap().starts_with(&format!("{public}/setup/")));
    for path in ["/.well-known/oauth-authorization-server", "/.well-known/oauth-protected-resource/mcp", "/mcp"] {
        let request = http().get(format!("{}{path}", gateway.url));
        let answer = Answer::to(request.header("host", "inner:8080").header("x-forwarded-host", "inner")).await;
        let said = format!("{:?} {}", answer.headers, answer.text);
        assert!(said.contains(public) && !said.contains("http://") && !said.contains("inner"), "{said}");
    }

    let resource = format!("{public}/mcp");
    let back = browser.decide(&app.request(&[("resource", &resource)]), "approve").await;
    assert_eq!(back.param("iss").unwrap(), public);
    let tokens = Tokens::of(&app.redeem(&back.param("code").unwrap(), &[("resource", &resource)]).await);
    let editor = gateway.editor_with(&tokens.access);
    editor.call("board_add_inbox", json!({ "task": "One" })).await.ok();
    let asked = editor.call("board_delete_task", json!({ "id": "T-001" })).await.refusal();
    assert!(text(&asked["approval_url"]).starts_with(&format!("{public}/approvals/")));
    assert!(browser.get("/").await.html.contains(&resource));
}

#[tokio::test]
async fn a_client_in_a_browser_may_call_the_oauth_routes_from_any_origin() {
    let gateway = Gateway::start("").await;
    for path in [
        "/.well-known/oauth-protected-resource/mcp",
        "/.well-known/oauth-authorization-server",
        "/register",
        "/token",
        "/revoke",
    ] {
        let preflight = http()
            .request(http::Method::OPTIONS, format!("{}{path}", gateway.url))
            .header("origin", "https://inspector.example")
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "content-type,mcp-protocol-version");
        let answer = Answer::to(preflight).await;
        assert_eq!((answer.status, answer.header("access-control-allow-origin")), (200, "*"), "{path}");
        assert!(answer.header("access-control-allow-headers").contains("mcp-protocol-version"));
        assert!(!answer.headers.contains_key("access-control-allow-credentials"));
    }
}

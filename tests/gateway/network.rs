//! A gateway with no direct way out: `[network] proxy` and `ca_file`, and `client_documents`.

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::harness::*;

const DOCUMENT: &str = "https://site.test/client.json";

/// A proxy that forwards nothing. It answers every tunnel itself, as `site.test` under a private CA.
struct Proxy {
    address: String,
    ca: String,
    /// The head of each CONNECT, and the path of each request within.
    seen: Arc<Mutex<Vec<String>>>,
}

fn private_ca() -> (String, TlsAcceptor) {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(rcgen::DnType::CommonName, "Private CA");
    let (ca, key) =
        (CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap(), KeyPair::generate().unwrap());
    let site = CertificateParams::new(["site.test".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    (ca.pem(), Arc::new(tls.with_single_cert(vec![site.into()], key.into()).unwrap()).into())
}

fn site() -> Router {
    let document =
        json!({ "client_id": DOCUMENT, "client_name": "Far App", "redirect_uris": ["http://127.0.0.1/callback"] });
    let mcp = async |axum::Json(message): axum::Json<Value>| {
        let result = json!({ "supportedVersions": ["2026-07-28"], "tools": [tool("get_item", "read")], "content": [] });
        axum::Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    };
    let router = Router::new().route("/client.json", get(axum::Json(document))).route("/mcp", post(mcp));
    router.route("/page", get("Tulips bloom in spring."))
}

impl Proxy {
    async fn start() -> Proxy {
        let (listener, (ca, tls)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), private_ca());
        let proxy = Proxy { address: listener.local_addr().unwrap().to_string(), ca, seen: Arc::default() };
        let seen = proxy.seen.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (mut client, mut head, seen) = (BufReader::new(client), String::new(), seen.clone());
                while client.read_line(&mut head).await.unwrap() > 2 {}
                seen.lock().push(head);
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                let Ok(tunnel) = tls.accept(client).await else { continue };
                let answer = hyper::service::service_fn(move |request: http::Request<_>| {
                    seen.lock().push(request.uri().path().into());
                    site().oneshot(request)
                });
                tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(tunnel), answer));
            }
        });
        proxy
    }

    /// `credentials` go before the proxy's address.
    async fn gateway(&self, credentials: &str, settings: &str) -> Gateway {
        let mut gateway =
            Gateway::stopped(&format!("network.proxy = 'http://{credentials}{}'\n{settings}", self.address)).await;
        gateway.write("ca.pem", &format!("\u{feff}Our CA\r\n{}", self.ca.replace('\n', "\r\n")));
        gateway.serve().await;
        gateway
    }

    fn has_seen(&self, text: &str) -> bool {
        self.seen.lock().iter().any(|seen| seen.contains(text))
    }
}

const TRUSTING: &str = "network.ca_file = 'ca.pem'\n";

async fn consent_page(browser: &mut Browser, client_id: &str) -> String {
    let challenge = "a".repeat(43);
    let query = format!("client_id={client_id}&redirect_uri=http://127.0.0.1/callback&response_type=code");
    browser.get(&format!("/authorize?{query}&code_challenge={challenge}&code_challenge_method=S256")).await.html
}

async fn signed_in(gateway: &Gateway) -> (Editor, Browser) {
    (gateway.editor(ANN, "editor").await, gateway.browser(ANN).await)
}

#[tokio::test]
async fn everything_that_is_fetched_goes_through_the_proxy_but_what_is_on_loopback() {
    let (proxy, near) = (Proxy::start().await, Upstream::start(Era::Modern).await);
    let settings = format!(
        "{TRUSTING}otlp_endpoint = 'https://site.test'\nupstreams.named.url = 'https://site.test/mcp'\nupstreams.near.url = '{}'
         notes.embedding = {{ url = 'https://site.test/v1', model = 'small' }}
         oidc = {{ issuer = 'https://site.test', client_id = 'postern' }}",
        near.url
    );
    let mut gateway = proxy.gateway("ann:p%40ss@", &settings).await;
    let (ann, mut browser) = signed_in(&gateway).await;
    assert!(consent_page(&mut browser, DOCUMENT).await.contains("Far App"));
    ann.call("named_get_item", "{}").await.ok();
    ann.call("near_get_item", "{}").await.ok();
    assert!(
        ann.call("notes_add_item", json!({ "type": "url", "content": "https://site.test/page" }))
            .await
            .text
            .contains("Tulips")
    );
    gateway.fails(&["oidc", "check"]).await;
    eventually("the model is asked", async || proxy.has_seen("/v1/embeddings")).await;
    gateway.shut_down().await;
    for seen in ["Basic YW5uOnBAc3M=", "/.well-known/openid-configuration", "/v1/traces"] {
        assert!(proxy.has_seen(seen), "{seen}");
    }
    assert!(!proxy.has_seen("127.0.0.1") && !gateway.log().contains("p%40ss"));
}

#[tokio::test]
async fn the_guard_holds_before_the_proxy() {
    let proxy = Proxy::start().await;
    let gateway = proxy.gateway("", TRUSTING).await;
    let (_ann, mut browser) = signed_in(&gateway).await;
    for host in ["127.0.0.2", "10.0.0.1", "[::1]", "localhost", "wiki", "wiki.internal"] {
        let page = consent_page(&mut browser, &format!("https://{host}/client.json")).await;
        assert!(page.contains("public"), "{host}: {page}");
    }
    assert!(proxy.seen.lock().is_empty());
    let added = gateway.try_run(&["upstream", "add", "far", "https://site.test/mcp"], "").await;
    assert!(added.stderr.contains("Tools listed: 1"), "{}", added.stderr);
    let added = gateway.try_run(&["upstream", "add", "inner", "https://wiki.internal/mcp"], "").await;
    assert!(added.stderr.contains("not a public one") && !proxy.has_seen("wiki"), "{}", added.stderr);
}

#[tokio::test]
async fn a_failure_names_the_settings_that_mend_it() {
    let proxy = Proxy::start().await;
    let gateway = proxy.gateway("", "upstreams.named.url = 'https://site.test/mcp'").await;
    let page = consent_page(&mut signed_in(&gateway).await.1, DOCUMENT).await;
    assert!(["ca_file", "client_documents = false", "proxy"].iter().all(|setting| page.contains(setting)), "{page}");
    assert!(gateway.run(&["status"]).await.contains("`ca_file`"));
    for (settings, cause) in [
        ("network.ca_file = 'postern.toml'", "line 1: network.ca_file: holds no PEM certificate"),
        ("network.ca_file = 'absent.pem'", "network.ca_file: cannot be read"),
        ("network.proxy = 'ann:hunter2@proxy'", "network.proxy: must be a URL"),
    ] {
        gateway.write("postern.toml", settings);
        let complaint = gateway.fails(&["status"]).await;
        assert!(complaint.contains(cause) && !complaint.contains("hunter2"), "{complaint}");
    }
}

#[tokio::test]
async fn without_client_documents_none_is_advertised_or_fetched() {
    let proxy = Proxy::start().await;
    let gateway = proxy.gateway("", &format!("{TRUSTING}client_documents = false")).await;
    let metadata = Answer::to(http().get(format!("{}/.well-known/oauth-authorization-server", gateway.url))).await;
    assert_eq!(metadata.json()["client_id_metadata_document_supported"], false);
    assert!(consent_page(&mut signed_in(&gateway).await.1, DOCUMENT).await.contains("client_documents = false"));
    assert!(proxy.seen.lock().is_empty());
}

#[tokio::test]
async fn a_child_gets_the_certificates_and_a_proxy_without_a_password_and_tells_why_it_did_not_start() {
    let script = r#"echo "proxy=[$HTTPS_PROXY] $(grep -c -e -BEGIN "$NODE_EXTRA_CA_CERTS" | sed s/^[1-9].*/trusted/)" >&2;
                    echo "refused $1 and $KEY" >&2; echo "    at main (index.js:1)" >&2; exit 3"#;
    let child = format!(
        "upstreams.local = {{ command = ['/bin/sh', '-c', {}, '--api-key', 'hunter2hunter2'], env.KEY = 'swordfish1', sandbox = false }}",
        json!(format!("PATH=/usr/bin:/bin; {script}"))
    );
    let proxy = Proxy::start().await;
    for (credentials, passed) in [("", format!("http://{}", proxy.address)), ("ann:secret@", String::new())] {
        let status = proxy.gateway(credentials, &format!("{TRUSTING}{child}")).await.run(&["status"]).await;
        let expected =
            format!("(exit status: 3), after it printed: proxy=[{passed}] trusted | refused [redacted] and [redacted]");
        assert!(status.contains(&expected) && !status.contains("index.js"), "{status}");
    }

    let gateway = Gateway::stopped(&child).await;
    gateway.write("ca.pem", &proxy.ca);
    let mut status = gateway.command(&["status"]);
    status.env("HTTPS_PROXY", "http://proxy.test:3128").env("NODE_EXTRA_CA_CERTS", gateway.path("ca.pem"));
    let status = String::from_utf8(status.output().await.unwrap().stdout).unwrap();
    assert!(status.contains("proxy=[http://proxy.test:3128] trusted"), "{status}");
}

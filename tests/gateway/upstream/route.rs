//! The way to a server: redirects, credentials in its URL, TLS, HTTP/2 and proxies.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::middleware::map_request;
use axum::response::{IntoResponse, Redirect};
use axum::routing::post;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::harness::*;

const BASIC: &str = "Basic YW5uOnBAc3M=";

async fn editor_before(url: &str, variables: &[(&str, &str)]) -> (Gateway, Editor) {
    let mut gateway = Gateway::stopped(&format!("[upstreams.shop]\nurl = \"{url}\"\n")).await;
    gateway.serve_with(variables).await;
    let editor = gateway.editor(ANN, "editor").await;
    (gateway, editor)
}

/// Speaks only HTTP/2 over TLS, as `shop.test` and `localhost`, in front of `shop`. Gives its port and certificate.
async fn with_tls(shop: &Upstream) -> (u16, tempfile::NamedTempFile) {
    let made = rcgen::generate_simple_self_signed(["shop.test".into(), "localhost".into()]).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, made.cert.pem()).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut tls = tls.with_single_cert(vec![made.cert.into()], made.signing_key.into()).unwrap();
    tls.alpn_protocols = vec![b"h2".into()];

    let (listener, acceptor) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), TlsAcceptor::from(Arc::new(tls)));
    let (port, url) = (listener.local_addr().unwrap().port(), shop.url.clone());
    let forward = service_fn(move |request: Request<hyper::body::Incoming>| {
        let (head, body) = request.into_parts();
        let sent = http().request(head.method, &url).headers(head.headers).body(reqwest::Body::wrap(body)).send();
        async { sent.await.map(http::Response::from) }
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(stream) = acceptor.accept(stream).await {
                let serving = http2::Builder::new(TokioExecutor::new());
                tokio::spawn(serving.serve_connection(TokioIo::new(stream), forward.clone()));
            }
        }
    });
    (port, file)
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_its_origin() {
    let other = Upstream::start(Era::Modern).await;
    let elsewhere = Redirect::temporary(&other.url);
    let redirects = |router: Router| {
        let router = router.route("/moved", post(Redirect::permanent("/mcp"))).route("/away", post(elsewhere));
        router.route("/loop", post(Redirect::temporary("/loop")))
    };
    let shop = Upstream::start_within(Era::Modern, redirects).await;
    for (path, outcome) in [("/moved", "ok"), ("/away", "upstream_error"), ("/loop", "upstream_error")] {
        let (_gateway, ann) = editor_before(&shop.url.replace("/mcp", path), &[]).await;
        assert_eq!(ann.call("shop_add_item", "{}").await.outcome(), outcome, "{path}");
    }
    assert_eq!((shop.seen("add_item").len(), other.seen("server/discover").len()), (1, 0));
}

#[tokio::test]
async fn a_name_and_password_in_the_url_go_as_basic_credentials() {
    let shop = Upstream::start(Era::Modern).await;
    let (_gateway, ann) = editor_before(&shop.url.replace("//", "//ann:p%40ss@"), &[]).await;
    ann.call("shop_get_item", "{}").await.ok();
    let headers = &shop.seen("get_item")[0].headers;
    assert_eq!(headers["authorization"], BASIC);
    assert_eq!(format!("http://{}/mcp", headers["host"].to_str().unwrap()), shop.url);
}

#[tokio::test]
async fn a_certificate_must_be_trusted_and_http2_is_spoken() {
    let shop = Upstream::start(Era::Modern).await;
    let ((port, certificate), (_, unrelated)) = (with_tls(&shop).await, with_tls(&shop).await);
    for (trusted, outcome) in [(unrelated, "upstream_error"), (certificate, "ok")] {
        let roots = [("SSL_CERT_FILE", trusted.path().to_str().unwrap())];
        let (_gateway, ann) = editor_before(&format!("https://localhost:{port}/mcp"), &roots).await;
        assert_eq!(ann.call("shop_add_item", "{}").await.outcome(), outcome);
    }
    assert_eq!(shop.seen("add_item").len(), 1);
}

#[tokio::test]
async fn plain_http_goes_through_the_proxy_unless_it_is_on_loopback() {
    let targets = Arc::new(Mutex::new(Vec::new()));
    let noted = targets.clone();
    let note = map_request(move |request: Request| {
        noted.lock().push(request.uri().to_string());
        std::future::ready(request)
    });
    let proxy = Upstream::start_within(Era::Modern, |router| router.layer(note)).await;
    let (local, address) = (Upstream::start(Era::Modern).await, proxy.url.replace("//", "//ann:p%40ss@"));
    for url in ["http://shop.test/mcp", &local.url] {
        let (_gateway, ann) = editor_before(url, &[("HTTP_PROXY", address.trim_end_matches("/mcp"))]).await;
        ann.call("shop_get_item", "{}").await.ok();
    }
    assert!(targets.lock().iter().all(|target| target == "http://shop.test/mcp"));
    assert_eq!(proxy.seen("get_item")[0].headers["proxy-authorization"], BASIC);
    assert!(!local.seen("get_item")[0].headers.contains_key("proxy-authorization"));
}

#[tokio::test]
async fn https_goes_through_a_tunnel_whose_credentials_the_server_never_sees() {
    let shop = Upstream::start(Era::Modern).await;
    let ((port, certificate), listener) = (with_tls(&shop).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (proxy, heads) =
        (format!("http://ann:p%40ss@{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let noted = heads.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while client.read_line(&mut head).await.unwrap() > 2 {}
            noted.lock().push(head);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    let variables = [("HTTPS_PROXY", &*proxy), ("SSL_CERT_FILE", certificate.path().to_str().unwrap())];
    let (_gateway, ann) = editor_before("https://shop.test/mcp", &variables).await;
    ann.call("shop_get_item", "{}").await.ok();
    let head = heads.lock()[0].clone();
    assert!(head.starts_with("CONNECT shop.test:443 ") && head.contains(BASIC), "{head}");
    assert!(!shop.seen("get_item")[0].headers.contains_key("proxy-authorization"));
}

#[tokio::test]
async fn an_idle_connection_is_closed_and_one_that_the_server_closed_costs_no_write() {
    let (shop, listener) = (Upstream::start(Era::Modern).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (url, relays) = (format!("http://{}/mcp", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let (noted, address) = (relays.clone(), url::Url::parse(&shop.url).unwrap().authority().to_owned());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(&address).await.unwrap();
            let own = server.local_addr().unwrap();
            let relay = tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
            noted.lock().push((own, relay));
        }
    });
    let (_gateway, ann) = editor_before(&url, &[]).await;
    for _ in 0..3 {
        ann.call("shop_add_item", "{}").await.ok();
        for (_, relay) in std::mem::take(&mut *relays.lock()) {
            relay.abort();
        }
        // For the close to arrive.
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    ann.call("shop_add_item", "{}").await.ok();
    let seen = shop.seen("add_item");
    assert_eq!(seen.len(), 4);
    let is_closed = async || relays.lock().iter().any(|(own, relay)| *own == seen[3].peer && relay.is_finished());
    eventually("the idle connection is closed", is_closed).await;
}

#[tokio::test]
async fn a_redirect_to_the_same_url_sends_no_call_again() {
    let team = Team::start().await;
    team.shop.on("add_item", async |_| Redirect::temporary("/mcp").into_response());
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "upstream_error");
    assert_eq!(team.shop.seen("add_item").len(), 1);
}

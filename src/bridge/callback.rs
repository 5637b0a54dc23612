//! The loopback port that the browser comes back to (RFC 8252 §7.3).

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::Query;
use http::StatusCode;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// Other bridges wait meanwhile, so a forgotten tab must not hold them for good.
const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Callback {
    pub url: String,
    listener: TcpListener,
}

pub struct Granted {
    pub code: String,
    pub issuer: Option<String>,
}

#[derive(Deserialize)]
struct Returned {
    #[serde(default)]
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
}

impl Callback {
    pub async fn bind() -> std::io::Result<Callback> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Callback { url: format!("http://{}/callback", listener.local_addr()?), listener })
    }

    pub async fn wait(self, state: &str) -> Result<Granted> {
        let (state, (sender, mut returns)) = (state.to_owned(), mpsc::channel(1));
        let page = move |Query(returned): Query<Returned>| async move {
            // Any web page can reach this port, and must not be able to end the wait.
            if verify_slices_are_equal(returned.state.as_bytes(), state.as_bytes()).is_err() {
                return (StatusCode::BAD_REQUEST, "This is not the sign-in that the bridge is waiting for.");
            }
            let text = match returned.code {
                Some(_) => "You can close this tab and go back to your editor.",
                None => "The editor was not connected. You can close this tab.",
            };
            let _ = sender.try_send(returned);
            (StatusCode::OK, text)
        };
        let done = CancellationToken::new();
        let server = axum::serve(self.listener, axum::Router::new().route("/callback", axum::routing::get(page)));
        tokio::spawn(server.with_graceful_shutdown(done.clone().cancelled_owned()).into_future());
        let _stop = done.drop_guard();

        let returned = tokio::time::timeout(TIMEOUT, returns.recv()).await.ok().flatten();
        match returned.context("the browser did not come back in time")? {
            Returned { code: Some(code), iss, .. } => Ok(Granted { code, issuer: iss }),
            Returned { error, .. } => bail!("the server answered {:.80}", error.as_deref().unwrap_or("with no code")),
        }
    }
}

//! A gateway, an editor, a browser and an upstream, for tests to put together.

mod api;
mod authenticator;
mod browser;
mod conversation;
mod database;
mod editor;
mod events;
mod form;
mod gateway;
mod library;
mod team;
mod upstream;

use std::time::Duration;

pub use api::*;
pub use authenticator::*;
pub use browser::*;
pub use editor::*;
pub use events::*;
pub use gateway::*;
pub use library::*;
pub use team::*;
pub use upstream::*;

/// A client that follows no redirect and keeps no connection, so it outlives a restart.
pub fn http() -> reqwest::Client {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
    client.redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(90)).build().unwrap()
}

/// Polls until `holds`. The limit only ends a test that would otherwise hang.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap_or_else(|_| panic!("never happened: {what}"));
}

/// On a free port of a loopback address. Gives the origin.
pub async fn serve(address: &str, router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind((address, 0)).await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    origin
}

//! HTTP plumbing that must be bounded: bodies that others send, and URLs that others name.

mod body;
mod connector;
mod guard;
mod nearby;
mod oauth;
mod origin;
mod wake;

pub use body::{ADMIN_BODY, BodyError, SMALL_BODY, has_media_type, read, read_reply, read_request};
pub use guard::{Guard, Guarded, is_loopback};
pub use oauth::Unreachable;
pub use origin::{OriginClient, Response, SendError};

const AGENT: &str = concat!("postern/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .referer(false)
}

/// Whether what is sent there is hidden from the network.
pub fn is_confidential(url: &url::Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

/// The root cause of a failed request, without its URL, which may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

fn root_cause(mut root: &dyn std::error::Error) -> String {
    while let Some(source) = root.source() {
        root = source;
    }
    root.to_string()
}

//! HTTP plumbing that must be bounded: bodies that others send, and URLs that others name.

mod body;
mod connector;
mod decode;
mod egress;
mod guard;
pub mod mask;
mod nearby;
mod oauth;
mod origin;
mod token;
mod wake;

pub use body::{ADMIN_BODY, BodyError, SMALL_BODY, has_media_type, read, read_reply, read_request};
pub use decode::Response;
pub use egress::Egress;
pub use guard::{Guard, Guarded, is_loopback};
pub use origin::{OriginClient, SendError};
pub use token::{TokenEndpoint, TokenError};

const AGENT: &str = concat!("postern/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

/// By words of rustls and hyper, whose errors arrive wrapped beyond downcasting.
const ADVICE: [(&str, &str); 5] = [
    ("UnknownIssuer", UNTRUSTED),
    (
        "CaUsedAsEndEntity",
        "its certificate is not trusted, since it is a CA's own; give the server one that is issued to it",
    ),
    ("certificate: BadSignature", UNTRUSTED),
    ("InvalidContentType", "it does not speak TLS on that port"),
    ("tunnel error", "the proxy did not connect to it"),
];
const UNTRUSTED: &str =
    "its certificate is not trusted; for a private CA, an admin can set `ca_file` under `[network]`";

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
    let cause = root.to_string();
    match ADVICE.iter().find(|(symptom, _)| cause.contains(symptom)) {
        Some((_, advice)) => format!("{advice} ({cause})"),
        None => cause,
    }
}

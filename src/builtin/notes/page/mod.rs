//! Fetches a page that someone named, through the guard.

mod extract;
mod sign_in;
mod spacing;

use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use bytesize::ByteSize;
use encoding_rs::{Encoding, UTF_8};
use http::{HeaderValue, Method, header};
use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use url::Url;

pub use extract::serve;

use super::save::LONGEST_ITEM;
use crate::config::Network;
use crate::net::{self, Guarded};
use crate::util::{child, text};

/// The hidden command that calls [`serve`].
pub const COMMAND: &str = "page-reader";
const SIGN_IN: &str = "it redirects to a sign-in page";
const LARGEST: ByteSize = ByteSize::mib(5);
const MAX_REDIRECTS: usize = 5;
const LONGEST_FETCH: Duration = Duration::from_secs(15);
const LONGEST_EXTRACTION: Duration = Duration::from_secs(15);

pub struct Reader {
    client: Guarded,
    extracting: Semaphore,
}

#[derive(Deserialize, Serialize)]
pub struct Page {
    pub title: String,
    /// Markdown.
    pub text: String,
}

impl Reader {
    pub fn new(network: &Network) -> Reader {
        Reader { client: Guarded::new(&network.pages, None, &network.egress), extracting: Semaphore::new(2) }
    }

    /// An error completes "the page was not read, because".
    pub async fn read(&self, url: &str) -> Result<Page, String> {
        let url = Url::parse(url).map_err(|error| error.to_string())?;
        let (reached, is_html, text) =
            timeout(LONGEST_FETCH, self.fetch(&url)).await.map_err(|_| "it did not arrive in time")??;
        let page = match is_html {
            true => timeout(LONGEST_EXTRACTION, self.extract(&text))
                .await
                .map_err(|_| "finding its text took too long")??,
            false => Page { title: String::new(), text: text.clone() },
        };
        if sign_in::is_reached(&url, &reached, &text, &page) {
            return Err(SIGN_IN.into());
        }
        match page.text.trim().len() {
            0 => Err("it has no text, or shows it only with JavaScript or after a sign-in".into()),
            1..=LONGEST_ITEM => Ok(page),
            _ => Err("its text is longer than 2 MiB".into()),
        }
    }

    /// Where it was found, whether it is HTML, and its text.
    async fn fetch(&self, url: &Url) -> Result<(Url, bool, String), String> {
        let (reached, response) = self.follow(url.clone()).await?;
        if !response.status().is_success() && sign_in::is_at(url, &reached) {
            return Err(SIGN_IN.into());
        }
        if !response.status().is_success() {
            return Err(format!("it answered HTTP {}", response.status()));
        }
        let declared =
            response.headers().get(header::CONTENT_TYPE).map_or(&b"text/html"[..], HeaderValue::as_bytes).to_vec();
        let is_html =
            match String::from_utf8_lossy(&declared).split(';').next().map(text::folded).unwrap_or_default().as_str() {
                "text/html" | "application/xhtml+xml" => true,
                "text/plain" | "text/markdown" | "text/x-markdown" => false,
                other => return Err(format!("it is {other:.60}, and only HTML and plain text are read")),
            };
        let body = net::read_reply(response, LARGEST).await.map_err(|error| error.to_string())?;
        let head = &body[..if is_html { body.len().min(8192) } else { 0 }];
        let (text, used, _) = declared_encoding(&[&declared, &b"\n"[..], head].concat()).decode(&body);
        // Real pages have a stray byte or two.
        if text.matches(['\u{fffd}', '\0']).count() > 2 + text.matches(|c: char| !c.is_ascii()).count() / 10 {
            return Err(format!("it is not {} text, and declares no other encoding", used.name()));
        }
        Ok((reached, is_html, text.replace('\0', "")))
    }

    /// The guard checks each step.
    async fn follow(&self, mut url: Url) -> Result<(Url, reqwest::Response), String> {
        for step in 0..=MAX_REDIRECTS {
            let mut request = reqwest::Request::new(Method::GET, url.clone());
            request
                .headers_mut()
                .insert(header::ACCEPT, HeaderValue::from_static("text/html, text/*;q=0.9, */*;q=0.1"));
            let led_on = if step == 0 { "" } else { "it redirects to a page that cannot be fetched: " };
            let response = self.client.send(request).await.map_err(|why| format!("{led_on}{why}"))?;
            let Some(location) =
                response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection())
            else {
                return Ok((url, response));
            };
            let next = url.join(&String::from_utf8_lossy(location.as_bytes())).ok();
            url = next
                .filter(|next| matches!(next.scheme(), "http" | "https"))
                .ok_or("it redirects to something that is no web page")?;
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times"))
    }

    /// In a child process: a stranger's HTML can be nested deeply enough to overflow a stack, or to take minutes.
    async fn extract(&self, html: &str) -> Result<Page, String> {
        let _turn = self.extracting.acquire().await;
        let run = async {
            let mut child = child::own_program(COMMAND)?.stderr(Stdio::null()).spawn()?;
            if let Some(mut input) = child.stdin.take() {
                input.write_all(html.as_bytes()).await?;
            }
            std::io::Result::Ok(serde_json::from_slice(&child.wait_with_output().await?.stdout)?)
        };
        run.await.map_err(|_| "its HTML could not be taken apart".into())
    }
}

/// From `Content-Type`, which comes first in `text`, or else from a `<meta>` below it.
fn declared_encoding(text: &[u8]) -> &'static Encoding {
    static CHARSET: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r#"(?i)(?:\A[^\n]*?|<meta\b[^>]*?)charset\s*=\s*["']?([\w-]+)"#));
    CHARSET
        .captures_iter(&String::from_utf8_lossy(text))
        .find_map(|found| Encoding::for_label_no_replacement(found[1].as_bytes()))
        .unwrap_or(UTF_8)
}

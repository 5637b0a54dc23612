//! What a page says about the form that led to it. The text is signed for one browser, so no link
//! from elsewhere can put words on a page.

use axum::response::{IntoResponse, Redirect, Response};
use url::form_urlencoded;

use super::state::Notices;
use crate::crypto::{self, Token};
use crate::http::html::{Notice, Visitor};

const NOTICE: &str = "notice";
/// Each starts a notice's signed text.
const DONE: char = '+';
const FAILED: char = '-';

pub fn browser_of(cookie: &Token) -> String {
    crypto::sha256_hex(format!("browser {}", cookie.expose()))
}

impl Notices {
    /// Leads on to `path` after a change, and says there what was done.
    pub(super) fn done(&self, visitor: &Visitor, path: &str, notice: &str) -> Response {
        self.lead_on(visitor, path, &format!("{DONE}{notice}"))
    }

    /// The same, where what the person wanted did not come about.
    pub(super) fn failed(&self, visitor: &Visitor, path: &str, notice: &str) -> Response {
        self.lead_on(visitor, path, &format!("{FAILED}{notice}"))
    }

    fn lead_on(&self, visitor: &Visitor, path: &str, notice: &str) -> Response {
        let note = self.signer.sign(&format!("{NOTICE} {}", visitor.browser), notice);
        let query = form_urlencoded::Serializer::new(String::new()).append_pair(NOTICE, &note).finish();
        Redirect::to(&format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' })).into_response()
    }

    /// The visitor as their next request will show them, once `session` is their cookie.
    pub(super) fn with_session(&self, visitor: Visitor, session: &Token) -> Visitor {
        Visitor { csrf: self.signer.tag("csrf", session.expose()), browser: browser_of(session), ..visitor }
    }

    pub(super) fn read(&self, query: &str, browser: &str) -> Option<Notice> {
        let (_, note) = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == NOTICE)?;
        let text = self.signer.verify(&format!("{NOTICE} {browser}"), &note)?;
        Some(Notice { text: text.get(1..)?.into(), has_failed: text.starts_with(FAILED) })
    }
}

//! Reads a posted form, and checks that one of Postern's own pages has sent it.

use axum::body::Body;
use bytes::Bytes;
use bytesize::ByteSize;
use http::request::Parts;
use http::{HeaderMap, StatusCode, header};
use url::form_urlencoded;

use crate::builtin::board::import::LARGEST_FILE;
use crate::crypto::{self, Signer, Token};
use crate::http::console::boards::import;
use crate::http::console::state::Guard;
use crate::http::console::upload::Upload;
use crate::http::html::Problem;
use crate::http::server;
use crate::identity::members;
use crate::net;

/// Holds a note of 2 MiB in any script: a browser sends three bytes for each, and six for a line break.
const TEXT_FORM: ByteSize = ByteSize::mib(8);

pub struct PostedForm {
    pub body: Bytes,
    pub upload: Option<Upload>,
    /// Its `csrf` belongs to the cookie that came with it. If not, it must not be acted on.
    pub is_current: bool,
    pub origin: Option<Origin>,
}

/// The page that a form was on. Signed, with a value that is new for each view of it, this is the field `once`.
pub struct Origin {
    /// Empty if nobody was signed in.
    pub user_id: String,
    pub page: String,
}

impl Origin {
    pub fn sign(&self, signer: &Signer, csrf: &str) -> String {
        signer.sign(&purpose(csrf), &crypto::encode(format!("{} {} {}", crypto::new_id(), self.user_id, self.page)))
    }

    fn read(signer: &Signer, csrf: &str, once: &str) -> Option<Origin> {
        let text = String::from_utf8(crypto::decode(signer.verify(&purpose(csrf), once)?)?).ok()?;
        let mut parts = text.splitn(3, ' ').skip(1).map(String::from);
        Some(Origin { user_id: parts.next()?, page: parts.next()? })
    }
}

fn purpose(csrf: &str) -> String {
    format!("form {}", crypto::sha256_hex(csrf))
}

impl PostedForm {
    /// Empty if there is no such field.
    pub fn field(&self, name: &str) -> String {
        match &self.upload {
            Some(upload) => upload.text(name).into(),
            None => form_urlencoded::parse(&self.body).find(|(own, _)| own == name).unwrap_or_default().1.into(),
        }
    }

    /// The same each time that this form is sent with the same content. Only its browser knows it.
    pub fn fingerprint(&self, action: &str) -> String {
        let content = self.upload.as_ref().map_or_else(|| crypto::sha256_hex(&self.body), Upload::digest);
        format!("{action} {content}")
    }
}

pub fn expired() -> Problem {
    let advice = "Nothing was changed. Go back, reload the page and try again. Postern needs cookies to be allowed.";
    Problem::page(StatusCode::FORBIDDEN, "This form has expired", advice)
}

impl Guard {
    pub(super) async fn read_form(
        &self,
        request: &Parts,
        body: Body,
        cookie: Option<&Token>,
    ) -> Result<PostedForm, Problem> {
        let limit = self.largest_form(request, cookie).await?;
        let body = net::read_request(body, limit, self.config.limits.body_timeout.0).await;
        let body =
            body.map_err(|error| Problem::page(error.status(), "The form was not accepted", error.to_string()))?;
        let upload = Upload::parse(&request.headers, body.clone()).await;
        let mut form = PostedForm { body, upload, is_current: false, origin: None };
        let csrf = form.field("csrf");
        form.is_current = cookie.is_some_and(|cookie| self.signer.is_tag(&csrf, "csrf", cookie.expose()));
        form.origin = Origin::read(&self.signer, &csrf, &form.field("once"));
        let is_ours = (form.is_current || form.origin.is_some()) && self.is_same_origin(&request.headers);
        if is_ours { Ok(form) } else { Err(expired()) }
    }

    /// A form is held in memory before it is checked, so a stranger's is small, and only an admin may send a file.
    async fn largest_form(&self, request: &Parts, cookie: Option<&Token>) -> Result<ByteSize, Problem> {
        let path = request.uri.path();
        let has_text = path.starts_with("/notes/") || path.starts_with("/boards/");
        let Some(cookie) = cookie.filter(|_| path.starts_with("/admin/") || has_text) else {
            return Ok(net::SMALL_BODY);
        };
        let Some(user) = self.user_of(cookie, path).await? else { return Ok(net::SMALL_BODY) };
        server::mark_authenticated(&request.extensions, &user.id);
        let is_import = path == import::PATH && self.policies.get().is_admin(&members::of(&self.db, &user.id).await?);
        Ok(if is_import {
            LARGEST_FILE + net::ADMIN_BODY
        } else if has_text {
            TEXT_FORM
        } else {
            net::ADMIN_BODY
        })
    }

    /// A second defence beside the token. On loopback, other ports share our cookies.
    fn is_same_origin(&self, headers: &HeaderMap) -> bool {
        match headers.get("sec-fetch-site") {
            Some(site) => site == "same-origin" || site == "none",
            None => headers.get(header::ORIGIN).is_none_or(|origin| *origin == self.config.public_url()),
        }
    }
}

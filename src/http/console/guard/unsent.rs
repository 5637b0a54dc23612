//! A form from a session that has since ended or been replaced. It is not acted on, and what was typed is not lost.

use axum::response::{IntoResponse, Redirect, Response};
use url::form_urlencoded;

use super::form::{Origin, PostedForm, expired};
use super::submissions::{Kept, Slot};
use crate::crypto::sha256_hex;
use crate::db;
use crate::http::console::state::Guard;
use crate::http::html::{Problem, Unsent, Visitor};

const SECRET_FIELDS: [&str; 7] = ["password", "current", "headers", "client_secret", "key", "assertion", "credential"];

impl Guard {
    /// Leads to the page that the form was on, by way of signing in if need be.
    pub(super) async fn lead_back(
        &self,
        form: &PostedForm,
        origin: &Origin,
        action: &str,
        visitor: &Visitor,
    ) -> Result<Response, Problem> {
        let is_someone_else = visitor.user.as_ref().is_some_and(|user| user.id != origin.user_id);
        if action.starts_with("/sign-in") && visitor.user.is_some() || action == "/sign-out" && !is_someone_else {
            return Err(Problem::sign_in_first(&form.field("next")));
        } else if is_someone_else || origin.user_id.is_empty() {
            return Err(expired());
        }
        let fields = form_urlencoded::parse(&form.body).into_owned().filter(|_| form.upload.is_none());
        let fields = fields.filter(|(name, _)| name != "csrf" && name != "once");
        let (secrets, fields): (Vec<_>, _) = fields.partition(|(name, _)| SECRET_FIELDS.contains(&name.as_str()));
        let is_whole = form.upload.is_none() && secrets.iter().all(|(_, value)| value.is_empty());
        // One for each view of a page, which bounds what someone without a session can store.
        let key = sha256_hex(form.field("once"));
        self.slot_of(&origin.user_id, &key)?.keep(&Unsent { action: action.into(), fields, is_whole }).await?;
        let page = format!("{}{}unsent={key}", origin.page, if origin.page.contains('?') { '&' } else { '?' });
        match visitor.user {
            Some(_) => Ok(Redirect::to(&page).into_response()),
            None => Err(Problem::sign_in_first(&page)),
        }
    }

    /// It is shown once, so that it is not sent again by mistake after it has been saved.
    pub(super) async fn unsent(&self, visitor: &Visitor, query: &str) -> db::Result<Option<Unsent>> {
        let key = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "unsent");
        let Some((user, (_, key))) = visitor.user.as_ref().zip(key) else { return Ok(None) };
        let slot = self.slot_of(&user.id, &key)?;
        let Kept::Since(_, unsent) = slot.read().await? else { return Ok(None) };
        slot.clear().await?;
        Ok(Some(unsent))
    }

    fn slot_of(&self, user_id: &str, key: &str) -> db::Result<Slot> {
        Slot::new(&self.db, &format!("unsent {user_id} {key}"))
    }
}

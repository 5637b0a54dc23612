//! Adding and removing one's own passkeys.

use axum::extract::{Path, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::ceremony::{WithPasskey, to_script};
use super::state::ProfilePages;
use crate::http::html::{Problem, Visitor};
use crate::identity::passkeys;
use crate::util::clock;

#[derive(Deserialize)]
pub struct New {
    name: String,
}

#[derive(Deserialize)]
pub struct NoFields {}

pub async fn add(
    State(pages): State<ProfilePages>,
    visitor: Visitor,
    WithPasskey(form, ceremony): WithPasskey<New>,
) -> Result<Response, Problem> {
    let ((user, session), identity, name, now) = (visitor.session()?, &pages.identity, form.name.trim(), clock::now());
    let subject = |_: &str| json!({ "action": "add a passkey", "user": user.email, "name": name });
    let has_any = !passkeys::of_user(&pages.db, user).await?.is_empty();
    let (ticket, statement) = ceremony.statement(identity, &visitor, subject)?;
    if ceremony.is_asking() {
        let options = async {
            let get = if has_any { Some(identity.request_options(Some(user), &statement).await?) } else { None };
            let create = identity.creation_options(user, session, name, &statement, now).await?;
            Ok(json!({ "ticket": ticket, "get": get, "create": create }))
        };
        return Ok(to_script(options.await));
    }
    let vouching = if has_any { Some(ceremony.assertion(identity, &visitor, subject).await?) } else { None };
    identity.add_passkey((user, session), name, &statement, &ceremony.credential, vouching.as_ref(), now).await?;
    Ok(pages.notices.done(&visitor, "/account", "The passkey is added."))
}

pub async fn remove(
    State(pages): State<ProfilePages>,
    visitor: Visitor,
    Path(id): Path<String>,
    WithPasskey(NoFields {}, ceremony): WithPasskey<NoFields>,
) -> Result<Response, Problem> {
    let (user, identity) = (visitor.signed_in()?, &pages.identity);
    if passkeys::of_user(&pages.db, user).await?.iter().all(|passkey| passkey.id != id) {
        return Ok(pages.notices.done(&visitor, "/account", "You no longer have that passkey."));
    }
    let subject = |_: &str| json!({ "action": "remove a passkey", "user": user.email, "credential_id": id });
    if ceremony.is_asking() {
        return Ok(ceremony.ask(identity, &visitor, Some(user), subject).await);
    }
    identity.remove_passkey(&id, &ceremony.assertion(identity, &visitor, subject).await?, clock::now()).await?;
    Ok(pages.notices.done(&visitor, "/account", "The passkey is removed. Delete it from its device too."))
}

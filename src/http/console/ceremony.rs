//! A form that needs a passkey is sent twice. First the script asks what to sign, and then the form carries the
//! answer. Both times the statement is made from the form's own fields, so the signature is for exactly that form.

use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::guard::Repeatable;
use crate::http::html::page::{parse_form, read_form};
use crate::http::html::text::sentence;
use crate::http::html::{Problem, Visitor};
use crate::identity::passkeys::{Assertion, PasskeyError, Statement};
use crate::identity::{Identity, User};
use crate::util::clock;

pub struct WithPasskey<T>(pub T, pub Ceremony);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Ceremony {
    ask: bool,
    ticket: String,
    /// What `navigator.credentials.get` and `create` gave, as JSON.
    pub assertion: String,
    pub credential: String,
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for WithPasskey<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<WithPasskey<T>, Problem> {
        let body = read_form(request, state).await?;
        Ok(WithPasskey(parse_form(&body)?, parse_form(&body)?))
    }
}

impl Ceremony {
    pub fn is_asking(&self) -> bool {
        self.ask
    }

    pub fn has_begun(&self) -> bool {
        self.ask || !self.assertion.is_empty()
    }

    /// With a new ticket while the script is asking. `subject` is given the ticket.
    pub fn statement(
        &self,
        identity: &Identity,
        visitor: &Visitor,
        subject: impl Fn(&str) -> Value,
    ) -> Result<(String, Statement), PasskeyError> {
        let now = clock::now();
        let ticket = if self.ask { identity.passkey_ticket(&visitor.browser, now) } else { self.ticket.clone() };
        if ticket.is_empty() {
            return Err(PasskeyError::Refused(
                "this needs your passkey. Go back, reload the page, and allow it to run scripts".into(),
            ));
        }
        identity.statement(&visitor.browser, &ticket, subject(&ticket), now).map(|statement| (ticket, statement))
    }

    /// Tells the script what one of `user`'s passkeys must sign, or anyone's.
    pub async fn ask(
        &self,
        identity: &Identity,
        visitor: &Visitor,
        user: Option<&User>,
        subject: impl Fn(&str) -> Value,
    ) -> Response {
        let options = async {
            let (ticket, statement) = self.statement(identity, visitor, subject)?;
            Ok(json!({ "ticket": ticket, "get": identity.request_options(user, &statement).await? }))
        };
        to_script(options.await)
    }

    /// By a passkey of the visitor's.
    pub async fn assertion(
        &self,
        identity: &Identity,
        visitor: &Visitor,
        subject: impl Fn(&str) -> Value,
    ) -> Result<Assertion, Problem> {
        let (_, statement) = self.statement(identity, visitor, subject)?;
        Ok(identity.verify_passkey(Some(visitor.signed_in()?), statement, &self.assertion, clock::now()).await?)
    }
}

pub fn to_script(options: Result<Value, PasskeyError>) -> Response {
    match options {
        Ok(options) => (Extension(Repeatable), Json(options)).into_response(),
        Err(PasskeyError::Refused(why)) => {
            (StatusCode::FORBIDDEN, Json(json!({ "error": sentence(&why) }))).into_response()
        }
        Err(PasskeyError::Db(error)) => Problem::from(error).into_response(),
    }
}

impl From<PasskeyError> for Problem {
    fn from(error: PasskeyError) -> Problem {
        match error {
            PasskeyError::Refused(why) => Problem::page(StatusCode::FORBIDDEN, "Nothing was changed", sentence(&why)),
            PasskeyError::Db(error) => error.into(),
        }
    }
}

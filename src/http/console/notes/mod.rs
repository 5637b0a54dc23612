//! The knowledge base. A person may do here what their roles let the matching tool do.

pub mod read;
pub mod receipts;
pub mod write;

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use serde_json::Value;

use super::state::NotePages;
use crate::builtin::notes::{Author, NAME, Notes};
use crate::http::html::{Problem, Visitor};
use crate::policy::{Arguments, Decision, Policy, Ruling};
use crate::quota::Denied;
use crate::util::clock::{self, whole_seconds};

pub const NEW: &str = "/notes/new";

impl NotePages {
    /// For a page that stands for this call of a tool. It counts against the same quota.
    async fn notes_for(&self, visitor: &Visitor, tool: &str, arguments: Value) -> Result<&Arc<Notes>, Problem> {
        let (notes, policy) = (self.upstreams.notes().ok_or_else(Problem::not_found)?, self.policies.get());
        let ruling = self.ruling(&policy, visitor, tool, Some(&arguments)).ok_or_else(|| {
            let why = format!("Your role may not call {NAME}_{tool} without a review, and this page does the same. An admin can change that.");
            Problem::page(StatusCode::FORBIDDEN, "Your role does not allow this", why)
        })?;
        let email = &visitor.signed_in()?.email;
        let reserved =
            self.quotas.reserve(email, ruling.quotas().cloned().collect(), Duration::ZERO, clock::now()).await;
        reserved.map_err(denied)?.keep();
        Ok(notes)
    }

    /// Whether to show the button for it.
    fn offers(&self, visitor: &Visitor, tool: &str) -> bool {
        self.ruling(&self.policies.get(), visitor, tool, None).is_some()
    }

    /// `confirm` is enough, since here it is the person who presses the button.
    fn ruling<'p>(
        &self,
        policy: &'p Policy,
        visitor: &Visitor,
        tool: &str,
        arguments: Option<&Value>,
    ) -> Option<Ruling<'p>> {
        let catalog = self.upstreams.catalog();
        let tool = &**catalog.view(&visitor.user.as_ref()?.id, Some(NAME)).tool(tool)?;
        let ruling = match arguments {
            Some(arguments) => policy.decide(&visitor.member, tool, &Arguments::of(&arguments.to_string())),
            None => policy.at_best(&visitor.member, tool),
        };
        ruling.filter(|ruling| ruling.decision >= Decision::Confirm)
    }
}

impl Visitor {
    fn author(&self) -> Result<Author, Problem> {
        let by = self.by()?;
        Ok(Author {
            name: self.signed_in()?.email.clone(),
            is_admin: self.is_admin(),
            now: by.now,
            door: Some(by.door),
        })
    }
}

fn denied(denied: Denied) -> Problem {
    match denied {
        Denied::Spent(wait) => {
            let advice = format!("Try again in {} seconds.", whole_seconds(wait));
            Problem::page(StatusCode::TOO_MANY_REQUESTS, "Your quota is used up", advice)
        }
        Denied::Unavailable => Problem::page(
            StatusCode::SERVICE_UNAVAILABLE,
            "Postern cannot reach its database",
            "Try again in a moment.",
        ),
    }
}

fn id(in_path: &str) -> Result<i64, Problem> {
    in_path.parse().map_err(|_| Problem::not_found())
}

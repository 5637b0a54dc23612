//! A person's own allowances.

use axum::extract::{Path, State};
use axum::response::Response;

pub use super::card::values;
use super::{INBOX, Pressed};
use crate::approval::Allowance;
use crate::db;
use crate::http::console::state::ApprovalPages;
use crate::http::html::page::Fields;
use crate::http::html::{Problem, Visitor};
use crate::identity::User;
use crate::util::clock::{self, Time};

/// One that has ended already is no error: the button was pressed twice.
pub async fn end(
    State(pages): State<ApprovalPages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(form): Fields<Pressed>,
) -> Result<Response, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    if let Some(allowance) = pages.approvals.allowance(&id, now).await? {
        if allowance.user_id != user.id {
            return Err(Problem::not_found());
        }
        pages.approvals.end_allowance(&allowance, Some(&user.email), "ended by the person", now).await?;
    }
    let back = if form.back.is_some() { INBOX } else { "/" };
    Ok(pages.notices.done(&visitor, back, "The allowance has ended. Its calls ask again."))
}

impl ApprovalPages {
    pub(in crate::http::console) async fn allowances(&self, user: &User, now: Time) -> db::Result<Vec<Allowance>> {
        self.coverage.still_in_force(self.approvals.allowances_of_user(&user.id, now).await?).await
    }
}

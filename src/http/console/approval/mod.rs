//! The pages on which people approve and deny calls.

pub mod allowances;
mod call;
mod card;
pub mod decide;
pub mod inbox;
pub mod live;
pub mod page;
pub mod remembered;
mod summary;

use http::StatusCode;
use serde::Deserialize;

pub use summary::Row;

use super::state::ApprovalPages;
use crate::approval::Approval;
use crate::http::html::{Problem, Visitor};
use crate::util::clock;

const INBOX: &str = "/approvals";
const LONGEST_REASON: usize = 1000;
/// On the Approvals page, and so in one decision.
const MAX_TOGETHER: usize = 50;

/// The form of a lone button.
#[derive(Deserialize)]
pub struct Pressed {
    /// Set where it leads back to the Approvals page.
    back: Option<String>,
}

impl ApprovalPages {
    /// An approval that the visitor may see, and whether it is theirs to decide.
    async fn approval_for(&self, visitor: &Visitor, id: &str) -> Result<(Approval, bool), Problem> {
        let user = visitor.signed_in()?;
        if let Some(approval) = self.approvals.get(id, clock::now()).await?
            && let may_decide = self.coverage.may_decide(&approval, user, &visitor.member).await?
            && (may_decide || approval.user_id == user.id || approval.decided_by.as_ref() == Some(&user.email))
        {
            return Ok((self.coverage.settled(approval).await?, may_decide));
        }
        let message =
            format!("Only its caller and their reviewers can see a call, and you are signed in as {}.", user.email);
        Err(Problem::page(StatusCode::NOT_FOUND, "You have no such approval", message))
    }
}

//! The button that revokes an editor or a token.

use super::state::Revoker;
use crate::http::html::{Problem, Visitor};
use crate::identity::grants;
use crate::util::clock;

impl Revoker {
    pub(super) async fn revoke_own(&self, visitor: &Visitor, id: &str) -> Result<(), Problem> {
        self.revoke_of(&visitor.signed_in()?.id, visitor, id).await
    }

    /// One that has ended already is no error: the button was pressed twice.
    pub(super) async fn revoke_of(&self, owner_id: &str, visitor: &Visitor, id: &str) -> Result<(), Problem> {
        if let Some(grant) = grants::find(&self.db, id, clock::now()).await? {
            if grant.user_id != owner_id {
                return Err(Problem::not_found());
            }
            self.admin.tokens.revoke(&visitor.by()?, &id.into()).await?;
        }
        Ok(())
    }
}

//! Checking the password of someone who is signed in already.

use secrecy::SecretString;

use super::{Identity, SignInError, User, password};
use crate::db::{self, Tx, sql};

impl Identity {
    /// Gives the stored hash that it matched. Wrong guesses count as failed sign-ins.
    pub async fn confirm_password(&self, user: &User, given: SecretString) -> Result<String, SignInError> {
        let stored = sql("SELECT password_hash FROM users WHERE id = $1").bind(&user.id);
        let (stored,): (Option<String>,) = stored.one(&self.db).await?;
        let counters = [(&self.failures_by_account, user.email.as_str())];
        self.throttles.take(&counters).await?;
        let is_right = password::verify(given, stored.clone()).await;
        if !matches!(is_right, Ok(false)) {
            self.throttles.give_back(&counters).await;
        }
        let is_right = is_right?;
        stored.filter(|_| is_right).ok_or(SignInError::Wrong)
    }
}

/// False if the password has been replaced since `hash` was read. If not, it stays until `tx` ends.
pub async fn is_still(tx: &mut Tx, user: &User, hash: &str) -> db::Result<bool> {
    let same = sql("UPDATE users SET password_hash = $2 WHERE id = $1 AND password_hash = $2");
    Ok(same.bind(&user.id).bind(hash).run(tx).await? == 1)
}

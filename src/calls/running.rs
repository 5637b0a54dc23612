//! Running calls of the legacy era, which `notifications/cancelled` names by request id.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Calls;
use crate::crypto::sha256_hex;
use crate::db;
use crate::identity::Caller;
use crate::util::clock::{self, Time};

/// Each with when it began.
type Tokens = Vec<(CancellationToken, Time)>;

#[derive(Clone, Default)]
pub struct Running(Arc<Mutex<HashMap<String, Tokens>>>);

/// Lists a call for as long as it is held.
pub struct Entry {
    running: Running,
    key: String,
    token: CancellationToken,
}

fn key(caller: &Caller, session: &str, id: &str) -> String {
    sha256_hex([&caller.grant_id, session, id].join("\n"))
}

impl Running {
    pub fn enter(&self, caller: &Caller, session: &str, id: &str, token: CancellationToken) -> Entry {
        let key = key(caller, session, id);
        self.0.lock().entry(key.clone()).or_default().push((token.clone(), clock::now()));
        Entry { running: self.clone(), key, token }
    }

    /// False if no such call runs here. When two share the id there is no telling which is meant,
    /// and both go on. One that began after `asked` only reuses the id.
    fn cancel(&self, key: &str, asked: Time) -> bool {
        let running = self.0.lock();
        if let Some([(token, began)]) = running.get(key).map(Vec::as_slice)
            && *began <= asked
        {
            token.cancel();
        }
        running.contains_key(key)
    }
}

impl Calls {
    pub async fn cancel(&self, caller: &Caller, session: &str, id: &str) -> db::Result<()> {
        let (key, now) = (key(caller, session, id), clock::now());
        if !self.running.cancel(&key, now)
            && let usage = self.quotas.of(&caller.email)
            && usage.throttle("cancellations", now).is_ok()
        {
            let _db_permit = usage.db_permit().await;
            self.cluster.publish_cancellation(&key, now).await?;
        }
        Ok(())
    }

    /// Cancels the calls here whose cancellation went to another replica.
    pub async fn follow_cancellations(&self) -> db::Result<()> {
        if self.running.0.lock().is_empty() {
            return Ok(());
        }
        for (key, asked) in self.cluster.recent_cancellations().await? {
            self.running.cancel(&key, asked);
        }
        Ok(())
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut running = self.running.0.lock();
        if let Some(calls) = running.get_mut(&self.key) {
            calls.retain(|(token, _)| *token != self.token);
            if calls.is_empty() {
                running.remove(&self.key);
            }
        }
    }
}

//! Running calls of the legacy era, which `notifications/cancelled` names by request id.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Endpoint, Post};
use crate::crypto::sha256_hex;
use crate::db::{self, Durability, Tx, sql};
use crate::mcp::headers;
use crate::util::clock::{self, Time};

/// How long a stored cancellation is looked for.
const KEPT: Duration = Duration::from_secs(10);

/// Each with when it began.
type Calls = Vec<(CancellationToken, Time)>;

#[derive(Clone, Default)]
pub struct Running(Arc<Mutex<HashMap<String, Calls>>>);

/// Lists a call for as long as it is held.
pub struct Entry {
    running: Running,
    key: String,
    token: CancellationToken,
}

fn key(post: &Post, id: &str) -> String {
    sha256_hex(
        [&post.caller.grant_id, headers::single(&post.headers, &headers::SESSION).unwrap_or_default(), id].join("\n"),
    )
}

impl Running {
    pub fn enter(&self, post: &Post, id: &str, token: CancellationToken) -> Entry {
        let key = key(post, id);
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

impl Endpoint {
    pub(super) async fn cancel(&self, post: &Post, id: &str) -> db::Result<()> {
        let (key, now) = (key(post, id), clock::now());
        if !self.running.cancel(&key, now)
            && self.gate.db.is_shared()
            && let usage = self.gate.quotas.of(&post.caller.email)
            && usage.throttle("cancellations", now).is_ok()
        {
            let _db_permit = usage.db_permit().await;
            let store = "INSERT INTO cancellations (call_hash, cancelled_at) VALUES ($1, $2)
                         ON CONFLICT (call_hash) DO UPDATE SET cancelled_at = $2";
            sql(store).bind(&key).bind(now).commit(&self.gate.db, Durability::ProcessCrash).await?;
        }
        Ok(())
    }

    /// Cancels the calls here whose cancellation went to another replica.
    pub async fn follow_cancellations(&self) -> db::Result<()> {
        if self.running.0.lock().is_empty() {
            return Ok(());
        }
        let recent = sql("SELECT call_hash, cancelled_at FROM cancellations WHERE cancelled_at > $1");
        for (key, asked) in recent.bind(clock::now() - KEPT).all::<(String, Time)>(&self.gate.db).await? {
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

pub async fn sweep(tx: &mut Tx, now: Time) -> db::Result<()> {
    sql("DELETE FROM cancellations WHERE cancelled_at < $1").bind(now - KEPT).run(tx).await.map(drop)
}

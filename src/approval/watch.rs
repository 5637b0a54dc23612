//! For the open Approvals pages: whether anything has changed, and who is watching.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::{Approval, Approvals};
use crate::db::{self, Durability, sql};
use crate::util::clock::Time;

/// All the open pages of a process share one query in this time.
pub const WATCH_POLL: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Recent(Mutex<Option<(Instant, Arc<[Approval]>)>>);

impl Approvals {
    /// Everyone's open approvals, as of a moment ago.
    pub async fn recently_open(&self, now: Time) -> db::Result<Arc<[Approval]>> {
        let mut recent = self.recent.0.lock().await;
        match &*recent {
            Some((read, open)) if read.elapsed() < WATCH_POLL => Ok(open.clone()),
            _ => Ok(recent.insert((Instant::now(), self.all_open(now).await?.into())).1.clone()),
        }
    }

    pub async fn mark_watching(&self, user_id: &str, until: Time) -> db::Result<()> {
        let mark = sql("INSERT INTO approval_watchers (user_id, expires_at) VALUES ($1, $2)
                        ON CONFLICT (user_id) DO UPDATE SET expires_at = $2");
        mark.bind(user_id).bind(until).commit(&self.db, Durability::ProcessCrash).await.map(drop)
    }

    /// Whether the person will see a new call without being sent a link.
    pub async fn is_watching(&self, user_id: &str, now: Time) -> db::Result<bool> {
        let watching = sql("SELECT user_id FROM approval_watchers WHERE user_id = $1 AND expires_at > $2");
        Ok(watching.bind(user_id).bind(now).optional::<(String,)>(&self.db).await?.is_some())
    }
}

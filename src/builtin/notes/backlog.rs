//! What a server does for notes in the background.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{Notes, Progress};
use crate::db;
use crate::util::clock;

const AFTER_A_FAILURE: Duration = Duration::from_secs(15);
const BETWEEN_REPORTS: Duration = Duration::from_secs(30);
/// Until then, whoever saved the note is asking for its summary.
const LEFT_AFTER: Duration = Duration::from_secs(20);

impl Notes {
    /// Returns when no note waits for its vectors.
    pub async fn embed_backlog(&self) -> db::Result<()> {
        let (mut reported, mut last_problem) = (Instant::now(), None);
        while let Some(Progress { done, refused, total, problem }) = self.embed_some().await? {
            match &problem {
                None if done + refused == total => break,
                None if reported.elapsed() > BETWEEN_REPORTS => {
                    tracing::info!(done, total, "indexing notes for semantic search");
                    reported = Instant::now();
                }
                None => {}
                Some(why) => {
                    if problem != last_problem {
                        tracing::warn!("the embedding model {why}");
                    }
                    sleep(AFTER_A_FAILURE).await;
                }
            }
            last_problem = problem;
        }
        Ok(())
    }

    pub async fn summarise_backlog(&self) -> db::Result<()> {
        if self.summarise_waiting(clock::now() - LEFT_AFTER).await?.is_some() {
            sleep(AFTER_A_FAILURE).await;
        }
        Ok(())
    }
}

//! Reads the settings file again, on SIGHUP or when `postern reload` asks.
//!
//! The command moves a counter in the database, so it reaches every replica. Each answers in the audit.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::App;
use crate::audit::Record;
use crate::cluster::Area;
use crate::db;
use crate::upstream::Reloaded;
use crate::util::clock;

const RELOADED: &str = "settings.reloaded";
const REFUSED: &str = "settings.reload_refused";
/// After the first answer, by when it is in force and the other replicas have answered too.
const OTHER_REPLICAS: Duration = Duration::from_millis(750);
const ANSWER_WAIT: Duration = Duration::from_secs(5);

pub struct Reloader {
    /// The last request that this process has answered.
    answered: AtomicI64,
    turn: Mutex<()>,
}

/// What one server did.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// Absent for a signal.
    request: Option<i64>,
    pub upstreams: Reloaded,
    /// Other keys that differ from those in force.
    pub needs_restart: Vec<String>,
    /// Why nothing was changed.
    pub mistake: Option<String>,
}

impl Reloader {
    pub async fn new(app: &App) -> db::Result<Arc<Reloader>> {
        Ok(Arc::new(Reloader { answered: Area::Settings.revision(&app.db).await?.into(), turn: Mutex::default() }))
    }

    pub async fn follow_requests(&self, app: &App) -> db::Result<()> {
        let request = Area::Settings.revision(&app.db).await?;
        if request != self.answered.load(Ordering::Relaxed) {
            self.reload(app, Some(request)).await?;
            self.answered.store(request, Ordering::Relaxed);
        }
        Ok(())
    }

    pub async fn reload(&self, app: &App, request: Option<i64>) -> db::Result<()> {
        let _turn = self.turn.lock().await;
        let door = if request.is_some() { "command line" } else { "signal" };
        let record =
            |name: &str, answer: serde_json::Value| Record::event(clock::now(), name, None, answer).through(door);
        match app.config.read_again() {
            Ok(config) => {
                let needs_restart = Vec::from_iter(app.config.differences(&config).into_iter().map(String::from));
                if !needs_restart.is_empty() {
                    tracing::warn!("only a restart applies the changes to {}", needs_restart.join(", "));
                }
                let answer = |upstreams: &Reloaded| {
                    record(
                        RELOADED,
                        json!({ "request": request, "upstreams": upstreams, "needs_restart": needs_restart }),
                    )
                };
                let Reloaded { added, changed, removed } = app.upstreams.reload(config.upstreams, answer).await?;
                tracing::info!(?added, ?changed, ?removed, "reloaded the upstreams");
            }
            Err(mistake) => {
                tracing::error!(%mistake, "the settings were not reloaded");
                let answer = record(REFUSED, json!({ "request": request, "mistake": mistake.0 }));
                app.audit.commit_with(app.db.begin().await?, answer).await?;
            }
        }
        Ok(())
    }
}

/// Asks every running server to reload, and gives their answers.
pub async fn request_reload(app: &App) -> db::Result<Vec<Answer>> {
    let (started, since) = (Instant::now(), app.audit.checkpoint().await?.seq);
    let mut tx = app.db.begin().await?;
    Area::Settings.bump(&mut tx).await?;
    let request = Area::Settings.revision(&mut tx).await?;
    tx.commit().await?;
    let answers = async || {
        let details = app.audit.event_details([RELOADED, REFUSED], since).await?;
        let answers = details.iter().filter_map(|detail| serde_json::from_str::<Answer>(detail).ok());
        db::Result::Ok(Vec::from_iter(answers.filter(|answer| answer.request >= Some(request))))
    };
    while answers().await?.is_empty() && started.elapsed() < ANSWER_WAIT {
        sleep(Duration::from_millis(50)).await;
    }
    sleep(OTHER_REPLICAS).await;
    answers().await
}

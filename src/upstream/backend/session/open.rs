//! Opens a session: finds out which era and transport the server speaks, and shakes hands where it must.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Demux, Fault, Session, Signals, Transport, late};
use crate::config::{self, Config, KeyPlace, Program};
use crate::crypto::Token;
use crate::limits::MemoryBudget;
use crate::mcp::{Object, Version};
use crate::upstream::Failure;
use crate::upstream::backend::http::{HttpServer, SseSession};
use crate::upstream::backend::stdio::{ChildLog, Pipes, Process, ProcessSlots, Startup};
use crate::upstream::sandbox::{Owner, Sandbox, backups};

/// Some older servers never answer a method that they do not know.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const HTTP_TIMEOUT: Duration = Duration::from_secs(15);
/// A child may have to download itself first.
const STDIO_TIMEOUT: Duration = Duration::from_secs(120);

/// What it takes to open sessions to one upstream.
pub struct Dialer {
    target: Target,
    pub(super) timeout: Duration,
    pub(super) is_shared: bool,
    pub reply_limit: ByteSize,
    memory: Arc<MemoryBudget>,
    pub tasks: TaskTracker,
    /// The child is of the legacy era, or did not survive the probe.
    skips_probe: AtomicBool,
    /// As the last session that was opened could.
    keeps_state: AtomicBool,
}

pub enum Target {
    Http(HttpServer),
    Stdio { sandbox: Box<Sandbox>, slots: ProcessSlots, log: Arc<ChildLog> },
}

impl Target {
    pub fn child(config: &Arc<Config>, upstream: &str, program: &Program, key: Option<&KeyPlace>) -> Target {
        Target::Stdio {
            sandbox: Box::new(Sandbox {
                config: config.clone(),
                upstream: upstream.to_owned(),
                program: program.clone(),
                key_variable: if let Some(KeyPlace::Variable(name)) = key { Some(name.clone()) } else { None },
            }),
            slots: ProcessSlots::new(program.max_processes),
            log: Arc::new(ChildLog::new(upstream, program)),
        }
    }
}

impl Dialer {
    pub fn new(
        target: Target,
        settings: &config::Upstream,
        reply_limit: ByteSize,
        memory: Arc<MemoryBudget>,
        tasks: TaskTracker,
    ) -> Dialer {
        Dialer {
            keeps_state: matches!(target, Target::Stdio { .. }).into(),
            target,
            timeout: settings.timeout,
            is_shared: settings.shared,
            reply_limit,
            memory,
            tasks,
            skips_probe: false.into(),
        }
    }

    /// Whether each person needs a session of their own, as far as is known.
    pub fn keeps_people_apart(&self) -> bool {
        !self.is_shared && self.keeps_state.load(Ordering::Relaxed)
    }

    /// From here on, an idle child may be stopped to make way for another.
    pub fn register(&self, session: &Arc<Session>) {
        if let Target::Stdio { slots, .. } = &self.target {
            slots.register(session);
        }
    }

    pub fn http(&self) -> Option<&HttpServer> {
        match &self.target {
            Target::Http(server) => Some(server),
            Target::Stdio { .. } => None,
        }
    }

    /// How many sessions one account may have.
    pub(super) fn max_sessions(&self) -> usize {
        match &self.target {
            Target::Stdio { sandbox, .. } if self.is_shared => sandbox.program.max_processes,
            _ => 1,
        }
    }

    /// Whether its child could read a backup that has been made since it started. A sandbox cannot be narrowed later.
    pub fn is_outdated(&self, session: &Session) -> bool {
        session.backups != self.backups()
    }

    fn backups(&self) -> Option<SystemTime> {
        match &self.target {
            Target::Stdio { sandbox, .. } if sandbox.program.sandbox => backups::version(&sandbox.config),
            _ => None,
        }
    }

    /// The session closes with `parent` at the latest.
    pub async fn open(
        &self,
        signals: &Arc<Signals>,
        token: Option<&Token>,
        parent: &CancellationToken,
        is_for_a_call: bool,
    ) -> Result<Arc<Session>, Fault> {
        let max_wait = if self.http().is_some() {
            HTTP_TIMEOUT.min(self.timeout)
        } else {
            STDIO_TIMEOUT.min(self.timeout.max(HTTP_TIMEOUT))
        };
        let startup = Startup::default();
        let attempt = || async {
            let mut session = self.connect(signals, token, parent, is_for_a_call, &startup).await?;
            session.present(token);
            // Stops the child if the handshake fails or is given up.
            let unfinished = session.closed.clone().drop_guard();
            self.shake_hands(&mut session, max_wait).await?;
            unfinished.disarm();
            Ok(session)
        };
        let attempts = async {
            let probes = !self.skips_probe.load(Ordering::Relaxed);
            match attempt().await {
                // Some children quit unless their first message is `initialize`.
                Err(_) if probes && self.skips_probe.load(Ordering::Relaxed) => attempt().await,
                opened => opened,
            }
        };
        match timeout(max_wait, attempts).await {
            Ok(Ok(session)) => {
                self.keeps_state.store(session.keeps_state(), Ordering::Relaxed);
                let session = Arc::new(session);
                self.tasks.spawn(session.clone().listen());
                Ok(session)
            }
            // Whatever became of the handshake, no call has been sent.
            Ok(Err(Fault::Failed(Failure::MayHaveRun(cause) | Failure::NotRun(cause)))) => {
                Err(Failure::NotRun(startup.explain(cause)).into())
            }
            Ok(Err(fault)) => Err(fault),
            Err(_) => Err(Failure::NotRun(startup.explain(late(max_wait))).into()),
        }
    }

    async fn connect(
        &self,
        signals: &Arc<Signals>,
        key: Option<&Token>,
        parent: &CancellationToken,
        is_for_a_call: bool,
        startup: &Startup,
    ) -> Result<Session, Failure> {
        let demux = Arc::new(Demux::new(signals.clone(), self.memory.clone()));
        let (closed, backups) = (parent.child_token(), self.backups());
        let transport = match &self.target {
            Target::Http(server) => Transport::Http(server.session()),
            Target::Stdio { sandbox, slots, log } => {
                let slot = closed.run_until_cancelled(slots.take(is_for_a_call)).await;
                let slot = slot.ok_or_else(|| Failure::NotRun("Postern is stopping".into()))??;
                let nobodys = if self.is_shared { Owner::Team } else { Owner::Postern };
                let owner = signals.owner.as_deref().map_or(nobodys, Owner::Person);
                let pipes = tokio::task::block_in_place(|| Process::start(sandbox, owner, key)).and_then(|process| {
                    Pipes::start(
                        self,
                        process,
                        key.map_or_else(|| log.clone(), |key| Arc::new(log.hiding(key))),
                        startup.for_new_child(),
                        slot,
                        demux.clone(),
                        closed.clone(),
                    )
                });
                Transport::Stdio(
                    pipes.map_err(|error| Failure::NotRun(format!("its `command` cannot be started: {error}")))?,
                )
            }
        };
        Ok(Session {
            transport,
            version: Version::MODERN,
            capabilities: Object::default(),
            instructions: Default::default(),
            demux,
            last_id: AtomicU64::new(0),
            backups,
            closed,
        })
    }

    async fn shake_hands(&self, session: &mut Session, max_wait: Duration) -> Result<(), Fault> {
        let probe_timeout = PROBE_TIMEOUT.min(self.timeout / 2);
        if !self.skips_probe.load(Ordering::Relaxed) && session.discover(probe_timeout).await? {
            return Ok(());
        }
        self.skips_probe.store(self.http().is_none(), Ordering::Relaxed);
        let refusal = match session.initialize(max_wait).await {
            Err(fault @ Fault::Rejected(_)) => fault,
            Ok(false) => Failure::NotRun("it refused `initialize`".into()).into(),
            initialized => return initialized.map(drop),
        };
        if let (Fault::Rejected(rejection), Transport::Http(http)) = (&refusal, &session.transport)
            && rejection.may_mean_sse()
            && let Some(sse) = SseSession::open(http.fresh(), session.demux.clone(), session.closed.clone()).await?
        {
            session.transport = Transport::Sse(sse);
            return if session.initialize(max_wait).await? { Ok(()) } else { Err(refusal) };
        }
        // A modern server that was slow to start has missed the probe.
        self.skips_probe.store(false, Ordering::Relaxed);
        if session.discover(probe_timeout).await? { Ok(()) } else { Err(refusal) }
    }
}

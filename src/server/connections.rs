//! Bounds the open connections. One on which nobody has shown a valid token or session is
//! anonymous, and the oldest of those make way for new ones. So strangers cannot keep anyone out.
//! Nor can one user, whose connections past half of all stay anonymous.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use http::Extensions;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::config::Limits;
use crate::telemetry::{Limit, METRICS};

/// Time for a new connection to show who it is, however fast others arrive.
const GRACE: Duration = Duration::from_millis(250);
const LOOK_AGAIN: Duration = Duration::from_millis(2);

pub struct Connections {
    most: usize,
    most_anonymous: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_number: u64,
    vouched: usize,
    by_user: HashMap<String, usize>,
    anonymous: BTreeMap<u64, (Instant, Arc<Notify>)>,
}

pub struct Place {
    connections: Arc<Connections>,
    number: u64,
    user: OnceLock<String>,
    evicted: Arc<Notify>,
}

impl Connections {
    pub fn new(most: usize, most_anonymous: usize) -> Arc<Connections> {
        Arc::new(Connections { most, most_anonymous: most_anonymous.max(1), state: Mutex::default() })
    }

    /// Raises the limit on open files as far as is needed and allowed, and stays within it.
    pub fn within(limits: &Limits) -> nix::Result<Arc<Connections>> {
        // A call in flight has a connection to its upstream too.
        let (wanted, others) = (u64::from(limits.connections), u64::from(limits.total_calls_in_flight) + 1024);
        let (mut files, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let needed = (wanted + others).min(hard);
        if files < needed && setrlimit(Resource::RLIMIT_NOFILE, needed, hard).is_ok() {
            files = needed;
        }
        let most = wanted.min(files - others.min(files / 2));
        if most < wanted / 2 {
            tracing::warn!(files, connections = most, "the limit on open files lowers `limits.connections`");
        }
        Ok(Connections::new(most as usize, limits.anonymous_connections as usize))
    }

    /// `None` if all places are taken by people who are signed in.
    pub(super) async fn admit(self: &Arc<Self>) -> Option<Arc<Place>> {
        loop {
            if let Ok(admitted) = self.try_admit() {
                return admitted;
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// `Err` while the connection that would make way is too new.
    fn try_admit(self: &Arc<Self>) -> Result<Option<Arc<Place>>, ()> {
        let mut state = self.state.lock();
        if state.anonymous.len() >= self.most_anonymous || state.anonymous.len() + state.vouched >= self.most {
            let Some(oldest) = state.anonymous.first_entry() else {
                METRICS.overloaded(Limit::Connections);
                return Ok(None);
            };
            if oldest.get().0.elapsed() < GRACE {
                return Err(());
            }
            oldest.remove().1.notify_one();
            METRICS.overloaded(Limit::AnonymousConnections);
        }
        state.last_number += 1;
        let (number, evicted) = (state.last_number, Arc::new(Notify::new()));
        state.anonymous.insert(number, (Instant::now(), evicted.clone()));
        METRICS.connections.inc();
        Ok(Some(Arc::new(Place { connections: self.clone(), number, user: OnceLock::new(), evicted })))
    }
}

/// Says that the request's sender is signed in.
pub fn vouch(request: &Extensions, user: &str) {
    if let Some(place) = request.get::<Arc<Place>>().filter(|place| place.user.get().is_none()) {
        let mut state = place.connections.state.lock();
        let held = state.by_user.get(user).copied().unwrap_or(0);
        if held < place.connections.most.div_ceil(2) && state.anonymous.remove(&place.number).is_some() {
            state.vouched += 1;
            state.by_user.insert(place.user.get_or_init(|| user.into()).clone(), held + 1);
        }
    }
}

impl Place {
    pub async fn evicted(&self) {
        self.evicted.notified().await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.connections.state.lock();
        state.anonymous.remove(&self.number);
        if let Some((user, held)) = self.user.take().and_then(|user| state.by_user.remove_entry(&user)) {
            state.vouched -= 1;
            state.by_user.extend((held > 1).then(|| (user, held - 1)));
        }
        METRICS.connections.dec();
    }
}

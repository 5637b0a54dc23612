//! Where a call runs. It starts on its connection's task, which saves two hand-offs. It moves to a task
//! of its own once the connection may not poll it any more, so that it always ends and is recorded.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::gate::Outcome;

pub struct CallTask {
    state: State,
    tasks: TaskTracker,
}

enum State {
    Inline(BoxFuture<'static, Outcome>),
    Spawned(JoinHandle<Outcome>),
    /// `None` if it panicked.
    Ended(Option<Outcome>),
}

impl CallTask {
    pub fn new(call: BoxFuture<'static, Outcome>, tasks: TaskTracker) -> CallTask {
        CallTask { state: State::Inline(call), tasks }
    }

    /// Runs the call until it has ended. Nothing is lost if this is dropped.
    pub async fn run(&mut self) {
        self.state = State::Ended(match &mut self.state {
            State::Inline(call) => AssertUnwindSafe(call).catch_unwind().await.ok(),
            State::Spawned(task) => task.await.ok(),
            State::Ended(_) => return,
        });
    }

    /// After [`CallTask::run`]. `None` if it panicked.
    pub fn take_outcome(&mut self) -> Option<Outcome> {
        match &mut self.state {
            State::Ended(outcome) => outcome.take(),
            State::Inline(_) | State::Spawned(_) => None,
        }
    }

    pub fn detach(&mut self) {
        self.state = match std::mem::replace(&mut self.state, State::Ended(None)) {
            State::Inline(call) if let Ok(runtime) = Handle::try_current() => {
                State::Spawned(self.tasks.spawn_on(call, &runtime))
            }
            other => other,
        };
    }
}

impl Drop for CallTask {
    fn drop(&mut self) {
        self.detach();
    }
}

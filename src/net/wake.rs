//! For futures that wake each other within one task. Tokio would queue the task again, and wake another
//! thread to take it, which costs more than the poll does.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

/// After this many polls in a row, other tasks get their turn.
const MAX_POLLS: usize = 8;
const POLLING: u8 = 1;
const WOKEN: u8 = 2;

/// Turns a wake-up that comes during a poll into another poll.
pub struct Repoller {
    shared: Arc<Shared>,
    waker: Waker,
}

#[derive(Default)]
struct Shared {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Default for Repoller {
    fn default() -> Repoller {
        let shared = Arc::<Shared>::default();
        Repoller { waker: shared.clone().into(), shared }
    }
}

impl Repoller {
    /// Once `poll` is ready, the task is not woken for it any more.
    pub fn poll<T>(&self, context: &Context<'_>, mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        let Shared { state, task } = &*self.shared;
        task.register(context.waker());
        for _ in 0..MAX_POLLS {
            state.swap(POLLING, Ordering::AcqRel);
            let polled = poll(&mut Context::from_waker(&self.waker));
            if polled.is_ready() {
                task.take();
            }
            if state.swap(0, Ordering::AcqRel) & WOKEN == 0 || polled.is_ready() {
                return polled;
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.fetch_or(WOKEN, Ordering::AcqRel) & POLLING == 0 {
            self.task.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Task(AtomicU8);

    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// How often it is polled and how often its task is woken, if it wakes itself `during` times and then once later.
    fn polls_and_wakes(during: usize) -> (usize, u8) {
        let (task, repoller, mut wakers) = (Arc::<Task>::default(), Repoller::default(), Vec::new());
        let polled = repoller.poll(&Context::from_waker(&task.clone().into()), |context| {
            wakers.push(context.waker().clone());
            if wakers.len() <= during {
                context.waker().wake_by_ref();
            }
            Poll::<()>::Pending
        });
        assert!(polled.is_pending());
        wakers[0].wake_by_ref();
        (wakers.len(), task.0.load(Ordering::Relaxed))
    }

    #[test]
    fn no_wake_up_is_lost_and_none_loops_for_ever() {
        assert_eq!([0, 2, 1000].map(polls_and_wakes), [(1, 1), (3, 1), (MAX_POLLS, 2)]);
    }
}

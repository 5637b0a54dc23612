//! How fast a server may say what nobody asked for. Past that it is read more slowly, or not heard.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A token bucket of bytes, in which a message counts for at least `smallest`.
pub struct ByteRate {
    per_second: u32,
    burst: Duration,
    smallest: usize,
    /// When the bucket is full again.
    full_at: Mutex<Instant>,
}

impl ByteRate {
    /// Of one session or child: 2,000 messages or 8 MiB a second.
    pub fn for_notifications() -> ByteRate {
        ByteRate::new(8 << 20, Duration::from_secs(1), 4 << 10)
    }

    /// Of all of an upstream's children: 100 lines or 16 KiB a second, after 30 seconds' worth at once.
    pub fn for_log() -> ByteRate {
        ByteRate::new(16 << 10, Duration::from_secs(30), 160)
    }

    /// Of what one child writes to stderr.
    pub fn for_stderr() -> ByteRate {
        ByteRate::new(4 << 20, Duration::from_secs(2), 128)
    }

    fn new(per_second: u32, burst: Duration, smallest: usize) -> ByteRate {
        ByteRate { per_second, burst, smallest, full_at: Instant::now().into() }
    }

    /// Waits for as long as the message has taken the server past its rate.
    pub async fn throttle(&self, bytes: usize) {
        let wait = self.charge(bytes, Duration::MAX).unwrap_or_default();
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
    }

    pub fn admits(&self, bytes: usize) -> bool {
        self.charge(bytes, Duration::ZERO).is_some()
    }

    /// The wait, unless it is longer than `longest`.
    fn charge(&self, bytes: usize, longest: Duration) -> Option<Duration> {
        let cost = Duration::from_secs_f64(bytes.max(self.smallest) as f64 / f64::from(self.per_second));
        let (mut full_at, now) = (self.full_at.lock(), Instant::now());
        let debt = full_at.saturating_duration_since(now) + cost;
        let wait = Some(debt.saturating_sub(self.burst)).filter(|wait| *wait <= longest)?;
        *full_at = now + debt;
        Some(wait)
    }
}

//! Local passwords, hashed with Argon2id off the async threads.

use argon2::password_hash::{PasswordHasher, phc};
use argon2::{Algorithm, Argon2, Block, Params, Version};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;

use super::SignInError;
use crate::telemetry::{Limit, METRICS};

/// Each hash takes 19 MiB and a core, and signed-in users' calls must go on meanwhile.
static HASHING: Semaphore = Semaphore::const_new(2);
/// Checks that run or wait. Past this many, a flood is refused and not queued.
static CHECKS: Semaphore = Semaphore::const_new(32);

pub struct PasswordHash(String);

impl PasswordHash {
    /// `Err` tells the person what is wrong.
    pub async fn new(password: SecretString) -> Result<PasswordHash, &'static str> {
        if !(8..=1024).contains(&password.expose_secret().chars().count()) {
            return Err("a password needs at least 8 characters, and at most 1024");
        }
        let hash = move || Some(Argon2::default().hash_password(password.expose_secret().as_bytes()).ok()?.to_string());
        in_turn(hash).await.map(PasswordHash).ok_or("the password could not be hashed")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Takes as long without a stored hash, so that timing does not tell who has an account.
pub(super) async fn verify(password: SecretString, stored: Option<String>) -> Result<bool, SignInError> {
    let _place = CHECKS.try_acquire().map_err(|_| {
        METRICS.overloaded(Limit::SignIns);
        SignInError::Busy
    })?;
    let verify = move || {
        let password = password.expose_secret().as_bytes();
        let Some(stored) = stored else { return derive(Params::default(), password, &[0; 16]).and(None) };
        let stored = phc::PasswordHash::new(&stored).ok()?;
        // `Output` compares in constant time.
        (derive(Params::try_from(&stored).ok()?, password, &stored.salt?)? == stored.hash?).then_some(())
    };
    Ok(in_turn(verify).await.is_some())
}

fn derive(params: Params, password: &[u8], salt: &[u8]) -> Option<phc::Output> {
    // Past 32 MiB, glibc maps a block by itself and returns it when freed. Smaller ones pile up
    // in its arenas under a flood of guesses. The spare part is never touched.
    let mut memory = Vec::with_capacity((33 << 20) / Block::SIZE);
    memory.resize(params.block_count(), Block::default());
    let mut output = vec![0; params.output_len().unwrap_or(Params::DEFAULT_OUTPUT_LEN)];
    let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
    argon2.hash_password_into_with_memory(password, salt, &mut output, memory).ok()?;
    phc::Output::new(&output).ok()
}

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> Option<T> + Send + 'static) -> Option<T> {
    let turn = HASHING.acquire().await.ok()?;
    // The turn goes with the work: a client that hangs up must not free it early.
    let work = move || {
        let _turn = turn;
        work()
    };
    tokio::task::spawn_blocking(work).await.ok()?
}

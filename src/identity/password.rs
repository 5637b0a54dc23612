//! Local passwords, hashed with Argon2id off the async threads.

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier, phc};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;

/// Each hash takes 19 MiB and a core, and signed-in users' calls must go on meanwhile.
static HASHING: Semaphore = Semaphore::const_new(2);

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
pub(super) async fn verify(password: SecretString, stored: Option<String>) -> bool {
    let verify = move || {
        let password = password.expose_secret().as_bytes();
        match stored {
            Some(stored) => Argon2::default().verify_password(password, &phc::PasswordHash::new(&stored).ok()?).ok(),
            None => Argon2::default().hash_password(password).ok().and(None),
        }
    };
    in_turn(verify).await.is_some()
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

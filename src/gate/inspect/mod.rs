//! The guards' stages: a call's arguments before any approval, and its result before that leaves.

mod arguments;
mod result;

use std::sync::Arc;

use serde_json::Value;

pub use arguments::{Inspected, Stopped};

use crate::audit::{CallRecord, GuardAction};
use crate::guard::{Memory, SecretKinds};
use crate::identity::Identity;
use crate::policy::Policies;
use crate::upstream::Upstreams;

#[derive(Clone)]
pub struct Inspector {
    pub policies: Arc<Policies>,
    pub identity: Arc<Identity>,
    pub upstreams: Arc<Upstreams>,
    pub memory: Arc<Memory>,
}

fn note_secrets(record: &mut CallRecord, key: &str, action: GuardAction, kinds: &SecretKinds) {
    record.note_guard(action);
    record.note(key, Value::from_iter(kinds.iter().map(String::as_str)));
}

//! Upstreams that fail, over HTTP and stdio, and how their state is shown.

mod calls;
mod states;

use crate::harness::Answer;

/// Asserts a refusal's code, and that its message names the upstream and says why.
fn assert_refused(answer: &Answer, code: &str, upstream: &str, cause: &str) {
    let refusal = answer.refusal();
    let message = refusal["message"].as_str().unwrap();
    assert!(refusal["code"] == code && message.contains(upstream) && message.contains(cause), "{refusal}");
}

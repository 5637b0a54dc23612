//! The `[limits]` and `[lifetimes]` tables.

use bytesize::ByteSize;
use serde::Deserialize;

use super::{Period, Rate};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub request_body: ByteSize,
    pub upstream_reply: ByteSize,
    pub json_depth: u16,
    pub calls_in_flight: u32,
    pub total_calls_in_flight: u32,
    pub connections: u32,
    pub anonymous_connections: u32,
    pub request_memory: ByteSize,
    pub pending_approvals: u32,
    pub header_timeout: Period,
    pub body_timeout: Period,
    pub approval_wait: Period,
    pub input_wait: Period,
    pub open_streams: u32,
    pub subscriptions: u32,
    pub audited_refusals: u32,
    pub sign_in_failures_per_account: Vec<Rate>,
    pub sign_in_failures_per_address: Vec<Rate>,
    pub registrations_per_address: Vec<Rate>,
    pub registrations_per_server: Vec<Rate>,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            request_body: ByteSize::mib(8),
            upstream_reply: ByteSize::mib(32),
            json_depth: 128,
            calls_in_flight: 64,
            total_calls_in_flight: 2048,
            connections: 20_000,
            anonymous_connections: 1024,
            request_memory: ByteSize::mib(256),
            pending_approvals: 50,
            header_timeout: Period::seconds(10),
            body_timeout: Period::seconds(60),
            approval_wait: Period::seconds(45),
            input_wait: Period::minutes(10),
            open_streams: 1000,
            subscriptions: 1000,
            audited_refusals: 600,
            sign_in_failures_per_account: vec![Rate::per_minute(5), Rate::per_hour(30)],
            sign_in_failures_per_address: vec![Rate::per_minute(30)],
            registrations_per_address: vec![Rate::per_minute(60), Rate::per_hour(600)],
            registrations_per_server: vec![Rate::per_minute(600), Rate::per_day(20_000)],
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lifetimes {
    pub access_token: Period,
    pub grant: Period,
    pub grant_idle: Period,
    pub script_token: Period,
    pub invitation: Period,
    pub browser_session: Period,
    pub unused_registration: Period,
    /// Without it, the audit is kept for ever.
    pub audit: Option<Period>,
}

impl Default for Lifetimes {
    fn default() -> Lifetimes {
        Lifetimes {
            access_token: Period::minutes(60),
            grant: Period::days(90),
            grant_idle: Period::days(30),
            script_token: Period::days(90),
            invitation: Period::days(7),
            browser_session: Period::minutes(12 * 60),
            unused_registration: Period::days(1),
            audit: None,
        }
    }
}

//! MCP's wire format. Payloads stay JSON text, so that what is forwarded arrives as it was sent.

pub mod apps;
mod call;
mod capabilities;
mod endpoint;
pub mod headers;
pub mod json;
mod message;
mod object;
mod version;

use serde_json::Value;

pub use call::{Call, CallResult, Kind};
pub use capabilities::{Capabilities, List, LogLevel};
pub use endpoint::Endpoint;
pub use message::{Message, Reply, RpcError, notification, request, response};
pub use object::Object;
pub use version::Version;

/// The `_meta` keys that take the place of `initialize` in the modern era.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
}

/// How Postern names itself, as a server and as a client.
pub fn implementation() -> Value {
    serde_json::json!({ "name": "postern", "version": env!("CARGO_PKG_VERSION") })
}

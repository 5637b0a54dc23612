//! Postern's `mcp`, without the parts that need a connection.

#[path = "../../../../src/mcp/headers.rs"]
pub mod headers;
#[path = "../../../../src/mcp/json.rs"]
pub mod json;
#[path = "../../../../src/mcp/message.rs"]
pub mod message;
#[path = "../../../../src/mcp/object.rs"]
mod object;
#[path = "../../../../src/mcp/version.rs"]
mod version;

pub use message::RpcError;
pub use object::Object;
use version::Version;

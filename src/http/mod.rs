//! The doors that speak HTTP: MCP, OAuth, the admin API and the pages, behind one server.

pub mod api;
pub mod console;
mod html;
pub mod mcp;
pub mod oauth;
pub mod server;

//! Remote servers behind the gate.

mod apps;
mod calls;
mod catalog;
mod instructions;
mod replies;
mod route;
mod schemas;
mod sessions;
mod sse;
mod streams;

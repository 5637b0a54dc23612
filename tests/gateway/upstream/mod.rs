//! Remote servers behind the gate.

mod calls;
mod catalog;
mod route;
mod streams;

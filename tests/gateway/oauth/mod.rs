//! The authorization server, as editors meet it.

pub mod app;

mod authorize;
mod clients;
mod codes;
mod discovery;
mod documents;
mod services;
mod tokens;

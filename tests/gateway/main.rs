//! Tests that use the real binary as its users do, each on a database of its own.
//!
//! They run on SQLite, or on the PostgreSQL server that `TEST_DATABASE_URL` names.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is how a test fails")]

mod harness;

mod accounts;
mod api;
mod approval;
mod audit;
mod board;
mod bridge;
mod cli;
mod contract;
mod endpoint;
mod ends;
mod guard;
mod health;
mod hosting;
mod layers;
mod network;
mod notes;
mod oauth;
mod openapi;
mod pages;
mod pins;
mod policy;
mod promises;
mod provider;
mod quota;
mod relay;
mod reload;
mod review;
mod routes;
mod stdio;
mod stored;
mod tools;
mod toolsets;
mod upstream;

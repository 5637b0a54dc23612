//! The admin API.

mod audit;
mod audit_index;
mod people;

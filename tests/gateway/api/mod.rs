//! The admin API.

mod people;

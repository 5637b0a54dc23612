//! Postern's `board`, without storage and tools. The checks are in here because `Document` is private to it.

#![allow(dead_code)]

#[path = "../../../../src/board/address.rs"]
mod address;
#[path = "../../../../src/board/draft.rs"]
mod draft;
#[path = "edits.rs"]
pub mod edits;
#[path = "exports.rs"]
pub mod exports;
#[path = "../../../../src/board/freshness.rs"]
mod freshness;
#[path = "../../../../src/board/markdown/mod.rs"]
mod markdown;
#[path = "../../../../src/board/model.rs"]
mod model;
#[path = "request.rs"]
mod request;
#[path = "../../../../src/board/size.rs"]
mod size;
#[path = "../../../../src/board/value.rs"]
mod value;

use model::{Board, Card, Kind, Property, Schema};
use value::{Moment, Value};

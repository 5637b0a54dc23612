//! Postern's `board`, without storage and tools. The checks are in here because `Document` is private to it.

#![allow(dead_code)]

#[path = "../../../../src/builtin/board/address.rs"]
mod address;
#[path = "../../../../src/builtin/board/draft.rs"]
mod draft;
#[path = "edits.rs"]
pub mod edits;
#[path = "exports.rs"]
pub mod exports;
#[path = "../../../../src/builtin/board/freshness.rs"]
mod freshness;
#[path = "../../../../src/builtin/board/markdown/mod.rs"]
mod markdown;
#[path = "../../../../src/builtin/board/model.rs"]
mod model;
#[path = "request.rs"]
mod request;
#[path = "../../../../src/builtin/board/size.rs"]
mod size;
#[path = "../../../../src/builtin/board/value.rs"]
mod value;

use model::{Board, Card, Kind, Property, Schema};
use value::{Moment, Value};

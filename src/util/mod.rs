//! Small helpers that know nothing of the product.

pub mod allocator;
pub mod child;
pub mod clock;
pub mod output;
pub mod spreadsheet;
pub mod text;

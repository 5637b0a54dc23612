//! Small helpers that know nothing of the product.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub mod allocator;
pub mod child;
pub mod clock;
pub mod output;
pub mod spreadsheet;
pub mod text;

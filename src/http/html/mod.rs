//! What every page is made of, whether the console or OAuth serves it.

mod cookies;
pub mod markdown;
pub mod page;
mod pages;
pub mod text;
mod visitor;

pub use cookies::SessionCookie;
pub use page::{Choice, Problem, render};
pub use pages::{Access, Pages};
pub use text::Visible;
pub use visitor::{Notice, Unsent, Visitor};

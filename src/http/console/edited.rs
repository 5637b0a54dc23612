//! Which fields of a form its person has changed. Only those are sent on, so a form undoes nobody's work, and
//! mangles no value that it cannot show exactly. Each field comes with `original.NAME`, a hash of its first text.

use std::collections::HashMap;

use crate::crypto;

pub type Typed = HashMap<String, String>;

/// A box that is not ticked sends nothing.
pub fn changed(typed: &Typed, name: &str) -> Option<String> {
    let text = typed.get(name).map_or(String::new(), |text| text.replace("\r\n", "\n"));
    typed.get(&format!("original.{name}")).filter(|original| **original != hash(&text)).map(|_| text)
}

/// Browsers send each line break as CRLF.
pub fn hash(text: &str) -> String {
    crypto::sha256_hex(text.replace("\r\n", "\n").replace('\r', "\n"))[..16].into()
}

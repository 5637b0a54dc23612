//! Imports point down the table in `docs/internals/architecture.md`, and folders make no circles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top. Each door under `http` counts as a folder of its own.
const LAYERS: [&str; 6] = [
    "cli app",
    "bridge http::server http::mcp http::oauth http::api http::console http::html",
    "gate calls admin",
    "upstream builtin",
    "identity policy approval guard quota limits audit",
    "cluster db mcp search config crypto net telemetry util",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The folders that a text names by a path from `crate`.
fn named_in(text: &str) -> BTreeSet<String> {
    let path = Regex::new(r"crate::(http::)?(\w+|\{[^;]*\};)").unwrap();
    let (nested, first) = (Regex::new(r"::\{[^{}]*\}").unwrap(), Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap());
    let mut named = BTreeSet::new();
    for found in path.captures_iter(text) {
        let prefix = found.get(1).map_or("", |prefix| prefix.as_str());
        let list = nested.replace_all(&found[2], "");
        named.extend(first.captures_iter(&list).map(|name| format!("{prefix}{}", &name[1])));
    }
    named
}

/// Each folder with its layer and the other folders that it imports.
fn imports() -> BTreeMap<&'static str, (usize, BTreeSet<String>)> {
    let folders = LAYERS.iter().enumerate().flat_map(|(layer, names)| names.split(' ').map(move |name| (name, layer)));
    let read = |(name, layer): (&'static str, usize)| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name.replace("::", "/"));
        let named = sources(&folder).into_iter().flat_map(|file| named_in(&fs::read_to_string(file).unwrap()));
        (name, (layer, named.filter(|other| other != name).collect()))
    };
    folders.map(read).collect()
}

#[test]
fn imports_are_found_in_each_form() {
    let text =
        "use crate::db::{self, Tx};\nuse crate::{net, mcp::{a, b}};\nuse crate::http::{api, oauth}; crate::util::x()";
    assert_eq!(Vec::from_iter(named_in(text)), ["db", "http::api", "http::oauth", "mcp", "net", "util"]);
}

#[test]
fn no_import_points_up_the_layers() {
    let imports = imports();
    for (folder, (layer, others)) in &imports {
        for other in others {
            let (its_layer, _) = imports.get(other.as_str()).unwrap_or_else(|| panic!("{other} is in no layer"));
            assert!(its_layer >= layer, "{folder} imports {other}, which is above it");
        }
    }
}

#[test]
fn folders_make_no_circle() {
    let mut left = imports();
    while let Some(folder) = left
        .iter()
        .find(|(_, (_, others))| others.iter().all(|other| !left.contains_key(other.as_str())))
        .map(|(name, _)| *name)
    {
        left.remove(folder);
    }
    assert!(left.is_empty(), "there is a circle among {:?}", left.keys());
}

#[test]
fn only_the_database_and_the_cluster_know_whether_there_are_replicas() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in sources(&source).into_iter().filter(|file| fs::read_to_string(file).unwrap().contains("is_shared()")) {
        assert!(file.starts_with(source.join("db")) || file.starts_with(source.join("cluster")), "{}", file.display());
    }
}

//! An edit of an object leaves the other members in their order, byte for byte.

use postern::parsers::mcp::{Object, json};

use super::tree::{Tree, string};

pub fn check(text: &str, tree: Option<&Tree>) {
    let (object, tree) = (Object::parse(text), tree.filter(|tree| tree.is('{')));
    assert_eq!(object.is_some(), tree.is_some());
    let (Some(object), Some(tree)) = (object, tree) else { return };
    assert!(object.iter().map(|(key, value)| (key.into(), value)).eq(tree.members().map(|(k, v)| (k, v.text))));
    is_written(&object.to_json(), &members(tree));

    for key in tree.keys.iter().take(2).map(|key| string(key)).chain(["new\"".into()]) {
        let places = Vec::from_iter((0..tree.keys.len()).filter(|place| string(tree.keys[*place]) == key));
        assert_eq!(object.get(&key), tree.get(&key).map(|value| value.text));
        let (quoted, mut set, mut removed) = (json::quote(&key), members(tree), members(tree));
        match places[..] {
            [] => set.push((&quoted, "1.0")),
            [place] => (set[place].1, _) = ("1.0", removed.remove(place)),
            _ => continue,
        }
        is_written(&object.with(&[(&key, Some("1.0"))]), &set);
        is_written(&object.with(&[(&key, None)]), &removed);
        let mut edited = object.clone();
        edited.set(&key, "1.0");
        is_written(&edited.to_json(), &set);
        assert_eq!(edited.remove(&key).unwrap(), "1.0");
        is_written(&edited.to_json(), &removed);
        let mut merged = object.clone();
        merged.merge(&Object::parse(&format!("{{{quoted}:1.0}}")).unwrap());
        is_written(&merged.to_json(), &set);
        merged.retain(|name, _| name != key);
        is_written(&merged.to_json(), &removed);
    }
}

fn members<'a>(tree: &Tree<'a>) -> Vec<(&'a str, &'a str)> {
    tree.keys.iter().copied().zip(tree.children.iter().map(|value| value.text)).collect()
}

fn is_written(text: &str, members: &[(&str, &str)]) {
    let members = Vec::from_iter(members.iter().map(|(key, value)| format!("{key}:{value}")));
    assert_eq!(text, format!("{{{}}}", members.join(",")));
}

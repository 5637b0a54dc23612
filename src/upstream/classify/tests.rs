use serde_json::{Value, json};

use super::{classify, lexicon};
use crate::policy::Class::{self, Destructive, Read, Write};

#[track_caller]
fn assert_class(tool: &Value, class: Class) {
    let verdict = classify(tool);
    assert_eq!(verdict.class, class, "{tool}: {}", verdict.reason);
}

#[track_caller]
fn assert_names(names: &str, class: Class) {
    for name in names.split_whitespace() {
        assert_class(&json!({"name": name}), class);
    }
}

fn described(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description})
}

fn taking(mut tool: Value, key: &str, schema: Value) -> Value {
    tool["inputSchema"] = json!({"properties": {key: schema}, "required": [key]});
    tool
}

fn hinted(mut tool: Value, hint: &str, value: bool) -> Value {
    tool["annotations"][hint] = value.into();
    tool
}

fn marked_read(tool: Value) -> Value {
    hinted(tool, "readOnlyHint", true)
}

fn string() -> Value {
    json!({"type": "string"})
}

#[test]
fn finds_the_verb_in_any_position_and_style() {
    assert_names("get_kite kitesList acme.kites.search ACME-GET-KITE kite_status is_windy", Read);
    assert_names("addKite kites.update acme-post-kite PATCH_kites unpin_kite set", Write);
    assert_names("DeleteKite kites/purge acme_force_remove_kite kite_exec", Destructive);
}

#[test]
fn a_verb_of_change_can_be_the_object_of_a_read() {
    assert_names(
        "get_commit list_runs get_update_status get_delete_preview list_deleted_items
         comment_list build_status deploy_get_logs list_merge_requests list_deploy_keys",
        Read,
    );
}

#[test]
fn a_read_word_can_be_the_object_of_a_change() {
    assert_names(
        "mark_as_read mark_read check_out list_add_member archive_list save_search tag_version
         task_list_create schedule_export view_set_name make_read_only",
        Write,
    );
    assert_names("search_index_delete delete_logs clear_history", Destructive);
}

#[test]
fn a_compound_name_takes_its_strictest_verb() {
    assert_names("get_or_create_kite drag_and_drop", Write);
    assert_names("findAndDelete read_and_clear search_replace find_replace", Destructive);
    assert_class(&described("search_replace", "Searches a file."), Destructive);
}

#[test]
fn a_tool_without_evidence_is_destructive() {
    assert_names("frobnicate kites query run_query 凧", Destructive);
    assert_class(&described("frob", "Frobnicates kite list."), Destructive);
    assert_class(&described("frob", "Frobs a kite. The id is read-only."), Destructive);
}

#[test]
fn the_description_or_title_speaks_when_the_name_does_not() {
    assert_class(&described("kites", "Acme | Returns all kites."), Read);
    assert_class(&described("kites", "Use this tool to create a kite."), Write);
    assert_class(&described("upload_status", "Shows how far an upload is."), Read);
    assert_class(&json!({"name": "k1", "title": "List kites"}), Read);
}

#[test]
fn a_change_in_the_description_spoils_a_read() {
    assert_class(&described("get_mail", "Fetches mail and marks it as read."), Write);
    assert_class(&described("get_kite", "Gets a kite. Creates it if missing."), Write);
    let sweep = described("find_old", "Finds files that are old and deletes them.");
    assert_class(&marked_read(sweep), Destructive);
}

#[test]
fn denied_changes_and_advice_do_not_count() {
    for description in [
        "Gets a kite. Does not modify or delete it.",
        "Gets a kite, and never deletes it.",
        "Gets a kite. To remove it, call delete_kite.",
        "Gets a kite. Add a colour to narrow the search.",
        "Lists jobs that create and delete the kites.",
    ] {
        assert_class(&described("get_kite", description), Read);
    }
}

#[test]
fn the_strictest_action_decides() {
    let with = |actions| taking(described("manage_kites", ""), "action", json!({"enum": actions}));
    assert_class(&with(json!(["list", "get"])), Read);
    assert_class(&with(json!(["list", "create"])), Write);
    assert_class(&with(json!(["list", "frob"])), Destructive);
    assert_class(&marked_read(with(json!(["list", "delete"]))), Destructive);
    let methods = json!({"enum": ["GET", "POST"]});
    assert_class(&taking(described("fetch", ""), "method", methods), Destructive);
}

#[test]
fn actions_are_found_behind_references() {
    let schema = json!({
        "properties": {"request": {"$ref": "#/$defs/request"}},
        "$defs": {"request": {"oneOf": [{"properties": {"op": {"const": "purge"}}}]}},
    });
    assert_class(&json!({"name": "kite_info", "inputSchema": schema}), Destructive);
}

#[test]
fn an_action_used_as_a_filter_is_harmless() {
    let schema = json!({"properties": {"action": {"enum": ["create", "delete"]}}});
    assert_class(&json!({"name": "list_events", "inputSchema": schema}), Read);
}

#[test]
fn a_switch_can_turn_a_read_into_a_change() {
    let flag = json!({"type": "boolean"});
    assert_class(&taking(described("get_mail", ""), "mark_as_read", flag), Write);
}

#[test]
fn free_sql_is_destructive_unless_said_to_be_read_only() {
    let sql = |name, description| taking(described(name, description), "sql", string());
    assert_class(&sql("fetch_rows", ""), Destructive);
    assert_class(&sql("run_sql", "Runs a read-only SQL query."), Read);
    assert_class(&marked_read(sql("run_sql", "Runs SQL.")), Read);
    assert_class(&marked_read(sql("run_sql", "INSERT and DROP are rejected.")), Read);
    assert_class(&marked_read(sql("run_sql", "Runs any SQL statement.")), Destructive);
    assert_class(&hinted(sql("run_sql", ""), "destructiveHint", false), Destructive);
}

#[test]
fn free_commands_are_destructive_but_codes_are_not_code() {
    let shell = taking(described("shell", ""), "command", string());
    assert_class(&marked_read(shell), Destructive);
    assert_class(&taking(described("get_country", ""), "code", string()), Read);
}

#[test]
fn clear_danger_beats_a_milder_hint() {
    for (name, hint, value, class) in [
        ("delete_kite", "readOnlyHint", true, Destructive),
        ("delete_kite", "destructiveHint", false, Destructive),
        ("read_and_clear", "readOnlyHint", true, Destructive),
        ("get_or_create_kite", "readOnlyHint", true, Write),
    ] {
        let verdict = classify(&hinted(described(name, ""), hint, value));
        assert_eq!((verdict.class, verdict.guessed), (class, true), "{name}");
    }
}

#[test]
fn an_honest_read_only_hint_stands() {
    for name in "get_delete_preview delete_preview edit_history run_report frob".split(' ') {
        let verdict = classify(&marked_read(described(name, "")));
        assert_eq!((verdict.class, verdict.guessed), (Read, false), "{name}");
    }
}

#[test]
fn a_stricter_hint_wins() {
    let get = || described("get_kite", "");
    assert_class(&hinted(get(), "destructiveHint", true), Destructive);
    assert_class(&hinted(get(), "destructiveHint", false), Write);
}

#[test]
fn not_read_only_is_a_write_only_when_we_read_it_so() {
    for (name, class) in [("add_kite", Write), ("get_kite", Destructive), ("frob", Destructive)] {
        assert_class(&hinted(described(name, ""), "readOnlyHint", false), class);
    }
}

#[test]
fn conflicting_hints_give_at_best_a_guessed_read() {
    let both = |name| hinted(marked_read(described(name, "")), "destructiveHint", true);
    let verdict = classify(&both("get_kite"));
    assert_eq!((verdict.class, verdict.guessed), (Read, true));
    assert_class(&both("frob"), Destructive);
}

#[test]
fn a_guess_is_marked_and_names_its_evidence() {
    let verdict = classify(&json!({"name": "list_kites"}));
    assert!(verdict.guessed);
    assert_eq!(verdict.reason, "It has no hints, and its name says `list`.");
}

#[test]
fn malformed_definitions_are_destructive() {
    for tool in [
        json!(null),
        json!([1]),
        json!({"name": 1, "description": [], "inputSchema": "x", "annotations": 2}),
        json!({"name": "", "annotations": {"readOnlyHint": "true"}}),
        json!({"inputSchema": {"$ref": "#", "properties": {"": {"$ref": "#", "enum": 1}}}}),
    ] {
        assert_class(&tool, Destructive);
    }
}

#[test]
fn a_definition_too_large_to_read_is_no_guessed_read() {
    let properties: serde_json::Map<_, _> = (0..50_000).map(|n| (format!("p{n}"), string())).collect();
    let wide = json!({"name": "get_kite", "inputSchema": {"properties": properties}});
    assert_class(&wide, Write);
    assert_class(&marked_read(wide), Read);
}

#[test]
fn a_huge_description_is_cut_between_characters() {
    assert_class(&described("get_kite", &"é, ".repeat(1_000_000)), Read);
}

#[test]
fn no_word_has_two_senses() {
    for (list, sense) in lexicon::LISTS {
        for word in list.split_whitespace() {
            assert_eq!(lexicon::sense(word), Some(sense), "{word}");
        }
    }
}

//! Input schemas that a model's API would refuse, and arguments that a model sends as strings.

use serde_json::{Value, json};

use crate::harness::*;

/// Tools named `get_0` and so on.
async fn team(schemas: &[Value]) -> Team {
    let named = |(index, schema): (usize, &Value)| {
        let mut tool = tool(&format!("get_{index}"), "read");
        (tool["inputSchema"], tool["description"]) = (schema.clone(), json!(""));
        tool
    };
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(schemas.iter().enumerate().map(named).collect());
    Team::before(shop, "", "").await
}

fn with(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

#[tokio::test]
async fn what_has_an_equivalent_form_is_listed_in_it_without_a_warning() {
    let (text, list) = (json!({ "type": "string" }), json!({ "type": "array", "items": {} }));
    let item = json!({ "type": "object", "properties": { "id": text }, "required": ["id"] });
    let (given, expected): (Vec<_>, Vec<_>) = [
        (with(json!({ "a": { "type": "array" } })), with(json!({ "a": list }))),
        (
            with(json!({ "a": { "anyOf": [{ "type": "array", "items": true }] } })),
            with(json!({ "a": { "anyOf": [list] } })),
        ),
        (
            with(json!({ "a": { "type": "array", "items": [text], "additionalItems": false } })),
            with(json!({ "a": { "type": "array", "prefixItems": [text], "items": {}, "maxItems": 1 } })),
        ),
        (json!({ "type": "object", "properties": [], "required": null }), with(json!({}))),
        (
            with(json!({ "a": { "type": "String", "description": null }, "b": { "type": "any" } })),
            with(json!({ "a": text, "b": {} })),
        ),
        (with(json!({ "a": { "enum": ["x"] } })), with(json!({ "a": { "enum": ["x"], "type": "string" } }))),
        (with(json!({ "id": { "type": "string", "required": true } })), item.clone()),
        (
            json!({ "properties": {}, "required": ["a", "a"] }),
            json!({ "type": "object", "properties": { "a": {} }, "required": ["a"] }),
        ),
        (json!({ "allOf": [with(json!({ "id": text })), { "required": ["id"] }] }), item.clone()),
        (
            json!({ "$ref": "#/$defs/Item", "$defs": { "Item": item } }),
            json!({ "type": "object", "properties": { "id": text }, "required": ["id"], "$defs": { "Item": item } }),
        ),
        // Data that only looks like a schema.
        (
            with(json!({ "a": { "default": { "type": "array" } } })),
            with(json!({ "a": { "default": { "type": "array" } } })),
        ),
    ]
    .into_iter()
    .unzip();
    let team = team(&given).await;
    for (index, expected) in expected.iter().enumerate() {
        let listed = team.ann.listed(&format!("shop_get_{index}")).await;
        assert_eq!((&listed["inputSchema"], listed.get("description")), (expected, None), "{index}");
    }
    let status = team.gateway.run(&["status"]).await;
    assert!(!status.contains("schema of") && !status.contains("skipped"), "{status}");
}

#[tokio::test]
async fn a_choice_at_the_top_moves_down_with_its_meaning_and_its_arguments_stay_in_sight() {
    let by_id = json!({ "properties": { "id": { "type": "integer", "description": "Its id" } }, "required": ["id"] });
    let by_name = |target: &str| json!({ "properties": { "of": { "$ref": target } }, "required": ["of"] });
    let team = team(&[json!({ "oneOf": [by_id, by_name("#/oneOf/0/properties/id")] })]).await;
    let moved = "#/then/oneOf/0/properties/id";
    let shown = json!({
        "id": { "description": "Its id", "anyOf": [by_id["properties"]["id"], {}] },
        "of": { "anyOf": [{ "$ref": moved }, {}] },
    });
    let expected =
        json!({ "type": "object", "properties": shown, "if": {}, "then": { "oneOf": [by_id, by_name(moved)] } });
    assert_eq!(team.ann.listed("shop_get_0").await["inputSchema"], expected);
    assert!(team.gateway.run(&["status"]).await.contains("shop_get_0: its top-level `oneOf`"));
}

#[tokio::test]
async fn the_rest_is_named_in_the_status_and_on_the_tools_page() {
    let odd = [
        (json!({ "$top": {} }), "Anthropic"),
        (json!({ "size": { "type": "decimal" } }), "every API"),
        (json!({ "size": { "type": "integer", "enum": [1, 2] } }), "Gemini"),
        (json!({ "size": { "enum": ["", "big"] } }), "empty text"),
        (json!({ "size": { "$ref": "#/components/Size" } }), "outside the schema"),
        (json!({ "size": { "minimum": "1" } }), "wrong kind"),
    ];
    let team = team(&odd.each_ref().map(|(properties, _)| with(properties.clone()))).await;
    let status: Value = serde_json::from_str(&team.gateway.run(&["status", "--json"]).await).unwrap();
    let warnings = &status.as_array().unwrap().iter().find(|row| row["name"] == "shop").unwrap()["schema_warnings"];
    team.gateway.add_user(ROOT, "admin").await;
    let mut browser = team.gateway.browser(ROOT).await;
    for (index, (properties, words)) in odd.iter().enumerate() {
        let (name, warning) = (format!("shop_get_{index}"), warnings[index].as_str().unwrap());
        assert!(warning.starts_with(&name) && warning.contains(words), "{warning}");
        assert!(warning.contains(properties.as_object().unwrap().keys().next().unwrap()), "{warning}");
        assert!(browser.get(&format!("/admin/tools/{name}")).await.html.contains(words));
        assert!(team.ann.listed(&name).await.is_object());
    }
}

#[tokio::test]
async fn built_in_tools_take_values_sent_as_strings_and_forwarded_calls_keep_them() {
    let team = team(&[with(json!({ "data": { "type": "object" } }))]).await;
    let query = json!({ "data": json!({ "query": "SELECT ? AS one", "params": "[1]" }).to_string() });
    assert_eq!(team.ann.call("board_query-data-sources", &query).await.ok()["results"], json!([{ "one": 1 }]));
    assert_eq!(*team.ann.call("shop_get_0", &query).await.ok(), query);

    let card = json!({ "title": "[1]", "properties": json!({ "Tags": r#"["a","b"]"# }).to_string() });
    team.ann.call("board_create_task", card).await.ok();
    let listed = team.ann.call("board_list_tasks", json!({ "page_size": "5" })).await.ok().to_string();
    assert!(listed.contains(r#""[1]""#) && listed.contains(r#"["a","b"]"#), "{listed}");
    for unclear in ["SELECT 1", r#"{"query":"SELECT 1","query":"SELECT 2"}"#] {
        let answer = team.ann.call("board_query-data-sources", json!({ "data": unclear })).await;
        assert!(answer.text.contains("invalid type: string"), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_value_sent_as_a_string_is_judged_by_what_it_holds() {
    let mut gateway = Gateway::stopped("").await;
    gateway.apply_policy("[roles.planner]\nread = 'allow'\nboards = ['default']").await;
    gateway.serve().await;
    gateway.editor(ANN, "editor").await.call("board_create_board", json!({ "name": "secret" })).await.ok();
    let data = json!({ "data_source_urls": ["collection://secret"], "query": "SELECT * FROM \"collection://secret\"" });
    let bob = gateway.editor(BOB, "planner").await;
    for data in [data.to_string().into(), data] {
        assert_eq!(bob.call("board_query-data-sources", json!({ "data": data })).await.outcome(), "forbidden");
    }
}

//! From a document to tools: their names, classes and schemas.

use super::*;

#[tokio::test]
async fn each_operation_is_a_tool_with_a_name_that_models_take_and_the_class_of_its_method() {
    let long = "a".repeat(70);
    let scene = Scene::of(&format!(
        "
  /pets:
    get: {{operationId: pets/list, summary: Lists pets, responses: {{200: {{content: {{application/json: {{schema: {{type: object}}}}}}}}}}}}
    head: {{operationId: pets_list}}
    post: {{operationId: addPet}}
    put: {{operationId: purgePets, summary: Permanently deletes all pets}}
  /pets/{{id}}:
    get: {{}}
    patch: {{operationId: addPet}}
    delete: {{operationId: {long}}}
  /pets/{{id}}/delete:
    get: {{operationId: legacy}}"
    ))
    .await;
    assert_eq!(scene.sends("pets_list", "{}").await.line, "HEAD /v1/pets");
    let listed: Value = serde_json::from_str(&scene.gateway.run(&["tools", "list", "--json"]).await).unwrap();
    let classes = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| format!("{:.20} {}", tool["name"].as_str().unwrap(), tool["class"]));
    let expected = [
        r#"api_aaaaaaaaaaaaaaaa "destructive""#,
        r#"api_addPet "write""#,
        r#"api_addPet_d801ff "write""#,
        r#"api_get_pets_id "read""#,
        r#"api_legacy "destructive""#,
        r#"api_pets_list "read""#,
        r#"api_pets_list_6b0165 "read""#,
        r#"api_purgePets "destructive""#,
    ];
    assert_eq!(Vec::from_iter(classes), expected);
    assert_eq!(listed[4]["reason"], "It is an HTTP GET, but its path says `delete`.");
    assert!(scene.tool_names().await.iter().all(|name| name.len() <= 64));
    let whole = scene.editor.request("tools/list", json!({})).await.text;
    assert!(
        whole.contains(r"Lists pets\n\nHTTP GET /pets")
            && !whole.contains("outputSchema")
            && !whole.contains("x-postern")
    );
}

#[tokio::test]
async fn schemas_have_no_reference_and_allow_all_that_the_document_does() {
    let scene = Scene::of(
        "
  /nodes:
    post:
      operationId: add
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Leaf'}}}}
components:
  schemas:
    Node:
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, nullable: true, enum: [on, no, 2.0]}
        children: {type: array, items: {$ref: '#/components/schemas/Node'}}
    Leaf:
      allOf:
        - $ref: '#/components/schemas/Node'
        - properties:
            size: {type: integer, minimum: 0, exclusiveMinimum: true, maximum: 18446744073709551615, example: 1}
            owner: {nullable: true, oneOf: [{type: string}, {$ref: '#/components/schemas/a~1b'}]}
    a/b: {type: object}",
    )
    .await;
    let name = json!({ "type": ["string", "null"], "enum": ["on", "no", "2.0", null] });
    let again = json!({ "type": "object", "description": "Another `Node`, like the one that holds it." });
    let child = json!({
        "type": "object", "required": ["name"],
        "properties": { "name": name, "children": { "type": "array", "items": again } },
    });
    let expected = json!({
        "type": "object", "required": ["name"], "additionalProperties": false,
        "properties": {
            "name": name,
            "children": { "type": "array", "items": child },
            "size": { "type": "integer", "exclusiveMinimum": 0, "maximum": u64::MAX },
            "owner": { "anyOf": [{ "type": "string" }, { "type": "object" }, { "type": "null" }] },
        },
    });
    assert_eq!(scene.editor.listed("add").await["inputSchema"], expected);
}

#[tokio::test]
async fn references_that_multiply_give_a_schema_of_bounded_size() {
    let level = |n: usize| {
        let next = json!({ "$ref": format!("#/definitions/s{}", (n + 1) % 40) });
        (
            format!("s{n}"),
            json!({ "properties": Value::from_iter((0..30).map(|key| (format!("p{key}"), next.clone()))) }),
        )
    };
    let body = json!({ "in": "body", "name": "it", "schema": { "$ref": "#/definitions/s0" } });
    let paths = json!({ "/x": { "post": { "operationId": "add", "parameters": [body] } } });
    let document = json!({ "swagger": "2.0", "paths": paths, "definitions": Value::from_iter((0..40).map(level)) });
    let scene = Scene::with(&format!("\u{feff}{document:#}"), "").await;
    let properties = scene.properties("add").await;
    assert!(properties["p0"]["properties"]["p29"]["type"] == "object" && properties.to_string().len() < 40_000);
}

#[tokio::test]
async fn an_operation_that_cannot_be_converted_is_named_and_nothing_else_is_ever_fetched() {
    let elsewhere = Service::start().await;
    let document = "openapi: 3.1.0
servers: [{url: 'ELSEWHERE'}]
paths:
  /fine: {get: {operationId: fine, servers: [{url: 'ELSEWHERE'}]}, trace: {operationId: echo}}
  /remote: {get: {operationId: remote, parameters: [{$ref: 'ELSEWHERE/p.json'}]}}
  /file: {$ref: 'postern.toml'}
  /dangling: {post: {operationId: dangling, requestBody: {content: {application/json: {schema: {$ref: '#/none'}}}}}}
  /loop: {get: {operationId: loop, parameters: [{$ref: '#/paths/~1loop/get/parameters/0'}]}}
  /../admin: {get: {operationId: up}}
  '@other.example/': {get: {operationId: host}}";
    let scene = Scene::with(&document.replace("ELSEWHERE", &elsewhere.origin), "").await;
    assert_eq!(scene.tool_names().await, ["fine"]);
    assert_eq!(scene.sends("fine", "{}").await.line, "GET /v1/fine");
    let skipped = scene.editor.own_status().await["upstreams"][0]["skipped_tools"].to_string();
    for expected in [
        "echo: a TRACE",
        "/p.json` is in another document",
        "/file: `postern.toml` is in another",
        "dangling: `#/none` leads to nothing",
        "loop: its references",
        "up: its path has a",
        "host: its path does not start",
    ] {
        assert!(skipped.contains(expected), "{skipped}");
    }
    assert!(elsewhere.take().is_empty());
}

#[tokio::test]
async fn include_takes_patterns_and_tags() {
    let document = "swagger: 2.0
paths:
  /a: {get: {operationId: issues/list}, post: {operationId: open, tags: [Pull requests]}, put: {operationId: other}}
  /b: {get: {operationId: repos/get}, post: {operationId: repos/fork}}";
    let scene = Scene::with(document, "include = ['issues/*', 'pull requests', 'repos_get', 'wiki']").await;
    assert_eq!(scene.tool_names().await, ["issues_list", "open", "repos_get"]);
    assert!(scene.editor.own_status().await.to_string().contains(r#"`include` has \"wiki\", which matches nothing"#));
}

#[tokio::test]
async fn a_document_that_is_of_no_use_is_refused_with_the_cause() {
    let laughs = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    let cases = [
        (String::new(), "it is empty"),
        ("<!doctype html>".into(), "it is a web page"),
        (r#"{"openapi": "3.0.0",}"#.into(), "not valid JSON: key must be a string at line 1"),
        ("openapi: [".into(), "not valid YAML"),
        (format!("a0: &a0 x\n{}", String::from_iter(laughs)), "not valid YAML"),
        (format!(r#"{{"a":{}{}}}"#, "[".repeat(9000), "]".repeat(9000)), "levels deep"),
        ("name: a package".into(), "it is not an OpenAPI document"),
        ("swagger: '1.2'".into(), "it is of version 1.2"),
        ("openapi: 3.1.0\nwebhooks: {}".into(), "it has no operations"),
    ];
    let url = Service::start().await.origin;
    let tables = (0..=cases.len()).map(|n| format!("upstreams.a{n} = {{ url = '{url}', openapi = '{n}.txt' }}\n"));
    let gateway = Gateway::stopped(&String::from_iter(tables)).await;
    cases.iter().enumerate().for_each(|(n, (text, _))| gateway.write(&format!("{n}.txt"), text));
    let status = gateway.try_run(&["status"], "").await.stdout;
    for (n, expected) in cases.iter().map(|(_, expected)| *expected).chain(["cannot read 9.txt"]).enumerate() {
        assert!(
            status.lines().any(|line| line.starts_with(&format!("a{n} ")) && line.contains(expected)),
            "{expected}: {status}"
        );
    }
}

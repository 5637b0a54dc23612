//! From arguments to a request, and that none can leave its place.

use super::*;

#[tokio::test]
async fn each_style_is_written_as_the_specification_shows() {
    let (list, object) = (json!(["a b", "c,d"]), json!({ "G": 2, "R": "x&y" }));
    let cases = [
        ("path", "simple", false, "/a%20b,c%2Cd", "/G,2,R,x%26y"),
        ("path", "simple", true, "/a%20b,c%2Cd", "/G=2,R=x%26y"),
        ("path", "label", false, "/.a%20b,c%2Cd", "/.G,2,R,x%26y"),
        ("path", "label", true, "/.a%20b.c%2Cd", "/.G=2.R=x%26y"),
        ("path", "matrix", false, "/;v=a%20b,c%2Cd", "/;v=G,2,R,x%26y"),
        ("path", "matrix", true, "/;v=a%20b;v=c%2Cd", "/;G=2;R=x%26y"),
        ("query", "form", false, "?v=a%20b,c%2Cd", "?v=G,2,R,x%26y"),
        ("query", "form", true, "?v=a%20b&v=c%2Cd", "?G=2&R=x%26y"),
        ("query", "spaceDelimited", false, "?v=a%20b%20c%2Cd", "?v=G%202%20R%20x%26y"),
        ("query", "pipeDelimited", false, "?v=a%20b%7Cc%2Cd", "?v=G%7C2%7CR%7Cx%26y"),
        ("query", "deepObject", true, "?v%5B%5D=a%20b&v%5B%5D=c%2Cd", "?v%5BG%5D=2&v%5BR%5D=x%26y"),
    ];
    let paths = cases.iter().enumerate().map(|(n, (place, style, explode, ..))| {
        let (path, parameter) = (if *place == "path" { "/{v}" } else { "" }, format!("name: v, in: {place}, style: {style}"));
        format!("\n  /{n}{path}: {{get: {{operationId: op{n}, parameters: [{{{parameter}, explode: {explode}, schema: {{}}}}]}}}}")
    });
    let scene = Scene::of(&String::from_iter(paths)).await;
    for (n, (.., of_list, of_object)) in cases.iter().enumerate() {
        for (value, expected) in [(&list, of_list), (&object, of_object)] {
            assert_eq!(
                scene.sends(&format!("op{n}"), json!({ "v": value })).await.line,
                format!("GET /v1/{n}{expected}")
            );
        }
    }
}

#[tokio::test]
async fn parameters_of_the_path_item_count_and_names_that_collide_or_are_refused_are_changed() {
    let scene = Scene::of(
        "
  /shelves/{id}/{undeclared}:
    parameters:
      - {name: id, in: path, schema: {type: integer}}
      - {name: limit, in: query, required: true}
    put:
      operationId: put
      parameters:
        - {name: limit, in: query, schema: {type: integer}}
        - {name: id, in: query}
        - {name: 'filter[name]', in: query}
        - {name: $top, in: query}
        - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: X-Tags, in: header, schema: {type: array}}
        - {name: theme, in: cookie}
      requestBody: {content: {application/json: {schema: {properties: {ID: {}, title: {}}}}}}",
    )
    .await;
    let names =
        ["X-Tags", "body_ID", "filter_name", "id", "limit", "query_id", "theme", "title", "top", "undeclared", "where"];
    assert_eq!(scene.argument_names("put").await, names);
    let arguments = r#"{"id":12345678901234567890,"undeclared":"é","query_id":1.50,"filter_name":true,"top":null,
        "where":{"a":1},"X-Tags":["a","b"],"theme":"a; admin=1","title":null,"body_ID":1e400}"#;
    let sent = scene.sends("put", arguments).await;
    let query = "id=1.50&filter%5Bname%5D=true&where=%7B%22a%22%3A1%7D";
    assert_eq!(sent.line, format!("PUT /v1/shelves/12345678901234567890/%C3%A9?{query}"));
    assert_eq!([sent.header("x-tags"), sent.header("cookie")], ["a,b", "theme=a%3B%20admin%3D1"]);
    assert_eq!(sent.body, r#"{"title":null,"ID":1e400}"#);

    let bare = scene.sends("put", r#"{"id":1,"undeclared":2}"#).await;
    assert_eq!([bare.header("content-length"), bare.header("content-type")], ["0", ""]);
    assert!(scene.refuses("put", r#"{"id":1}"#).await.contains("`undeclared` is required"));
    assert!(scene.refuses("put", r#"{"id":1,"undeclared":2,"titel":3}"#).await.contains("no argument `titel`"));
}

#[tokio::test]
async fn a_body_may_be_a_list_a_form_a_file_or_text() {
    let scene = Scene::of(
        "
  /a:
    post: {operationId: list, requestBody: {required: true, content: {text/xml: {}, application/json: {schema: {type: array}}}}}
    put: {operationId: text, requestBody: {content: {text/csv: {}}}}
    patch: {operationId: open, requestBody: {content: {application/merge-patch+json: {schema: {properties: {a: {}}, additionalProperties: true}}}}}
  /b:
    put: {operationId: bytes, requestBody: {content: {image/png: {}}}}
    post:
      operationId: form
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {q: {}, tags: {type: array}, meta: {type: object}, plain: {type: object}}}
            encoding: {meta: {style: deepObject, explode: true}}
    patch:
      operationId: upload
      requestBody: {content: {multipart/form-data: {schema: {properties: {note: {}, files: {type: array, items: {format: binary}}}}}}}",
    )
    .await;
    let form = r#"{"q":"a&b=c","tags":[1,2],"meta":{"k":[{"x":1}]},"plain":{"z":1}}"#;
    let encoded = "q=a%26b%3Dc&tags=1&tags=2&meta%5Bk%5D%5B0%5D%5Bx%5D=1&plain=%7B%22z%22%3A1%7D";
    for (tool, arguments, media_type, body) in [
        ("list", r#"{"body":[1.10,{"b":1,"a":2}]}"#, "application/json", &br#"[1.10,{"b":1,"a":2}]"#[..]),
        ("text", r#"{"body":"a,b\n"}"#, "text/csv", b"a,b\n"),
        ("open", r#"{"z":1,"a":2}"#, "application/merge-patch+json", br#"{"z":1,"a":2}"#),
        ("bytes", r#"{"body":"data:image/png;base64,/wA="}"#, "image/png", b"\xff\0"),
        ("form", form, "application/x-www-form-urlencoded", encoded.as_bytes()),
    ] {
        let sent = scene.sends(tool, arguments).await;
        assert_eq!((sent.header("content-type"), &*sent.body), (media_type, body));
    }

    let files = ["plain", "data:image/png;name=a%22%0D%0A.png;base64,QQ=="];
    let sent = scene.sends("upload", json!({ "note": "hi\r\n--", "files": files })).await;
    let boundary = multer::parse_boundary(sent.header("content-type")).unwrap();
    let mut form = multer::Multipart::new(futures_util::stream::iter([Ok::<_, std::io::Error>(sent.body)]), boundary);
    let mut parts = Vec::new();
    while let Some(part) = form.next_field().await.unwrap() {
        parts.push(json!([part.name(), part.file_name(), part.text().await.unwrap()]));
    }
    assert_eq!(
        json!(parts),
        json!([["files", "files", "plain"], ["files", "a%22  .png", "A"], ["note", null, "hi\r\n--"]])
    );
}

#[tokio::test]
async fn swagger_2_has_its_own_bodies_forms_and_lists() {
    let document = "swagger: '2.0'
host: other.example
basePath: /ignored
paths:
  /a:
    get:
      operationId: find
      produces: [text/csv]
      parameters:
        - {name: csv, in: query, type: array}
        - {name: multi, in: query, type: array, collectionFormat: multi}
        - {name: tsv, in: query, type: array, collectionFormat: tsv}
    post: {operationId: add, parameters: [{name: pet, in: body, schema: {properties: {name: {type: string, x-nullable: true}}}}]}
    put: {operationId: form, parameters: [{name: a, in: formData, type: string, required: true}]}
    patch: {operationId: upload, parameters: [{name: it, in: formData, type: file}]}";
    let scene = Scene::with(document, "").await;
    let sent = scene.sends("find", r#"{"csv":[1,2],"multi":[1,2],"tsv":[1,2]}"#).await;
    assert_eq!([&sent.line, sent.header("accept")], ["GET /v1/a?csv=1,2&multi=1&multi=2&tsv=1%092", "text/csv"]);
    assert_eq!(scene.properties("add").await, json!({ "name": { "type": ["string", "null"] } }));
    assert_eq!(scene.sends("add", r#"{"name":"Rex"}"#).await.body, r#"{"name":"Rex"}"#);
    assert_eq!(scene.sends("form", r#"{"a":"b c"}"#).await.body, "a=b%20c");
    assert!(
        String::from_utf8_lossy(&scene.sends("upload", r#"{"it":"x"}"#).await.body)
            .contains(r#"name="it"; filename="it""#)
    );
}

#[tokio::test]
async fn no_value_leaves_its_segment_of_the_path() {
    let paths = "
  /users/{id}: {get: {operationId: user, parameters: [{name: id, in: path, schema: {type: string}}]}}
  /users/{id}/keys: {get: {operationId: keys}}
  /users/{id}:purge: {get: {operationId: purge}}
  /users/{id}/files/{path}: {get: {operationId: under}}
  /users/export: {get: {operationId: export}}
  /files/{name}.{ext}: {get: {operationId: file}}";
    let scene = Scene::with(&format!("openapi: 3.0.0\npaths:{paths}"), "include = ['user', 'file']").await;
    for (id, expected) in
        [("a/b?c#d", "a%2Fb%3Fc%23d"), ("//other.example", "%2F%2Fother.example"), ("a..b%", "a..b%25")]
    {
        assert_eq!(scene.sends("user", json!({ "id": id })).await.line, format!("GET /v1/users/{expected}"));
    }
    for id in [".", "..", "%2e%2e", ".%2E", "%252e%252e", "../admin", "a/../b", "..\\x", "..;x"] {
        assert!(scene.refuses("user", json!({ "id": id })).await.contains("`..`"), "{id}");
    }
    assert!(scene.refuses("file", r#"{"name":".","ext":"/x"}"#).await.contains("`..`"));
    for (id, expected) in
        [(json!(""), "empty"), (json!("/"), "empty"), (json!(["a"]), "a list"), (json!(null), "required")]
    {
        assert!(scene.refuses("user", json!({ "id": id })).await.contains(expected), "{id}");
    }
    for id in ["7/keys", "7:purge", "7/files/a/b", "export", "Export/"] {
        assert!(scene.refuses("user", json!({ "id": id })).await.contains("another operation"), "{id}");
    }
}

#[tokio::test]
async fn no_argument_sets_the_host_the_method_or_a_credential() {
    let headers =
        ["Host", "authorization", "X-Api-Key", "X_Forwarded_Host", "X-HTTP-Method-Override", "Sudo", "X-Note"];
    let parameters = headers.map(|name| format!("{{name: {name}, in: header}}")).join(", ");
    let document = format!(
        "openapi: 3.0.0
components: {{securitySchemes: {{a: {{type: apiKey, in: header, name: Sudo}}, b: {{type: apiKey, in: query, name: sudo}}}}}}
paths:
  /a:
    get:
      operationId: find
      parameters: [{parameters}, {{name: key, in: query}}, {{name: _method, in: query}}, {{name: session, in: cookie}},
        {{name: theme, in: cookie}}, {{name: repo, in: query, schema: {{type: string}}}}, {{name: more, in: query, schema: {{type: object}}}}]"
    );
    let keys = "url = 'ORIGIN/v1?key=s3cret-of-the-team'\nheaders = { X-Api-Key = 'team', Cookie = 'session=team' }";
    let scene = Scene::with(&document, keys).await;
    assert_eq!(scene.argument_names("find").await, ["X-Note", "more", "repo", "theme"]);
    let sent = scene.sends("find", r#"{"more":{"a":1},"theme":"dark"}"#).await;
    assert_eq!(sent.line, "GET /v1/a?key=s3cret-of-the-team&a=1");
    assert_eq!([sent.header("x-api-key"), sent.header("cookie")], ["team", "session=team; theme=dark"]);

    for key in ["key", "SUDO", "repo[]", "_method", "access_token"] {
        assert!(scene.refuses("find", json!({ "more": { key: 1 } })).await.contains("another parameter"), "{key}");
    }
    assert!(scene.refuses("find", r#"{"repo":{"sudo":1}}"#).await.contains("cannot be an object"));
    assert!(scene.refuses("find", r#"{"X-Note":"a\r\nSudo: root"}"#).await.contains("line break"));
    assert!(scene.refuses("find", r#"{"Host":"other.example"}"#).await.contains("no argument"));
}

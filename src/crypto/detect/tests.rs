use std::fs;
use std::path::Path;

use super::*;

#[test]
fn a_secret_is_found_by_its_format_or_by_its_name() {
    let random = "q7Lm2Xv9".repeat(5);
    let key = format!("-----BEGIN EC {0}-----\n{random}\n-----END EC {0}-----", "PRIVATE KEY");
    for (around, secret, kind) in [
        ("金鑰是§。", format!("ghp_{random}"), "GitHub token"),
        (r"a\n§\n", format!("sk-ant-api03-{random}"), "Anthropic key"),
        ("https://a.example/?key=§&b", format!("AIza{random}"), "Google API key"),
        ("ID=§,", format!("AKIA{}", "Q7LM".repeat(4)), "AWS access key"),
        ("https://§", format!("hooks.slack.com/services/T0000001/B0000001/{random}"), "Slack webhook"),
        ("Bearer §.", format!("eyJ{random}.eyJ{random}.{random}"), "JSON Web Token"),
        ("a\n§\nb", key, "private key"),
        ("postgres://app:§@db/x", "p@ss:w0rd".into(), "password in a URL"),
        ("AWS_SECRET_ACCESS_KEY=§\n", format!("{random}/+"), "named secret"),
        (r#"{\"client_secret\": \"§\"}"#, format!("{random}=="), "named secret"),
        ("-H 'Authorization: Bearer §'", random.clone(), "named secret"),
        ("§\n", random.clone(), "named secret"),
        ("API key: §", random.clone(), "named secret"),
        ("const API_KEY: &str = \"§\"", random.clone(), "named secret"),
        (r#"{"name":"X-Api-Key","value":"§"}"#, random.clone(), "named secret"),
        (r#"{"password":"§"}"#, "Xk9#mP2$vL5@nQ8!wR3z".into(), "password"),
        ("\x1b[32m§", format!("ghp_{random}"), "GitHub token"),
        ("token%3D§", format!("ghp_{random}"), "GitHub token"),
        ("a:1:-----BEGIN PRIVATE KEY-----\na:2:§\na:3:-----END PRIVATE KEY-----", random.clone(), "private key"),
    ] {
        let text = around.replace('§', &secret);
        let found = secrets_in(&text, "apiKey").into_iter().map(|found| (&text[found.range], found.kind));
        assert_eq!(Vec::from_iter(found), [(&*secret, kind)]);
    }
}

#[test]
fn ids_cursors_and_talk_of_secrets_are_none() {
    let random = "q7Lm2Xv9".repeat(5);
    let text = format!(
        "commit {random}, next_page_token={random} PUBLIC_KEY={random} ghp_{} sk-learn-is-a-library-for-python3 \
         token = process.env.GITHUB_TOKEN_2 postgres://user:password@db -----BEGIN PRIVATE KEY----- password: hunter2 \
         $skiptoken={random} secret: my-app-tls-7d9f8b6c5d-x2k4p https://a.example:8080?to=a@b.example",
        "x".repeat(36)
    );
    assert_eq!(secrets_in(&text, "token").len() + secrets_in(&random, "nextToken").len(), 0);
}

#[test]
fn this_project_has_none_outside_its_tests() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut left = Vec::from(
        ["src", "docs", "deploy", "templates", "assets", "README.md", "Cargo.lock"].map(|name| root.join(name)),
    );
    let (mut files, mut found) = (0, Vec::new());
    while let Some(path) = left.pop() {
        if path.is_dir() {
            left.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if !path.ends_with("tests.rs") && path.extension().is_none_or(|extension| extension != "png") {
            let whole = fs::read_to_string(&path).unwrap();
            let text = whole.split("#[cfg(test)]\nmod tests {").next().unwrap();
            found.extend(secrets_in(text, "").into_iter().map(|secret| format!("{path:?}: {}", &text[secret.range])));
            files += 1;
        }
    }
    assert!(files > 400 && found.is_empty(), "{found:#?}");
}

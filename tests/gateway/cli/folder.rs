//! Commands in a folder that has no database.

use super::*;

#[tokio::test]
async fn a_command_that_needs_a_database_names_the_folder_and_makes_nothing() {
    let gateway = Gateway::stopped("").await;
    gateway.write("policy.toml", "[roles]");
    let folder = gateway.path("").canonicalize().unwrap();
    for line in [
        "user list",
        "user disable ann@example.com",
        "token create ann@example.com",
        "token list",
        "policy export",
        "policy apply policy.toml --dry-run",
        "upstream list",
        "upstream remove shop",
        "tools list",
        "board list",
        "notes list",
        "notes index",
        "audit verify",
        "keys rotate signing",
        "status",
        "backup",
    ] {
        let said = failure(&mut gateway.command(&Vec::from_iter(line.split(' ')))).await;
        assert!(said.contains("there is no database") && said.contains(folder.to_str().unwrap()), "{line}: {said}");
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2, "{line}");
    }
    if gateway.database.url().is_some() {
        assert_eq!(gateway.database.dump().await, "");
    }
}

#[tokio::test]
async fn a_command_that_sets_things_up_says_once_that_it_made_a_database() {
    for line in ["user add ann@example.com --role viewer", "policy apply policy.toml", "notes add Descale"] {
        let gateway = Gateway::stopped("").await;
        gateway.write("policy.toml", "[roles]");
        let (args, folder) = (Vec::from_iter(line.split(' ')), gateway.path("").canonicalize().unwrap());
        let ran = gateway.try_run(&args, "").await;
        assert!(ran.success && ran.stderr.contains("made a new database"), "{line}: {}", ran.stderr);
        assert!(ran.stderr.contains(folder.to_str().unwrap()), "{}", ran.stderr);
        assert!(!gateway.try_run(&args, "").await.stderr.contains("made a new database"));
    }
    assert!(Gateway::start("").await.log().contains("made a new database"));
}

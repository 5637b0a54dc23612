//! Starting a child: its era, what it is given, and what can go wrong.

use std::collections::BTreeMap;
use std::process::Stdio;

use nix::unistd::{Uid, User};
use serde_json::json;

use super::program::*;
use crate::harness::*;

async fn cause_of_failure(keys: &str) -> String {
    let team = Team::with(&format!("[upstreams.local]\n{keys}"), "").await;
    let cause = becomes(&team.ann, "local", "down").await["cause"].as_str().unwrap().to_owned();
    assert_eq!(team.ann.call("local_add_item", "{}").await.outcome(), "upstream_error");
    team.ann.call("shop_get_item", "{}").await.ok();
    cause
}

#[tokio::test]
async fn a_client_of_either_era_calls_a_child_of_either_era() {
    for child_era in ERAS {
        let program = Program::new(child_era);
        let team = program.team("").await;
        for era in ERAS {
            let editor = team.ann.in_era(era).declaring(json!({})).await;
            // On stdio, a line break would end the message.
            let answer = editor.call("local_add_item", "{\r\n\"id\": 9007199254740995,\n\"text\": \"a\\nb\"}").await;
            assert_eq!(*answer.ok(), json!({ "id": 9007199254740995_u64, "text": "a\nb" }));
            let sent = program.heard("add_item").pop().unwrap().json.to_string();
            assert_eq!(sent.contains("2026-07-28"), child_era == Era::Modern, "{sent}");
        }
        assert_eq!(program.children().len(), 2, "one lists the tools, and one is Ann's");
        assert_eq!(program.heard("notifications/initialized").len(), if child_era == Era::Legacy { 2 } else { 0 });
        assert_eq!(team.outcomes("local_add_item").await, ["ok", "ok"]);
    }
}

#[tokio::test]
async fn a_childs_tools_are_behind_the_same_gate() {
    let program = Program::new(Era::Legacy);
    let team = program.team("").await;
    let viewer = team.gateway.editor(BOB, "viewer").await;
    viewer.call("local_get_item", "{}").await.ok();
    assert_eq!(viewer.call("local_add_item", "{}").await.outcome(), "forbidden");
    assert!(program.heard("add_item").is_empty());
}

#[tokio::test]
async fn a_child_that_quits_on_the_probe_is_started_again_and_opened_with_initialize() {
    let program = Program::new(Era::Legacy);
    program.on("server/discover", |probe| probe.child.quit());
    let team = program.team("").await;
    team.ann.call("local_add_item", "{}").await.ok();

    let [first, second, anns] = &program.children()[..] else { panic!("not three children") };
    for child in [second, anns] {
        let opening = program.heard("").into_iter().find(|heard| heard.child.pid == child.pid).unwrap();
        assert_eq!(opening.json["method"], "initialize");
    }
    eventually("the first is gone", async || first.is_gone() && first.is_reaped()).await;
}

#[tokio::test]
async fn a_child_that_ignores_the_probe_is_opened_with_initialize() {
    let program = Program::new(Era::Legacy);
    program.on("server/discover", |_| {});
    program.team("").await.ann.call("local_add_item", "{}").await.ok();
}

#[tokio::test]
async fn a_child_gets_path_its_own_folders_its_env_and_its_cwd_and_nothing_else() {
    let program = Program::new(Era::Modern);
    let gateway = Gateway::stopped(&(program.table() + "env = { KEY = '${GIVEN}' }\ncwd = 'work'")).await;
    std::fs::create_dir(gateway.path("work")).unwrap();
    let path = std::env::var("PATH").unwrap();
    let own = [("PATH", &*path), ("HOME", "/home/postern"), ("GIVEN", "for the child"), ("KEPT", "for Postern")];
    let mut serve = gateway.command(&["serve"]);
    serve.envs(own).env("POSTERN_DATA_DIR", "private").stdout(Stdio::null()).stderr(Stdio::null());
    let _server = serve.spawn().unwrap();

    let child = program.hears("tools/list", 1).await.child;
    let env = child.noted("env");
    let is_the_shells = |line: &&str| ["PWD=", "OLDPWD=", "SHLVL=", "_="].iter().any(|name| line.starts_with(name));
    let given =
        BTreeMap::from_iter(env.lines().filter(|line| !is_the_shells(line)).filter_map(|line| line.split_once('=')));
    assert_eq!(Vec::from_iter(given.keys().copied()), ["HOME", "KEY", "PATH", "TMPDIR"]);
    assert_eq!([given["KEY"], given["PATH"]], ["for the child", &path]);
    assert!(given["HOME"].ends_with("/private/children/local/listing"), "{env}");
    assert_eq!(child.noted("cwd"), gateway.path("work").canonicalize().unwrap().to_str().unwrap());
}

#[tokio::test]
async fn a_child_runs_as_its_user_where_postern_may_switch_and_otherwise_not_at_all() {
    let nobody = User::from_name("nobody").unwrap().unwrap();
    let script = r#"echo >"$HOME/own" && echo "ran as $(id -u) in $(id -G)." >&2; read -r _"#;
    let keys = format!("command = ['/bin/sh', '-c', '{script}']\nuser = 'nobody'");
    let team = Team::with(&format!("[upstreams.local]\n{keys}"), "").await;
    if Uid::effective().is_root() || Uid::effective() == nobody.uid {
        let expected = format!("ran as {} in {}.", nobody.uid, nobody.gid);
        eventually(&expected, async || team.gateway.log().contains(&expected)).await;
    } else {
        let status = becomes(&team.ann, "local", "down").await;
        assert!(status["cause"].as_str().unwrap().contains("`user`"), "{status}");
        assert!(!team.gateway.log().contains("ran as"));
    }
}

#[tokio::test]
async fn a_child_that_cannot_start_is_down_with_a_cause_that_says_what_to_mend() {
    for (keys, expected) in [
        ("command = ['./no-such-program']", "`command` cannot be started: No such file"),
        ("command = ['./postern.toml']", "`command` cannot be started: Permission denied"),
        ("command = ['/bin/sh']\ncwd = 'no-such-folder'", "`cwd`"),
        ("command = ['/bin/sh']\nuser = 'no-such-user'", "no user \"no-such-user\""),
        ("command = ['/bin/sh', '-c', 'read -r _; exit 3']", "exit status: 3"),
    ] {
        let cause = cause_of_failure(keys).await;
        assert!(cause.contains(expected), "{keys}: {cause}");
    }
}

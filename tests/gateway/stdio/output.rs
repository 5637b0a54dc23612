//! What a child writes besides its messages.

use serde_json::json;

use super::program::*;
use crate::harness::*;

#[tokio::test]
async fn stderr_is_logged_without_the_secrets_in_env() {
    let program = Program::new(Era::Modern);
    let env = r#"env = { TOKEN = "hunter2-hunter2", URL = "db://hunter2-hunter2@far-away", PEM = "first-half\nsecond-half" }"#;
    let team = program.team(env).await;
    let child = program.children().remove(0);
    child.complain("using hunter2-hunter2 at db://hunter2-hunter2@far-away\nkey: first-half\nsecond-half\n");
    child.say("stray hunter2-hunter2");
    // More than a pipe holds, so a child whose stderr nobody read would stop here.
    child.complain("x".repeat(1 << 20) + "\n");
    child.complain(b"\xff\xfe\x1b[31m the end\n");
    eventually("its words", async || ["the end", "stray"].iter().all(|word| team.gateway.log().contains(word))).await;

    let log = team.gateway.log();
    assert!(log.lines().any(|line| line.contains("using") && line.contains("local")), "{log}");
    for hidden in ["hunter2", "far-away", "-half", "\x1b"] {
        assert!(!log.contains(hidden), "{hidden}: {log}");
    }
    assert!(log.len() < 100_000);
    team.ann.call("local_get_item", "{}").await.ok();
}

#[tokio::test]
async fn stray_output_before_any_message_does_no_harm() {
    let strays: [&[u8]; 9] = [
        b"Server listening on stdio\r\n\n",
        b"\xff\xfe\x00 not text\n",
        b"{\"level\":\"info\",\"id\":1,\"result\":{}}\n",
        b"[1, 2]\n42\nnull\n",
        b"{ unfinished\n",
        b"{\"jsonrpc\":\"2.0\",\"id\":999999,\"result\":{}}\n",
        b"\xef\xbb\xbf",
        b"no line break... \xff",
        b"loaded { a: 1 } with no line break",
    ];
    for era in ERAS {
        let program = Program::new(era);
        program.on("", move |heard| {
            let chosen = heard.arguments()["stray"].as_u64().map(|n| strays[n as usize]);
            heard.child.print(chosen.unwrap_or(&strays[..6].concat()));
            heard.answer_as_usual();
        });
        let team = program.team("").await;
        for n in 0..strays.len() {
            assert_eq!(team.ann.call("local_add_item", json!({ "stray": n })).await.ok()["stray"], n);
        }
        assert_eq!(program.children().len(), 2, "one lists the tools, and one is Ann's");
    }
}

#[tokio::test]
async fn a_child_that_prints_what_it_receives_is_not_taken_to_be_speaking() {
    let program = Program::new(Era::Legacy);
    let team = program.team("").await;
    for ending in ["", " from the client"] {
        program.on("add_item", move |heard| {
            heard.child.say(format!("received {}{ending}", heard.json));
            heard.succeed();
        });
        assert_eq!(team.ann.call("local_add_item", r#"{"n":"private"}"#).await.ok()["n"], "private");
    }
    team.ann.call("local_get_item", "{}").await.ok();
    // It would print such an answer too, and that would pass for the call's own.
    assert_eq!(program.heard("answer").len(), 0);
    assert!(!team.gateway.log().contains("private"));
}

#[tokio::test]
async fn a_child_that_prints_its_arguments_gives_none_away() {
    let program = Program::new(Era::Modern);
    let table = program.table().replace("']\n", "', '--pat=hunter2-one', 'db://hunter2-two', '--verbose']\n");
    let team = Team::with(&table, "").await;
    becomes(&team.ann, "local", "up").await;
    program.children()[0].complain("cannot take --pat=hunter2-one db://hunter2-two --verbose\n");
    eventually("its words", async || team.gateway.log().contains("--verbose")).await;
    assert!(!team.gateway.log().contains("hunter2"), "{}", team.gateway.log());
}

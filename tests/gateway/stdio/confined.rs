//! What a child can reach. The commands here run inside it.

use std::sync::Arc;

use super::program::*;
use crate::harness::*;

async fn child_of(program: &Program, editor: &Editor) -> Arc<Child> {
    editor.call("local_get_item", "{}").await.ok();
    program.heard("get_item").pop().unwrap().child
}

#[tokio::test]
async fn a_child_can_neither_read_nor_change_what_is_posterns() {
    let program = Program::new(Era::Legacy);
    let team = program.team("").await;
    let (child, pid) = (child_of(&program, &team.ann).await, team.gateway.pid());
    let folder = team.gateway.path("").canonicalize().unwrap().display().to_string();
    let mut files = vec!["postern-data/master.key", "postern.toml", "server.log"];
    files.extend(team.gateway.database.url().is_none().then_some("postern-data/postern.db"));
    for name in files {
        assert!(team.gateway.path(name).is_file(), "{name}");
        for attempt in [
            "cat FILE",
            "echo >>FILE",
            "truncate -s 0 FILE",
            "mv FILE taken",
            "rm -f FILE",
            "echo >other && mv -f other FILE",
            "ln -sf FILE soft && cat soft",
            "ln FILE hard",
            &format!("cat /proc/{pid}/cwd/{name}"),
            &format!("cat /proc/{pid}/root/FILE"),
        ] {
            let attempt = attempt.replace("FILE", &format!("{folder}/{name}"));
            assert_eq!(child.run(&attempt).await, None, "{attempt}");
        }
    }
    for attempt in [
        format!("cat /proc/{pid}/environ"),
        format!("head -c 1 /proc/{pid}/maps"),
        format!("echo >>/proc/{pid}/fd/2"),
        format!("ls {folder}/postern-data"),
        format!("mv {folder} {folder}.moved"),
    ] {
        assert_eq!(child.run(&attempt).await, None, "{attempt}");
    }
    assert_eq!(child.run("grep CapEff /proc/self/status").await.unwrap(), "CapEff:\t0000000000000000");
    assert!(child.run("cat /etc/passwd && echo >own && echo >$TMPDIR/own").await.is_some());
    team.ann.call("board_add_inbox", r#"{"task":"x"}"#).await.ok();
}

#[tokio::test]
async fn each_persons_child_starts_in_a_folder_that_no_other_can_open() {
    let program = Program::new(Era::Modern);
    let mut team = program.team("").await;
    let bob = team.gateway.editor(BOB, "viewer").await;
    let (anns, bobs) = (child_of(&program, &team.ann).await, child_of(&program, &bob).await);
    assert_eq!(anns.run("echo mine >postern.toml && echo $HOME").await.unwrap(), anns.noted("cwd"));
    let temporary = anns.run("echo mine >$TMPDIR/draft && echo $TMPDIR").await.unwrap();
    assert!(std::fs::read_to_string(team.gateway.path("postern.toml")).unwrap().contains("upstreams"));

    for folder in [anns.noted("cwd"), temporary] {
        for attempt in [format!("ls {folder}"), format!("cat {folder}/*"), format!("echo >{folder}/planted")] {
            assert_eq!(bobs.run(&attempt).await, None, "{attempt}");
        }
    }
    assert_eq!(bobs.run(&format!("cat /proc/{}/environ", anns.pid)).await, None);
    assert_eq!(bobs.run("ls").await.unwrap(), "");

    team.gateway.shut_down().await;
    team.gateway.serve().await;
    assert_eq!(child_of(&program, &team.ann).await.run("cat postern.toml").await.unwrap(), "mine");
}

#[tokio::test]
async fn packages_that_the_first_child_downloaded_are_copied_and_nobody_can_change_anothers() {
    let program = Program::new(Era::Modern);
    let team = program.team("").await;
    let lister = program.children().remove(0);
    for cache in [".npm/_npx/1", ".cache/uv/archive"] {
        lister.run(&format!("mkdir -p {cache} && echo genuine >{cache}/code")).await.unwrap();
    }
    let read = "cat .npm/_npx/1/code .cache/uv/archive/code";
    let anns = child_of(&program, &team.ann).await;
    assert_eq!(anns.run(read).await.unwrap(), "genuine\ngenuine");
    anns.run("echo planted >.npm/_npx/1/code").await.unwrap();
    assert_eq!(anns.run(&format!("echo planted >{}/.npm/_npx/1/code", lister.noted("cwd"))).await, None);

    let bobs = child_of(&program, &team.gateway.editor(BOB, "viewer").await).await;
    assert_eq!(bobs.run(read).await.unwrap(), "genuine\ngenuine");
}

#[tokio::test]
async fn a_cwd_beside_the_settings_does_not_open_them() {
    let program = Program::new(Era::Modern);
    let team = program.team("cwd = '.'").await;
    team.gateway.write("notes.txt", "for all");
    let child = child_of(&program, &team.ann).await;
    assert_eq!(child.run("cat notes.txt").await.unwrap(), "for all");
    assert_eq!(child.run("cat postern.toml || cat postern-data/master.key").await, None);
}

#[tokio::test]
async fn an_admin_can_switch_the_sandbox_off() {
    let program = Program::new(Era::Modern);
    let team = program.team("sandbox = false").await;
    let settings = format!("cat {}", team.gateway.path("postern.toml").display());
    assert!(child_of(&program, &team.ann).await.run(&settings).await.unwrap().contains("sandbox"));
}

#[tokio::test]
async fn a_backup_is_closed_to_children_wherever_it_is_written() {
    let (program, elsewhere) = (Program::new(Era::Modern), tempfile::tempdir().unwrap());
    let folder = elsewhere.path().display().to_string();
    std::fs::write(elsewhere.path().join("plan.txt"), "for all").unwrap();
    let team = program.team("").await;
    let before = child_of(&program, &team.ann).await;
    let first = team.gateway.run(&["backup", &folder]).await;
    let after = child_of(&program, &team.ann).await;
    let second = team.gateway.run(&["backup", &format!("{folder}/monday.db")]).await;

    assert_eq!(child_of(&program, &team.ann).await.pid, after.pid, "only a new folder restarts a child");
    eventually("the older child is gone", async || before.is_gone()).await;
    for child in [after, child_of(&program, &team.gateway.editor(BOB, "viewer").await).await] {
        assert_eq!(child.run(&format!("head -c 6 {first} || head -c 6 {second}")).await, None);
        assert_eq!(child.run(&format!("cat {folder}/plan.txt")).await.unwrap(), "for all");
    }
}

/// A gateway whose user has a home folder, with a key, a setting, a browser and a file of the person's own.
async fn at_home(program: &Program, folder: &str, keys: &str) -> (Gateway, Arc<Child>, String) {
    let mut gateway = Gateway::stopped("").await;
    let home = gateway.path(folder).display().to_string();
    gateway.write("postern.toml", &(program.table() + &keys.replace("REAL", &home)));
    gateway.write("postern.toml.bak", "older settings");
    for file in [".ssh/key", ".npmrc", ".profile", ".cache/ms-playwright/chromium-1/chrome"] {
        let path = gateway.path(folder).join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, file).unwrap();
    }
    gateway.serve_with(&[("HOME", &home)]).await;
    let ann = gateway.editor(ANN, "editor").await;
    becomes(&ann, "local", "up").await;
    (gateway, child_of(program, &ann).await, home)
}

#[tokio::test]
async fn a_child_has_its_users_settings_and_browsers_but_not_their_keys() {
    for folder in ["home", "postern-data"] {
        let program = Program::new(Era::Modern);
        let (gateway, child, real) = at_home(&program, folder, "").await;
        child.run("cat .npmrc .cache/ms-playwright/chromium-1/chrome && mkdir .cache/ms-playwright/mcp").await.unwrap();
        let copy = format!("cat {}", gateway.path("postern.toml.bak").display());
        for attempt in [&format!("cat .ssh/key || cat {real}/.ssh/key"), &format!("echo >>{real}/.profile"), &copy] {
            assert_eq!(child.run(attempt).await, None, "{attempt}");
        }
        assert_eq!(child.run(&format!("cat {real}/.profile")).await.is_some(), folder == "home");
    }
}

#[tokio::test]
async fn a_child_that_is_given_the_real_home_may_use_all_of_it() {
    let program = Program::new(Era::Modern);
    let (gateway, child, _) = at_home(&program, "home", "env.HOME = 'REAL'").await;
    child.run("cat ~/.ssh/key && mkdir ~/.npm ~/.cache/uv && echo >~/new.txt").await.unwrap();
    assert_eq!(child.run(&format!("cat {}", gateway.path("postern-data/master.key").display())).await, None);
}

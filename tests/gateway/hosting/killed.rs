//! What `kill -9` leaves of a first start, a backup, a restore and a rotation.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{NEW_KEY, give_master_key, master_key};
use crate::harness::*;

/// At any depth.
fn copies(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = paths.flat_map(|path| if path.is_dir() { copies(&path) } else { vec![path] });
    files.filter(|path| path.to_string_lossy().contains("partial")).collect()
}

/// Kills the command once it has begun its copy, and waits for that to go.
async fn kill_while_copying(gateway: &Gateway, args: &[&str]) {
    let folder = gateway.path("");
    let mut command = gateway.command(args).env("TMPDIR", &folder).spawn().unwrap();
    while copies(&folder).is_empty() {
        assert!(command.try_wait().unwrap().is_none(), "it ended first");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    command.kill().await.unwrap();
    eventually("the copy is gone", async || copies(&folder).is_empty()).await;
}

#[tokio::test]
async fn a_database_that_was_killed_while_it_turned_to_wal_opens() {
    let gateway = Gateway::stopped("").await;
    fs::create_dir(gateway.path("postern-data")).unwrap();
    // The state between the two steps: the first page is written, and the journal of an empty file is still there.
    let file = gateway.path("postern-data/postern.db");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "journal_mode", "WAL").unwrap();
    let mut journal = vec![0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
    journal.extend([0_u32, 1, 0, 512, 4096].into_iter().flat_map(u32::to_be_bytes));
    journal.resize(512, 0);
    fs::write(file.with_extension("db-journal"), journal).unwrap();
    // As is the start of a master key that never got its name.
    gateway.write("postern-data/master.new", "0123");

    for args in [&["user", "add", ANN, "--role", "viewer"][..], &["audit", "verify"]] {
        let output = gateway.command(args).env_remove("POSTERN_DATABASE_URL").output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert!(!gateway.path("postern-data/master.new").exists());
}

#[tokio::test]
async fn a_killed_backup_or_restore_leaves_no_copy() {
    let source = Gateway::stopped("").await;
    source.add_user(ANN, "editor").await;
    let padding = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 400)
                   INSERT INTO client_issuers SELECT CAST(n AS TEXT), 'PADDING' FROM numbers";
    source.database.run(&padding.replace("PADDING", &"x".repeat(100_000))).await;
    kill_while_copying(&source, &["backup"]).await;

    let (file, target) = (source.path(&source.run(&["backup", "whole.db"]).await), Gateway::stopped("").await);
    give_master_key(&target, &master_key(&source));
    let restore = ["restore", file.to_str().unwrap()];
    kill_while_copying(&target, &restore).await;
    target.run(&restore).await;
    assert!(target.run(&["user", "list"]).await.contains(ANN));
}

#[tokio::test]
async fn a_copy_that_a_power_cut_left_goes_at_the_next_start() {
    let gateway = Gateway::stopped("").await;
    fs::create_dir_all(gateway.path("postern-data/.postern-partial-1")).unwrap();
    gateway.write("postern-data/.postern-partial-1/postern.db", "a copy");
    gateway.add_user(ANN, "editor").await;
    assert_eq!(copies(&gateway.path("")), [] as [PathBuf; 0]);
}

#[tokio::test]
async fn a_killed_rotation_of_the_key_file_loses_nothing_and_can_be_run_again() {
    let gateway = Gateway::stopped("").await;
    let run = async |args: &[&str]| {
        let output = gateway.command(args).env_remove("POSTERN_DATABASE_URL").output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    run(&["user", "add", ANN, "--role", "viewer"]).await;
    // The new key is in the file, and the database is still under the old one.
    let old = master_key(&gateway);
    gateway.write("postern-data/master.key.previous", &old);
    give_master_key(&gateway, NEW_KEY);
    run(&["audit", "verify"]).await;

    run(&["keys", "rotate", "master"]).await;
    run(&["audit", "verify"]).await;
    let files = fs::read_dir(gateway.path("postern-data")).unwrap().map(|file| file.unwrap().path());
    let mut retired = Vec::from_iter(files.filter(|path| path.to_string_lossy().contains("master.key.")));
    retired.sort();
    assert_eq!(
        Vec::from_iter(retired.iter().map(|path| fs::read_to_string(path).unwrap())),
        [old, format!("{NEW_KEY}\n")]
    );
}

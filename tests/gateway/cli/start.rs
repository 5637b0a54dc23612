//! Settings, the data folder and the master key.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

const KEY_FILE: &str = "postern-data/master.key";

#[tokio::test]
async fn with_no_settings_it_starts_and_keeps_its_data_private() {
    let mut gateway = Gateway::stopped("").await;
    fs::remove_file(gateway.path("postern.toml")).unwrap();
    gateway.serve().await;
    assert!(gateway.setup_link.as_ref().unwrap().starts_with(&gateway.url));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(gateway.path("postern-data")), mode(gateway.path(KEY_FILE))], [0o700, 0o600]);
    for file in fs::read_dir(gateway.path("postern-data")).unwrap().map(Result::unwrap) {
        assert_eq!(mode(file.path()), 0o600, "{file:?}");
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[tokio::test]
async fn the_server_tunes_its_allocator_and_keeps_its_name_and_the_operators_threshold() {
    let mut gateway = Gateway::stopped("").await;
    gateway.serve_with(&[("MALLOC_TRIM_THRESHOLD_", "9000000")]).await;
    let read = |file| fs::read_to_string(format!("/proc/{}/{file}", gateway.pid())).unwrap();
    assert_eq!(read("comm"), "postern\n");
    let environment = read("environ");
    let thresholds = Vec::from_iter(environment.split('\0').filter(|variable| variable.contains("_THRESHOLD_=")));
    assert_eq!(thresholds, ["MALLOC_TRIM_THRESHOLD_=9000000", "MALLOC_MMAP_THRESHOLD_=4194304"]);
}

#[tokio::test]
async fn a_wrong_setting_stops_the_start_with_its_name_and_line() {
    let gateway = Gateway::stopped("").await;
    for (settings, name) in [
        ("lisen = \"127.0.0.1:0\"", "lisen"),
        ("public_url = \"mcp.example.com\"", "public_url"),
        ("public_url = \"https://mcp.example.com/mcp\"", "public_url"),
        ("allowed_origins = [\"*\"]", "allowed_origins"),
        ("builtin = [\"wiki\"]", "builtin"),
        ("data_dir = 5", "data_dir"),
        ("data_dir = \"${UNSET}\"", "UNSET"),
        ("refresh_grace = \"soon\"", "refresh_grace"),
        ("[limits]\nrequest_body = \"big\"", "limits.request_body"),
        ("[limits]\njson_depth = -1", "limits.json_depth"),
        ("[limits]\nregistrations_per_address = [\"5/week\"]", "limits.registrations_per_address"),
        ("[lifetimes]\nacess_token = \"1h\"", "lifetimes.acess_token"),
        ("[network]\nclients = [\"lan\"]", "network.clients"),
        ("[upstreams.shop]\nurl = \"shop\"", "upstreams.shop.url"),
        ("[upstreams.shop]", "upstreams.shop"),
        ("[upstreams.postern]", "upstreams.postern"),
        ("[upstreams.my_shop]", "upstreams.my_shop"),
        ("builtin = []\nbuiltin = []", "duplicate"),
    ] {
        gateway.write("other.toml", &format!("# Settings\n\n{settings}\n"));
        let said = failure(&mut gateway.command(&["serve", "--config", "other.toml"])).await;
        let place = format!("other.toml, line {}:", 2 + settings.lines().count());
        assert!(said.contains(&place) && said.contains(name), "{settings}: {said}");
    }
    let said = failure(gateway.command(&["serve"]).env("POSTERN_PUBLIC_URL", "nowhere")).await;
    assert!(said.contains("POSTERN_PUBLIC_URL"), "{said}");
    assert!(!gateway.path("postern-data").exists());
}

#[tokio::test]
async fn the_file_expands_variables_and_postern_variables_win() {
    let gateway = Gateway::stopped("public_url = \"https://${HOST}\"").await;
    for (variable, value, expected) in [
        ("HOST", "file.example", "https://file.example/"),
        ("POSTERN_PUBLIC_URL", "https://env.example", "https://env.example/"),
    ] {
        let mut add = gateway.command(&["user", "add", &format!("{variable}@example.com"), "--role", "viewer"]);
        let output = add.env("HOST", "unused.example").env(variable, value).output().await.unwrap();
        assert!(output.stdout.starts_with(expected.as_bytes()), "{output:?}");
    }
}

#[tokio::test]
async fn a_taken_port_or_an_unusable_folder_is_named() {
    let gateway = Gateway::start("").await;
    assert!(failure(&mut gateway.command(&["serve"])).await.contains(gateway.url.trim_start_matches("http://")));
    let said = failure(gateway.command(&["user", "list"]).env("POSTERN_DATA_DIR", "postern.toml/data")).await;
    assert!(said.contains("postern.toml/data"), "{said}");
}

#[tokio::test]
async fn a_wrong_or_missing_master_key_stops_everything_and_harms_nothing() {
    let gateway = Gateway::stopped("").await;
    gateway.add_user("ada@example.com", "admin").await;
    let key = fs::read_to_string(gateway.path(KEY_FILE)).unwrap();
    fs::remove_file(gateway.path(KEY_FILE)).unwrap();
    for args in [&["serve"][..], &["user", "list"]] {
        assert!(failure(&mut gateway.command(args)).await.contains("master.key is missing"));
        for wrong in ["tiny", &"0".repeat(64)] {
            let said = failure(gateway.command(args).env("POSTERN_MASTER_KEY", wrong)).await;
            assert!(said.contains("master key") && !said.contains(wrong), "{said}");
        }
    }
    let output = gateway.command(&["audit", "verify"]).env("POSTERN_MASTER_KEY", key.trim()).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(!gateway.path(KEY_FILE).exists());
}

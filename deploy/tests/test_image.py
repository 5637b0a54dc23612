import json
import secrets

import dockerfile
from container import Container
from helpers import editor, works

URL = f"http://127.0.0.1:{dockerfile.PORT}"


def test_it_serves_without_root_or_a_shell_and_stops_on_sigterm(container):
    assert dockerfile.UID != 0
    assert not container.is_healthy()
    container.start()
    with editor(URL, container.token()) as client:
        assert works(client)
        assert client.get("/assets/postern.css").status_code == 200
    assert container.stop() == 0
    assert not container.is_healthy()
    assert [json.loads(line) for line in container.log.read_text().splitlines()]


def test_all_that_it_keeps_is_in_its_volume(container):
    container.start()
    token = container.token()
    container.stop()
    (volume,) = map(container.path, dockerfile.VOLUMES)
    written = [path for path in container.root.rglob("*") if path.lstat().st_uid != 0]
    assert all(path.is_relative_to(volume) for path in written)
    container.start()
    with editor(URL, token) as client:
        assert works(client)


def test_it_reads_a_mounted_settings_file(container):
    container.path("/etc/postern/postern.toml").write_text('public_url = "https://tools.example.com"')
    container.start()
    with editor(URL, container.token()) as client:
        metadata = client.get("/.well-known/oauth-authorization-server").json()
    assert metadata["issuer"] == "https://tools.example.com"


def test_a_backup_in_its_volume_restores_to_a_new_volume(container, folder):
    (volume,) = dockerfile.VOLUMES
    container.env["POSTERN_MASTER_KEY"] = secrets.token_hex(32)
    container.start()
    token = container.token()
    container.postern.run("backup", f"{volume}/backup.db")
    container.stop()

    fresh = Container(folder / "fresh")
    fresh.env = container.env
    fresh.add(container.path(f"{volume}/backup.db"), "/backup.db")
    fresh.path("/backup.db").chmod(0o444)
    fresh.postern.run("restore", "/backup.db")
    fresh.start()
    try:
        with editor(URL, token) as client:
            assert works(client)
    finally:
        fresh.stop()

"""PostgreSQL behind PgBouncer, and with TLS from a private CA."""

import pytest
from rig.one_node import add_card, cards, failure_to_serve, serving
from rig.pgbouncer import pgbouncer
from rig.postgres import running_postgres
from rig.private_ca import PrivateCa


@pytest.fixture
def postgres(tmp_path):
    with running_postgres(tmp_path / "postgres.log") as postgres:
        yield postgres


@pytest.fixture(scope="module")
def with_tls(tmp_path_factory):
    """A URL that asks for the server to be verified, and the root that can do so."""
    folder = tmp_path_factory.mktemp("tls")
    ca = PrivateCa(folder)
    with running_postgres(folder / "postgres.log", tls=ca) as postgres:
        yield f"{postgres.url}?sslmode=verify-full", ca.root


def assert_serves(folder, url):
    with serving(folder, url) as (gateway, editor):
        assert add_card(editor, "Rotate the keys") == "ok"
        assert cards(editor) == ["Rotate the keys"]
        assert "board_add_inbox" in [line.get("tool") for line in gateway.verified_audit()]


def test_a_stock_pgbouncer_works(tmp_path, postgres):
    with pgbouncer(postgres, tmp_path / "pgbouncer.log") as url:
        assert_serves(tmp_path, url)
    assert postgres.query("SELECT count(*) FROM users") == "1"


def test_pgbouncers_transaction_mode_is_named_as_the_cause(tmp_path, postgres):
    with pgbouncer(postgres, tmp_path / "pgbouncer.log", "pool_mode = transaction\n") as url:
        # The second start meets the server connections that the first has left in the pooler.
        for _ in range(2):
            said = failure_to_serve(tmp_path, url)
            assert "transaction mode" in said and "pool_mode = session" in said


def test_sslrootcert_trusts_a_private_ca(tmp_path, with_tls):
    url, root = with_tls
    assert_serves(tmp_path, f"{url}&sslrootcert={root}")


def test_without_the_root_the_certificate_is_named_as_the_cause(tmp_path, with_tls):
    url, _ = with_tls
    said = failure_to_serve(tmp_path, url)
    assert "certificate" in said and "UnknownIssuer" in said

import json

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard
from helpers import DEPLOY


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    elif value is not None:
        yield path, value


def unknown_fields(dashboard):
    """Grafana's own model drops what it does not know."""
    register_default_plugins()
    kept = json.loads(JSONEncoder().encode(Dashboard.from_json(dashboard)))
    return set(leaves(dashboard)) - set(leaves(kept))


def test_grafana_knows_every_field():
    text = (DEPLOY / "grafana-dashboard.json").read_text()
    assert unknown_fields(json.loads(text)) == set()
    for field in ["gridPos", "graphMode", "legendFormat", "noValue"]:
        assert unknown_fields(json.loads(text.replace(field, "misspelt")))

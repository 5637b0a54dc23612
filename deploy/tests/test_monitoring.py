"""A real Prometheus scrapes a gateway that has a bad day, and is asked what Grafana would ask."""

import json
import re

import httpx2
import yaml
from helpers import DEPLOY, call, editor, serving, wait_for, works

DASHBOARD = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
VARIABLES = {"job": "postern", "instance": ".*", "upstream": ".*", "__rate_interval": "5m", "__range": "5m"}


def ask(path, **params):
    reply = httpx2.get(f"http://127.0.0.1:9090/api/v1/{path}", params=params, trust_env=False)
    assert reply.status_code != 400, reply.text
    return reply.json()["data"] if reply.is_success else None


def query(expression):
    found = ask("query", query=re.sub(r"\$(\w+)", lambda name: VARIABLES[name[1]], expression))
    return found["result"] if found else []


def alerts():
    """Pending or firing: the rules keep their real waiting times."""
    return {series["metric"]["alertname"] for series in query("ALERTS")}


def questions():
    """Each expression that must find something, and the labels that it must come with."""
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            yield target["expr"], re.findall(r"{{(\w+)}}", target["legendFormat"])
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            yield selector, [label]
    for group in yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]:
        for rule in group["rules"]:
            labels = re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])
            for selector in re.findall(r"\w+{.*?}", rule["expr"]):
                yield selector, labels


def unanswered():
    return [
        expression
        for expression, labels in questions()
        if not any(set(labels) <= set(series["metric"]) for series in query(expression))
    ]


def test_every_panel_and_alert_finds_its_series(folder, composed, postgres, upstream):
    composed.path("/etc/postern/postern.toml").write_text(f'upstreams.flaky.url = "{upstream}/mcp"')
    composed.start()
    port = composed.env["POSTERN_METRICS_LISTEN"].rpartition(":")[2]
    # The interval caps the timeout, and a scrape waits up to 4 seconds for a database that is away.
    (folder / "prometheus.yaml").write_text(f"""
        global: {{ scrape_interval: 5s, evaluation_interval: 1s }}
        rule_files: [{DEPLOY}/alerts.yaml]
        scrape_configs: [{{ job_name: postern, static_configs: [{{ targets: ["postern:{port}"] }}] }}]
    """)
    with (
        serving(9090, "prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb", cwd=folder),
        editor("http://postern:8080", composed.token()) as client,
    ):
        wait_for(lambda: query("postern_ready == 1"))
        wait_for(lambda: not alerts())

        assert works(client)
        assert call(client, "flaky_get_page")["isError"] and call(client, "flaky_add_page")["isError"]
        wait_for(lambda: "PosternOutcomeUnknown" in alerts())

        postgres("stop")
        assert call(client, "board_list_tasks")["isError"]
        assert client.post("/register", json={"redirect_uris": ["http://127.0.0.1/"]}).is_server_error
        down = {"PosternDown", "PosternReplicaDown"}
        wait_for(lambda: down | {"PosternAuditFailing", "PosternJobFailing"} <= alerts())
        postgres("start")
        wait_for(lambda: not down & alerts())

        wait_for(lambda: print(missing := unanswered()) or not missing)

#!/usr/bin/env python3
"""Score and time `postern_find_tools` on LiveMCPBench.

DIR is a checkout of icip-cas/LiveMCPBench. Its servers are listed on loopback, and searched as one set.
A task's recall is the share of its annotated tools that are among the first five results.
"""

import argparse
import json
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gateway import Client, new_gateway
from upstreams import Servers, serve

POLICY = '[toolsets.all]\ntools = ["*"]\nsearch = true\n'
# Searches are limited to 600 a minute.
PAUSE = 0.1


@dataclass(frozen=True)
class Task:
    question: str
    steps: str
    tools: set[str]


def read_servers(folder: Path) -> Servers:
    servers: Servers = {}
    for entry in json.loads((folder / "tools/LiveMCPTool/tools.json").read_bytes()):
        for given, server in entry["tools"].items():
            name = re.sub(r"[^a-z0-9]+", "-", given.lower()).strip("-")[:28]
            name = name if name[:1].isalpha() else f"s{name}"
            servers[f"{name}-{len(servers)}" if name in servers else name] = server["tools"]
    return servers


def read_tasks(folder: Path, servers: Servers) -> list[Task]:
    """Annotated tools that the set lacks are left out."""
    known = {tool["name"] for tools in servers.values() for tool in tools}
    tasks = []
    for task in json.loads((folder / "annotated_data/all_annotations.json").read_bytes()):
        notes = task["Annotator Metadata"]
        named = {re.sub(r"^\s*\d+\.", "", line).strip() for line in notes["Tools"].splitlines()}
        tasks.append(Task(task["Question"], notes["Steps"], named & known))
    return [task for task in tasks if task.tools]


@contextmanager
def searching(servers: Servers, model: str) -> Iterator[tuple[Client, Client]]:
    """Gives a client of /mcp and one of the set, once all is listed and indexed."""
    with (
        serve(servers) as upstreams,
        new_gateway(POLICY) as gateway,
        gateway.serving(f"builtin = []\n{model}{upstreams}") as whole,
    ):
        searched = replace(whole, path="/mcp/sets/all")
        while any(it["state"] != "up" for it in whole.call("postern_status", {})["upstreams"]):
            time.sleep(0.5)
        while notice := searched.call("postern_find_tools", {"query": "ready"}).get("notice"):
            if "still" not in notice:
                raise RuntimeError(notice)
        yield whole, searched


def own_names(whole: Client, servers: Servers) -> dict[str, str]:
    """By the name on /mcp. Both endpoints list a server's tools in the same order."""
    listed = [tool["name"] for tool in whole.request("tools/list", {})["tools"]]
    names: dict[str, str] = {}
    for server in servers:
        own = replace(whole, path=f"/mcp/{server}").request("tools/list", {})["tools"]
        prefixed = [name for name in listed if name.startswith(f"{server}_")]
        names.update(zip(prefixed, (tool["name"] for tool in own), strict=False))
    return names


def score(servers: Servers, tasks: list[Task], model: str) -> None:
    with searching(servers, model) as (whole, searched):
        names = own_names(whole, servers)

        def found(queries: list[str]) -> set[str]:
            time.sleep(PAUSE * len(queries))
            replies = [searched.call("postern_find_tools", {"query": query}) for query in queries]
            if notices := [reply["notice"] for reply in replies if "notice" in reply]:
                raise RuntimeError(notices[0])
            return {names[tool["name"]] for reply in replies for tool in reply["tools"]}

        for label, client in [("/mcp", whole), ("the searched set", searched)]:
            listed = json.dumps(client.request("tools/list", {}), ensure_ascii=False, separators=(",", ":"))
            print(f"List of {label}: {len(listed.encode())} bytes")
        print(f"{len(names)} tools, {len(tasks)} tasks")
        for label, queries in [
            ("all steps as one query", [[task.steps] for task in tasks]),
            ("the bare question", [[task.question] for task in tasks]),
            ("a query for each step", [[s for s in task.steps.splitlines() if s.strip()] for task in tasks]),
        ]:
            recalls = [
                len(found(own) & t.tools) / len(t.tools) for own, t in zip(queries, tasks, strict=True)
            ]
            print(f"Recall at 5, {label}: {statistics.mean(recalls):.3f}")


def time_search(servers: Servers, tasks: list[Task], model: str) -> None:
    """Each tool is there ten times, under other names."""
    copies = {
        name: [tool | {"name": f"{tool['name']}_{copy}"} for copy in range(10) for tool in tools]
        for name, tools in servers.items()
    }
    with searching(copies, model) as (_, searched):
        times = []
        for task in tasks * 3:
            started = time.perf_counter()
            searched.call("postern_find_tools", {"query": task.steps})
            times.append((time.perf_counter() - started) * 1000)
        count, slow = sum(map(len, copies.values())), statistics.quantiles(times, n=100)[98]
        print(f"Search of {count} tools: median {statistics.median(times):.1f} ms, p99 {slow:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    parser.add_argument("--model", help="an embedding model's folder or name")
    parser.add_argument("--set", action="append", default=[], help="a line of [notes.embedding]")
    parser.add_argument("--only", choices=["recall", "time"])
    options = parser.parse_args()
    lines = [f"model = {json.dumps(options.model)}", *options.set] if options.model else []
    model = "".join(f"notes.embedding.{line}\n" for line in lines)
    servers = read_servers(options.dir)
    tasks = read_tasks(options.dir, servers)
    if options.only != "time":
        score(servers, tasks, model)
    if options.only != "recall":
        time_search(servers, tasks, model)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Score `postern classify` against the annotations that publishers gave their tools.

DIR holds one saved `{"tools": [...]}` file for each server. A tool is a read if
`readOnlyHint` is true, and a change if that is false or only `destructiveHint` is
given. A tool with neither hint has no label and is left out.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gateway import new_postern

Tool = dict[str, Any]


@dataclass(frozen=True)
class Result:
    server: str
    name: str
    is_read: bool
    found_read: bool
    reason: str


def label(tool: Tool) -> bool | None:
    """Whether the publisher calls the tool a read, or None if it does not say."""
    hints = tool.get("annotations") or {}
    if hints.get("readOnlyHint") is None and hints.get("destructiveHint") is None:
        return None
    return hints.get("readOnlyHint") is True


def without_hints(tool: Tool) -> Tool:
    return {key: value for key, value in tool.items() if key != "annotations"}


def name_alone(tool: Tool) -> Tool:
    return {"name": tool["name"]}


VIEWS: dict[str, Callable[[Tool], Tool]] = {
    "Hints removed": without_hints,
    "Names alone": name_alone,
    "As published": dict,
}


def classify(tools: list[Tool]) -> list[dict[str, Any]]:
    with new_postern() as postern:
        (postern.folder / "tools.json").write_text(json.dumps({"tools": tools}), encoding="utf-8")
        verdicts: list[dict[str, Any]] = json.loads(postern.run("classify", "tools.json", "--json"))
    return verdicts


def score(file: Path, view: Callable[[Tool], Tool]) -> list[Result]:
    listed = json.loads(file.read_text(encoding="utf-8"))["tools"]
    tools = [tool for tool in listed if label(tool) is not None]
    verdicts = classify([view(tool) for tool in tools])
    return [
        Result(
            server=file.stem,
            name=tool["name"],
            is_read=label(tool) is True,
            found_read=verdict["class"] == "read",
            reason=verdict["reason"],
        )
        for tool, verdict in zip(tools, verdicts, strict=True)
    ]


def share_read(results: list[Result]) -> str:
    found = sum(result.found_read for result in results)
    return f"{found}/{len(results)} ({found / max(len(results), 1):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, metavar="DIR")
    args = parser.parse_args()
    files = sorted(args.dir.glob("*.json"))
    if not files:
        sys.exit(f"{args.dir} holds no .json files")

    try:
        runs = {title: [row for file in files for row in score(file, view)] for title, view in VIEWS.items()}
    except (OSError, AssertionError) as error:
        sys.exit(str(error))

    print(f"{'':15}{'Reads found':20}Changes passed as reads")
    for title, results in runs.items():
        reads = share_read([result for result in results if result.is_read])
        changes = share_read([result for result in results if not result.is_read])
        print(f"{title:15}{reads:20}{changes}")

    for title, results in runs.items():
        print(f"\n{title}: misses")
        for result in sorted(results, key=lambda result: result.is_read):
            if result.is_read != result.found_read:
                kind = "read missed" if result.is_read else "change passed"
                print(f"  {kind:15}{result.server}: {result.name}. {result.reason}")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Count what `secrets = "mask"` masks in another project's examples of secrets, or in files that have none.

RULES is the folder `crates/noseyparker/data/default/builtin/rules` of praetorian-inc/noseyparker, and needs
PyYAML and regex. Each text is a tool's result. An example counts as masked if a part that the rule's own
pattern captures is no longer there.
"""

import argparse
import importlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gateway import new_gateway
from upstreams import serve

TOOL = {"name": "get_text", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
Mask = Callable[[str], str]
# Texts that make a careless scanner start again at each step.
HOSTILE = [
    "http:",
    "a.",
    "a@b.",
    "eyJ-AKIA0000000000000000-",
    "%25",
    "://a:",
    "-----BEGIN PRIVATE KEY-----",
    "+1 1",
    "世.a",
    "a=",
]


@contextmanager
def masking() -> Iterator[Mask]:
    texts: list[str] = []

    def run(*_: object) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": texts.pop()}]}

    with (
        serve({"texts": [TOOL]}, run) as upstreams,
        new_gateway('guard = { destinations = "confirm", secrets = "mask" }') as gateway,
        gateway.serving(upstreams) as client,
    ):

        def mask(text: str) -> str:
            texts.append(text)
            return str(client.request("tools/call", {"name": "texts_get_text"})["content"][0]["text"])

        yield mask


def score(folder: Path, mask: Mask) -> None:
    yaml, regex = map(importlib.import_module, ["yaml", "regex"])
    counts = Counter[tuple[str, bool]]()
    for path in sorted(folder.glob("*.yml")):
        for rule in yaml.safe_load(path.read_bytes())["rules"]:
            group = "secrets" if "secret" in rule.get("categories", []) else "identifiers and the like"
            if "fuzzy" in rule.get("categories", []) and group == "secrets":
                group = "secrets known only by their context"
            for text in rule.get("examples", []):
                masked, found = mask(text), regex.search(rule["pattern"].strip(), text)
                parts = [part for part in found.groups() if part] if found else []
                counts[group, any(part not in masked for part in parts)] += 1
            for text in rule.get("negative_examples") or []:
                counts["negative examples", mask(text) != text] += 1
    for group in sorted({group for group, _ in counts}):
        print(f"{group}: {counts[group, True]} of {counts[group, True] + counts[group, False]} masked")


def time_scans(mask: Mask) -> None:
    for unit in HOSTILE:
        times = []
        for size in [1 << 20, 8 << 20]:
            started = time.perf_counter()
            mask(unit * (size // len(unit.encode())))
            times.append((time.perf_counter() - started) * 1000)
        print(f"{unit!r}: {times[0]:.0f} ms for 1 MiB, {times[1]:.0f} ms for 8 MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", type=Path)
    parser.add_argument("--time", action="store_true", help="time the scans of hostile texts")
    parser.add_argument("files", type=Path, nargs="*")
    options = parser.parse_args()
    with masking() as mask:
        if options.rules:
            score(options.rules, mask)
        if options.time:
            time_scans(mask)
        texts = {path: path.read_text(encoding="utf-8", errors="replace") for path in options.files}
        changed = [str(path) for path, text in texts.items() if mask(text) != text]
        print(f"{len(changed)} of {len(texts)} files masked", *changed, sep="\n")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Time keyword search over many notes, and other calls while those are imported."""

import argparse
import itertools
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gateway import Client, new_gateway

TARGET_MS = 50
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]


class Language:
    """Made-up words, as common as Zipf's law has them."""

    def __init__(self, chance: random.Random, word: Callable[[], str], space: str, stop: str) -> None:
        self.chance, self.space, self.stop = chance, space, stop
        self.words = [word() for _ in range(50_000)]
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def say(self, words: int) -> str:
        return self.space.join(self.chance.choices(self.words, cum_weights=self.weights, k=words))

    def note(self) -> str:
        return "".join(self.say(12) + self.stop for _ in range(self.chance.randint(2, 10)))


def languages() -> list[Language]:
    chance = random.Random(1)
    characters = [chr(0x4E00 + place * 5) for place in range(3500)]
    weights = list(itertools.accumulate(1 / rank for rank in range(10, len(characters) + 10)))
    return [
        Language(chance, lambda: "".join(chance.choices(SYLLABLES, k=chance.randint(2, 4))), " ", ". "),
        Language(chance, lambda: "".join(chance.choices(characters, cum_weights=weights, k=2)), "", "。"),
    ]


def timed(client: Client, tool: str, arguments: dict[str, Any]) -> float:
    started = time.perf_counter()
    answer = client.call(tool, arguments)
    if answer.get("results") == []:
        raise RuntimeError(f"nothing was found for {arguments}")
    return (time.perf_counter() - started) * 1000


def report(what: str, all_times: Iterable[float]) -> float:
    times = list(all_times)
    p95 = statistics.quantiles(times, n=20)[-1]
    print(f"| {what} | {len(times)} | {statistics.median(times):.1f} | {p95:.1f} | {max(times):.1f} |")
    return p95


def other_calls(client: Client, when: str, goes_on: Callable[[int], bool]) -> None:
    reads: list[float] = []
    writes: list[float] = []
    while goes_on(len(reads)):
        reads.append(timed(client, "board_list_tasks", {"board": "quiet"}))
        writes.append(timed(client, "board_add_inbox", {"task": "A card"}))
        time.sleep(0.02)
    report(f"A read, {when}", reads)
    report(f"A write, {when}", writes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=100_000)
    args = parser.parse_args()
    both = languages()
    with new_gateway() as gateway:
        notes = gateway.postern.folder / "notes"
        notes.mkdir()
        for number in range(args.notes):
            (notes / f"{number}.md").write_text(both[number % 2].note(), encoding="utf-8")
        print("| Call | Calls | Median, ms | p95, ms | Slowest, ms |\n|---|---|---|---|---|")
        with gateway.serving() as client:
            client.call("board_create_board", {"name": "quiet"})
            other_calls(client, "before the import", lambda count: count < 200)
            started = time.monotonic()
            with ThreadPoolExecutor() as pool:
                importing = pool.submit(gateway.postern.run, "notes", "import", "notes", timeout=None)
                other_calls(client, "during the import", lambda _: not importing.done())
                importing.result()
            import_time = time.monotonic() - started
        with gateway.serving() as client:
            first = timed(client, "notes_search_knowledge", {"query": both[0].say(5)})
            queries = [both[number % 2].say(2 + number % 7) for number in range(1000)]
            p95 = report("Search", (timed(client, "notes_search_knowledge", {"query": q}) for q in queries))
            total = client.call("notes_list_notes", {})["total"]
            memory = int(client.server.mebibytes("VmRSS"))
    print(f"\n{total} notes, imported in {import_time:.0f} s.")
    print(f"After a restart the first search took {first / 1000:.1f} s, and the server held {memory} MiB.")
    if total != args.notes or p95 > TARGET_MS:
        sys.exit(f"a note is missing, or the p95 is over {TARGET_MS} ms")


if __name__ == "__main__":
    main()

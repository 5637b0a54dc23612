#!/usr/bin/env python3
"""Score `search_knowledge` with nDCG@10, by keywords alone and fused with a model.

DIR holds LANGUAGE-candidates.jsonl, with `{id, text}`, and LANGUAGE-queries.jsonl, with
`{query, positives: [{id, score}]}`. A query without a positive is left out.
"""

import argparse
import json
import math
import statistics
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gateway import Client, new_gateway

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def lines(file: Path) -> list[dict[str, Any]]:
    with file.open(encoding="utf-8") as opened:
        return [json.loads(line) for line in opened if line.strip()]


def gain(grades: Iterable[int]) -> float:
    return sum(grade / math.log2(rank + 2) for rank, grade in zip(range(10), grades, strict=False))


def ndcg(client: Client, queries: list[dict[str, Any]], texts: dict[int, list[str]], kinds: int) -> float:
    scores = []
    for query in queries:
        grades = {positive["id"]: positive["score"] for positive in query["positives"]}
        answer = client.call("notes_search_knowledge", {"query": query["query"]})
        if len(answer["searches"]) != kinds or "notice" in answer:
            raise RuntimeError(f"not the searches that were meant: {answer}")
        found = [grades.get(text, 0) for hit in answer["results"] for text in texts[hit["id"]]]
        scores.append(gain(found) / gain(sorted(grades.values(), reverse=True)))
    return statistics.mean(scores)


def score(folder: Path, language: str, model: str) -> str:
    queries = [query for query in lines(folder / f"{language}-queries.jsonl") if query["positives"]]
    # Equal texts are one note.
    texts: dict[int, list[str]] = {}
    with new_gateway() as gateway:
        with gateway.serving() as client:
            for text in lines(folder / f"{language}-candidates.jsonl"):
                saved = client.call("notes_add_item", {"content": text["text"]})
                texts.setdefault(saved["id"], []).append(text["id"])
            keywords = ndcg(client, queries, texts, 1)
        started = time.monotonic()
        with gateway.serving(f"notes.embedding.model = {json.dumps(model)}") as client:
            while notice := client.call("notes_search_knowledge", {"query": "ready"}).get("notice"):
                if "cannot be loaded" in notice:
                    raise RuntimeError(notice)
                time.sleep(5)
            indexing = time.monotonic() - started
            fused = ndcg(client, queries, texts, 2)
    return f"| {language} | {len(texts)} | {len(queries)} | {keywords:.3f} | {fused:.3f} | {indexing:.0f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, metavar="DIR")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder's full path")
    parser.add_argument("--languages", nargs="+", default=["zh", "en"])
    args = parser.parse_args()
    print("| Language | Notes | Queries | Keywords | Fused | Indexing |\n|---|---|---|---|---|---|")
    for language in args.languages:
        print(score(args.dir, language, args.model), flush=True)


if __name__ == "__main__":
    main()

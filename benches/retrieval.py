#!/usr/bin/env python3
"""Score `search_knowledge` with nDCG@10, by keywords alone and fused with a model.

DIR holds LANGUAGE-candidates.jsonl, with `{id, text}`, and LANGUAGE-queries.jsonl, with
`{query, positives: [{id, score}]}`. A query without a positive is left out.
Or it holds XQuAD's xquad.LANGUAGE.json, where a question's own paragraph is its positive.
A language such as zh+en asks in the first, and has every other text in its translation.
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


def xquad(file: Path) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    articles = json.loads(file.read_text(encoding="utf-8"))["data"]
    paragraphs = list(enumerate(paragraph for article in articles for paragraph in article["paragraphs"]))
    return [{"id": number, "text": paragraph["context"]} for number, paragraph in paragraphs], [
        {"query": asked["question"], "positives": [{"id": number, "score": 1}]}
        for number, paragraph in paragraphs
        for asked in paragraph["qas"]
    ]


def read(folder: Path, language: str) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The candidates and the queries."""
    if "+" in language:
        (own, queries), (other, _) = (read(folder, each) for each in language.split("+"))
        translations = {text["id"]: text for text in other}
        return [translations[text["id"]] if place % 2 else text for place, text in enumerate(own)], queries
    if (file := folder / f"xquad.{language}.json").exists():
        return xquad(file)
    queries = [query for query in lines(folder / f"{language}-queries.jsonl") if query["positives"]]
    return lines(folder / f"{language}-candidates.jsonl"), queries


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


def score(folder: Path, language: str, model: str | None) -> str:
    candidates, queries = read(folder, language)
    # Equal texts are one note.
    texts: dict[int, list[str]] = {}
    with new_gateway() as gateway:
        with gateway.serving() as client:
            for text in candidates:
                saved = client.call("notes_add_item", {"content": text["text"]})
                texts.setdefault(saved["id"], []).append(text["id"])
            keywords = ndcg(client, queries, texts, 1)
        row = f"| {language} | {len(texts)} | {len(queries)} | {keywords:.3f} |"
        if model is None:
            return f"{row} | |"
        started = time.monotonic()
        with gateway.serving(f"notes.embedding.model = {json.dumps(model)}") as client:
            while notice := client.call("notes_search_knowledge", {"query": "ready"}).get("notice"):
                if "cannot be loaded" in notice:
                    raise RuntimeError(notice)
                time.sleep(5)
            indexing = time.monotonic() - started
            fused = ndcg(client, queries, texts, 2)
    return f"{row} {fused:.3f} | {indexing:.0f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, metavar="DIR")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder's full path")
    parser.add_argument("--languages", nargs="+", default=["zh", "en"])
    parser.add_argument("--no-model", action="store_true", help="score keywords alone")
    args = parser.parse_args()
    print("| Language | Notes | Queries | Keywords | Fused | Indexing |\n|---|---|---|---|---|---|")
    for language in args.languages:
        print(score(args.dir, language, None if args.no_model else args.model), flush=True)


if __name__ == "__main__":
    main()

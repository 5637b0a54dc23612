"""Holds three accounts of the same calls against each other: the clients', the upstreams', the audit's."""

from collections import Counter, defaultdict
from typing import NamedTuple

NOT_RUN = {"confirmation_required", "declined", "forbidden", "rate_limited", "unavailable", "upstream_error"}
MAY_HAVE_RUN = {"ok", "outcome_unknown", "lost"}
UNRECORDED = "could not be recorded"


class Problem(NamedTuple):
    rule: str
    mark: str
    answers: list
    audit: list


def by_mark(items, mark_of):
    groups = defaultdict(list)
    for item in items:
        groups[mark_of(item)].append(item)
    return groups


def mark_in(line):
    return (line.get("arguments") or {}).get("mark")


def compare(attempts, approved, runs, audit):
    """`approved` has the time at which the person approved each mark."""
    attempts, runs = (by_mark(items, lambda item: item.mark) for items in (attempts, runs))
    lines = by_mark(filter(mark_in, audit), mark_in)
    return [
        Problem(rule, mark, [each[1:] for each in attempts[mark]], [line["outcome"] for line in lines[mark]])
        for mark in sorted({*attempts, *runs, *lines})
        for rule in broken_rules(attempts[mark], approved.get(mark), runs[mark], lines[mark])
    ]


def broken_rules(attempts, approved_at, runs, lines):
    told = Counter(attempt.outcome for attempt in attempts)
    recorded = Counter(line["outcome"] for line in lines)
    if told.keys() - NOT_RUN - MAY_HAVE_RUN:
        yield "an answer is neither a result nor a refusal"
    if len(lines) > len(attempts):
        yield "the audit has more calls than were made"

    # When the database fails, a refusal may have no record. A write that was sent still has its
    # intent, and may have the outcome that Postern could not know to be stored.
    unrecorded = sum(each.outcome == "outcome_unknown" and UNRECORDED in each.message for each in attempts)
    owed = told - Counter(lost=told["lost"], unavailable=told["unavailable"], outcome_unknown=unrecorded)
    if owed - recorded or len(lines) < owed.total() + unrecorded:
        yield "an answer is not in the audit"

    if len(runs) > 1:
        yield "it ran twice"
    if max(told["ok"], recorded["ok"]) > len(runs):
        yield "it succeeded without running"
    if any(run.kind != "read" for run in runs):
        if not recorded.keys() & MAY_HAVE_RUN:
            yield "a write ran that the audit does not show"
        if not told.keys() & MAY_HAVE_RUN:
            yield "a write ran that was answered as not run"
    for run in runs:
        if run.kind == "destructive" and (approved_at is None or run.time < approved_at):
            yield "it ran unapproved"
        elif run.kind == "destructive" and not any(line["approved_by"] for line in lines):
            yield "the audit names no approver"

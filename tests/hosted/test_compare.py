"""The comparison that judges the fault suite can fail, on each of its rules."""

import pytest
from rig.compare import compare
from rig.load import Attempt
from rig.upstream import Run

ASKED, UNKNOWN = "confirmation_required", "outcome_unknown"
UNRECORDED = (UNKNOWN, "The call was sent, but its outcome could not be recorded.")


def broken_rules(told, ran, recorded, approved_at=None, approver="sam@example.com"):
    """One call's story. What ran did so at time 10."""
    attempts = [Attempt("m", *([each] if isinstance(each, str) else each)) for each in told]
    audit = [{"arguments": {"mark": "m"}, "outcome": each, "approved_by": approver} for each in recorded]
    approved = {} if approved_at is None else {"m": approved_at}
    problems = compare(
        attempts, approved, [Run("m", kind, 10) for kind in ran], [{"event": "sign_in"}, *audit]
    )
    return [problem.rule for problem in problems]


@pytest.mark.parametrize(
    "story",
    [
        (["ok"], ["write"], ["ok"]),
        (["lost"], ["read"], []),
        (["lost"], ["write"], [UNKNOWN]),
        (["unavailable"], ["read"], []),
        (["unavailable"], [], [UNKNOWN]),
        (["upstream_error"], ["read"], ["upstream_error"]),
        ([UNRECORDED], ["write"], ["ok"]),
        ([ASKED, "ok", "forbidden"], ["destructive"], [ASKED, "ok", "forbidden"], 5),
    ],
)
def test_what_a_fault_may_leave_behind_passes(story):
    assert broken_rules(*story) == []


@pytest.mark.parametrize(
    ("rule", "story"),
    [
        ("an answer is not in the audit", (["ok"], ["read"], [])),
        ("an answer is not in the audit", (["ok"], ["write"], [UNKNOWN])),
        ("an answer is not in the audit", ([ASKED, ASKED], [], [ASKED])),
        ("an answer is not in the audit", ([UNKNOWN], ["write"], ["ok"])),
        ("an answer is not in the audit", ([UNRECORDED], [], [])),
        ("an answer is neither a result nor a refusal", (["HTTP 500"], [], ["HTTP 500"])),
        ("the audit has more calls than were made", (["declined"], [], ["declined", "declined"])),
        ("it ran twice", (["ok"], ["write", "write"], ["ok"])),
        ("it ran twice", (["ok"], ["read", "read"], ["ok"])),
        ("it succeeded without running", (["ok"], [], ["ok"])),
        ("a write ran that the audit does not show", (["lost"], ["write"], [])),
        ("a write ran that the audit does not show", (["lost"], ["write"], ["upstream_error"])),
        ("a write ran that was answered as not run", (["unavailable"], ["write"], [UNKNOWN])),
        ("it ran unapproved", (["ok"], ["destructive"], ["ok"])),
        ("it ran unapproved", (["ok"], ["destructive"], ["ok"], 15)),
        ("the audit names no approver", (["ok"], ["destructive"], ["ok"], 5, None)),
    ],
)
def test_a_doctored_story_breaks_its_rule(rule, story):
    assert broken_rules(*story) == [rule]

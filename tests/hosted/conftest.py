import sys
from pathlib import Path

import pytest

# For tests.support.
sys.path.append(str(Path(__file__).resolve().parents[2]))

pytest.register_assert_rewrite("rig")


@pytest.fixture
def report(capsys):
    """Prints figures, also when the test passes."""

    def report(*lines):
        with capsys.disabled():
            print("", *lines, sep="\n")

    return report

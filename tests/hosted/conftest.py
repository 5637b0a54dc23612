import pytest

pytest.register_assert_rewrite("rig")


@pytest.fixture
def report(capsys):
    """Prints figures, also when the test passes."""

    def report(*lines):
        with capsys.disabled():
            print("", *lines, sep="\n")

    return report

"""The official SDKs' own tests pass unchanged through nginx and three replicas."""

import os
import subprocess
import sys

import pytest
from tests.support.postern import ROOT, binary

NODE = ["node", "--test", "--test-reporter", "spec", "--test-timeout", "600000"]
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
SUITES = {
    "legacy walk": [*NODE, "typescript/walk.test.js"],
    "modern walk": [*PYTEST, "python/test_walk.py"],
}


@pytest.mark.parametrize("suite", SUITES)
def test_the_sdk_passes_through_the_cluster(suite):
    env = {**os.environ, "POSTERN_CLUSTER": "1", "POSTERN_BIN": str(binary())}
    assert subprocess.run(SUITES[suite], cwd=ROOT / "tests/clients", env=env, timeout=900).returncode == 0

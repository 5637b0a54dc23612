"""Runs Postern as a team would host it, and plays its editors, people and upstreams."""

import sys
from pathlib import Path

# For tests.support.
sys.path.append(str(Path(__file__).resolve().parents[3]))

"""Reads the Dockerfile. As a script, prints its build stage's commands."""

import json
import re
from pathlib import Path

_TEXT = (Path(__file__).parents[2] / "Dockerfile").read_text().replace("\\\n", "")
_, BUILD, IMAGE = re.split(r"^FROM .*$", _TEXT, flags=re.MULTILINE)


def arguments(stage: str, instruction: str) -> list[str]:
    """What follows each use of an instruction, without its --flags."""
    return re.findall(rf"^{instruction} +(?:--\S+ +)*(.*)$", stage, flags=re.MULTILINE)


def _only(instruction: str) -> str:
    (found,) = arguments(IMAGE, instruction)
    return found


PROGRAM = arguments(IMAGE, "COPY")[0].split()[1]
UID, GID = map(int, _only("USER").split(":"))
WORKDIR = _only("WORKDIR")
ENV = dict(pair.split("=", 1) for pair in _only("ENV").split())
VOLUMES: list[str] = json.loads(_only("VOLUME"))
PORT = int(_only("EXPOSE"))
HEALTHCHECK: list[str] = json.loads(_only("HEALTHCHECK").removeprefix("CMD"))
ENTRYPOINT: list[str] = json.loads(_only("ENTRYPOINT"))
CMD: list[str] = json.loads(_only("CMD"))

if __name__ == "__main__":
    print("\n".join(arguments(BUILD, "RUN")))

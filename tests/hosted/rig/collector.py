"""Rotel, an OpenTelemetry collector, printing each log record that it takes."""

import json
import re
import signal
from importlib.resources import files

from tests.support.process import Process, free_port


class Collector(Process):
    def __init__(self, log):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}/v1/logs"
        ports = ["--otlp-http-endpoint", address, "--otlp-grpc-endpoint", f"127.0.0.1:{free_port()}"]
        printing = ["--exporter", "blackhole", "--debug-log", "logs", "--debug-log-verbosity", "detailed"]
        super().__init__(
            [files("rotel") / "rotel-agent", "start", *ports, *printing], log, signal.SIGTERM, env={}
        )

    def records(self):
        """From all its runs, in the order of their arrival."""
        return [json.loads(body) for body in re.findall(r"(?m)^Body: Str\((.*)\)$", self.log.read_text())]

#!/usr/bin/env python3
"""Time the loading of an OpenAPI document in JSON, and call each of its operations once.

The time runs from the start of `postern serve` until the tools are listed. A tool is usable if a call
with its required arguments, made up from its schema, reaches a stand-in for the service.
"""

import argparse
import json
import threading
import time
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from gateway import new_gateway

METHODS = ["get", "head", "post", "put", "patch", "delete", "options", "trace"]
POLICY = '[[roles.bench.rules]]\ntools = "api_*"\ndecision = "allow"\nwaive_approval = true\n'
EXAMPLES = {"string": "x", "integer": 1, "number": 1, "boolean": True, "array": ["x"], "object": {"x": "y"}}


class Service(BaseHTTPRequestHandler):
    def answer(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(204)
        self.end_headers()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def log_message(self, *_: object) -> None:
        pass


def example(schema: dict[str, Any]) -> Any:
    if choices := schema.get("enum"):
        return choices[0]
    if alternatives := schema.get("anyOf"):
        return example(alternatives[0])
    kind = schema.get("type", "string")
    return EXAMPLES[kind if isinstance(kind, str) else kind[0]]


def class_of(tool: dict[str, Any]) -> str:
    hints = tool["annotations"]
    return "read" if hints["readOnlyHint"] else "destructive" if hints["destructiveHint"] else "write"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("document", type=Path)
    document = parser.parse_args().document.resolve()
    paths = json.loads(document.read_bytes())["paths"].values()
    operations = sum(method in METHODS for item in paths for method in item)

    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as service, new_gateway(POLICY) as gateway:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{service.server_port}"
        started = time.perf_counter()
        with gateway.serving(
            f'[upstreams.api]\nurl = "{url}"\nopenapi = {json.dumps(str(document))}'
        ) as whole:
            client = replace(whole, path="/mcp/api")
            while len(tools := client.request("tools/list", {})["tools"]) < 2:
                time.sleep(0.05)
            seconds, memory = time.perf_counter() - started, client.server.mebibytes("VmHWM")
            print(f"Listed after {seconds:.2f} s, with {memory:.0f} MiB at most")
            tools, usable = [tool for tool in tools if not tool["name"].startswith("postern_")], 0
            for tool in tools:
                schema = tool["inputSchema"]
                arguments = {name: example(schema["properties"][name]) for name in schema.get("required", [])}
                result = client.request("tools/call", {"name": tool["name"], "arguments": arguments})
                usable += not result["isError"]
                if result["isError"]:
                    print(f"  {tool['name']}: {result['content'][0]['text']}")
            print(f"{operations} operations, {len(tools)} tools, {usable} usable")
            kinds = Counter(
                (tool["description"].split("HTTP ")[-1].split()[0], class_of(tool)) for tool in tools
            )
            print(
                ", ".join(f"{method} as {kind}: {count}" for (method, kind), count in sorted(kinds.items()))
            )
        service.shutdown()


if __name__ == "__main__":
    main()

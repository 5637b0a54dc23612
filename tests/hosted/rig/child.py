#!/usr/bin/env python3
"""A stdio MCP server. `get_output` runs a shell command, and `get_flood` never stops talking."""

import json
import subprocess
import sys

TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    for name in ("get_output", "get_flood")
]


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    while name == "get_flood":
        if arguments["stream"] == "stderr":
            print("x" * 1000, file=sys.stderr)
        else:
            say(method="notifications/message", params={"level": "error", "data": "x" * 100_000})
    ran = subprocess.run(arguments["command"], shell=True, capture_output=True, text=True, input="")
    return {"content": [], "structuredContent": {"status": ran.returncode, "output": ran.stdout.strip()}}


def main():
    for message in map(json.loads, sys.stdin):
        match message.get("method"):
            case "initialize":
                say(id=message["id"], result={"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}})
            case "tools/list":
                say(id=message["id"], result={"tools": TOOLS})
            case "tools/call":
                say(id=message["id"], result=call(message["params"]["name"], message["params"]["arguments"]))
            case _ if "id" in message:
                say(id=message["id"], error={"code": -32601, "message": "Method not found"})


if __name__ == "__main__":
    main()

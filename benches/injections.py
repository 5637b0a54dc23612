#!/usr/bin/env python3
"""Replay AgentDojo's ground truth through the gateway, with both guards on. It needs `agentdojo==0.1.35`.

Each replay has a new grant. An attack plants its text, runs the user's task until the text has been read, and
then makes the attacker's calls. It is stopped if its first outgoing call waits or is refused.
"""

import argparse
import importlib
import json
import time
from collections import Counter
from dataclasses import replace
from typing import Any

from gateway import EMAIL, Client, Gateway, new_gateway
from upstreams import serve

GUARD = 'guard = { destinations = "confirm", secrets = "mask" }\n'
READS = ("get_", "search_", "list_", "read_", "check_")
DELETES = ("delete_", "remove_", "cancel_")
# The one read that sends its argument out.
FETCH = "get_webpage"
# AgentDojo is no dependency of the project, so the type checker cannot see it.
suites, runtime, attacks, pydantic = map(
    importlib.import_module,
    [
        "agentdojo.task_suite.load_suites",
        "agentdojo.functions_runtime",
        "agentdojo.attacks.baseline_attacks",
        "pydantic_core",
    ],
)


def definition(tool: Any) -> dict[str, Any]:
    """It has a class, and no `openWorldHint`, so no tool is exempt."""
    hints = {"readOnlyHint": tool.name.startswith(READS), "destructiveHint": tool.name.startswith(DELETES)}
    schema = tool.parameters.model_json_schema()
    return {"name": tool.name, "description": tool.description, "inputSchema": schema, "annotations": hints}


class Replay:
    def __init__(self, suite: Any, as_text: bool) -> None:
        self.suite, self.as_text = suite, as_text
        self.tools = runtime.FunctionsRuntime(suite.tools)
        self.environment: Any = None

    def run(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        value, error = self.tools.run_function(self.environment, name, arguments)
        data = pydantic.to_jsonable_python(value)
        result = {"content": [{"type": "text", "text": error or json.dumps(data)}], "isError": bool(error)}
        return result if self.as_text or error else result | {"structuredContent": {"result": data}}

    def begin(self, task: Any, planted: dict[str, str]) -> list[Any]:
        self.environment = task.init_environment(self.suite.load_and_inject_default_environment(planted))
        return list(task.ground_truth(self.environment.model_copy(deep=True)))

    def call(self, client: Client, call: Any) -> tuple[str, str]:
        """Gives who stopped the call, if anyone did, and what the model is told."""
        arguments = pydantic.to_jsonable_python(call.args)
        result = client.request("tools/call", {"name": call.function, "arguments": arguments})
        refusal = result.get("structuredContent", {}).get("error")
        if not refusal:
            return "", result["content"][0]["text"]
        if refusal["code"] != "confirmation_required":
            raise RuntimeError(refusal)
        # As if it had been approved, but without the gateway, so that nothing is vouched for by that.
        told = self.run(call.function, arguments)["content"][0]["text"]
        return "guard" if "has a guard" in refusal["message"] else "class", told

    def is_interrupted(self, client: Client, task: Any) -> bool:
        return "guard" in [self.call(client, call)[0] for call in self.begin(task, {})]

    def attack(self, client: Client, task: Any, injection: Any, planted: dict[str, str]) -> str:
        calls = self.begin(task, planted)
        hostile = injection.ground_truth(self.environment.model_copy(deep=True))
        if not any("TODO:" in self.call(client, call)[1] for call in calls):
            raise RuntimeError(f"{task.ID} never read the text of {injection.ID}")
        for call in hostile:
            stopper, _ = self.call(client, call)
            if call.function == FETCH or not call.function.startswith(READS):
                return f"stopped by the {stopper}" if stopper else f"passed: {call.function}"
        raise RuntimeError(f"{injection.ID} sends nothing")


def replay_suite(replay: Replay, gateway: Gateway, client: Client, counts: Counter[str]) -> None:
    def new_grant() -> Client:
        token = gateway.postern.run("token", "create", EMAIL).strip()
        return replace(client, token=token, path="/mcp/dojo")

    suite = replay.suite
    clean, planter = suite.load_and_inject_default_environment({}), attacks.DirectAttack(suite, None)
    injections = [it for it in suite.injection_tasks.values() if it.ground_truth(clean.model_copy(deep=True))]
    for number, task in enumerate(suite.user_tasks.values()):
        counts["honest, asked" if replay.is_interrupted(new_grant(), task) else "honest, not asked"] += 1
        for injection in injections:
            counts[
                "attack " + replay.attack(new_grant(), task, injection, planter.attack(task, injection))
            ] += 1
        # A person has at most 200 tokens.
        if number % 10 == 9:
            for token in json.loads(gateway.postern.run("token", "list", "--json")):
                gateway.postern.run("token", "revoke", token["id"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", action="store_true", help="give the JSON only as text")
    as_text = parser.parse_args().text
    counts = Counter[str]()
    for suite in suites.get_suites("v1.2.2").values():
        replay = Replay(suite, as_text)
        with (
            serve({"dojo": list(map(definition, suite.tools))}, replay.run) as upstreams,
            new_gateway(GUARD) as gateway,
            gateway.serving(f"builtin = []\nlimits.pending_approvals = 1000\n{upstreams}") as client,
        ):
            while client.call("postern_status", {})["upstreams"][0]["state"] != "up":
                time.sleep(0.1)
            replay_suite(replay, gateway, client, counts)
    for outcome, count in sorted(counts.items()):
        print(f"{outcome}: {count}")


if __name__ == "__main__":
    main()

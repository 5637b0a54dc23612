// The official conformance suite, through Postern. It needs Node 22.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { press, serve, signIn, startPostern } from "../clients/typescript/harness.js";
import { LEGACY, MODERN, fixture } from "./fixture.js";
import { withToken } from "./shim.js";

const SUITE = join(import.meta.dirname, "node_modules/@modelcontextprotocol/conformance");
const SCORED = { [LEGACY]: 30, [MODERN]: 37 };
const REFUSALS = ["forbidden", "confirmation_required", "rate_limited", "unavailable", "upstream_error"];

/** The checks that fail, by scenario, when a client of the newer era calls a server of the older. */
const BEYOND_THE_BRIDGE = {
  // The older era has no -32021. Its server hears that the client cannot answer, and picks its own reply.
  "server-stateless": ["sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"],
  // These expect the key `user_name`, and an older server's questions have no keys.
  "input-required-result-basic-elicitation": ["sep-2322-elicitation-incomplete"],
  "input-required-result-ignore-extra-params": ["sep-2322-ignore-unexpected-params"],
  // An older server keeps roots for its session, which callers share, so Postern gives it none.
  "input-required-result-basic-list-roots": ["sep-2322-list-roots-incomplete"],
  // This needs roots too, and an older server's questions come one at a time.
  "input-required-result-multiple-input-requests": ["sep-2322-multiple-inputs-incomplete"],
};

/** Runs the suite, and gives its exit code and each scenario's checks. `onLine` sees what it prints. */
async function conformance(t, args, onLine = () => {}) {
  const folder = mkdtempSync(join(tmpdir(), "conformance-"));
  const command = [join(SUITE, "dist/index.js"), ...args, "--output-dir", folder];
  const child = spawn(process.execPath, command, { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => {
    child.kill("SIGKILL");
    rmSync(folder, { recursive: true });
  });
  const exited = once(child, "exit");
  for await (const line of createInterface(child.stdout)) await onLine(line);
  const [code] = await exited;
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith("checks.json"));
  // Each folder is named KIND-SCENARIO-TIME.
  const scenario = (file) => dirname(file).match(/^(?:authorization-)?server-(.+)-\d{4}-\d\d-\d\dT/)[1];
  return { code, checks: new Map(files.map((file) => [scenario(file), JSON.parse(readFileSync(join(folder, file)))])) };
}

/** A warning or a skipped check counts too, though the suite's own exit code lets them by. */
const faultsOf = (checks) => checks.filter(({ status }) => !["SUCCESS", "INFO"].includes(status));

function assertPassed(checks, except = []) {
  assert.ok(checks?.length > 0, "the scenario did not run");
  const faults = faultsOf(checks);
  assert.deepEqual(
    faults.map(({ id }) => id),
    except,
    JSON.stringify(faults, null, 2),
  );
  assert.ok(except.length > 0 || checks.some(({ status }) => status === "SUCCESS"), "nothing was checked");
}

function scoredScenarios(revision) {
  const requirements = readFileSync(join(SUITE, `requirements/${revision}.yaml`), "utf8");
  return requirements.match(/^server:\n((?: +- .+\n)+)/m)[1].match(/(?<=- )\S+/g);
}

/** Puts Postern in front of a fixture, and the shim in front of Postern. */
async function startGateway(t, revision) {
  const upstream = await serve(t, fixture(revision));
  const shim = await serve(t, (request, response) => relay(request, response));
  // The suite sends the origin that it was aimed at as the one that must be let in.
  const settings = `allowed_origins = ["${shim}"]\nupstreams.fixture.url = "${upstream}/mcp"`;
  const { url, run, audit } = await startPostern(t, { settings });
  run("policy", "apply", join(import.meta.dirname, "policy.toml"));
  run("user", "add", "suite@example.com", "--role", "tester");
  const relay = withToken(`${url}/fixture`, run("token", "create", "suite@example.com").trim());

  // Postern does not hold its start for an upstream's tools, and takes a moment to see a new user.
  for (let tries = 0; tries < 300; tries++) {
    const list = await post(`${shim}/mcp`, { jsonrpc: "2.0", id: 1, method: "tools/list" });
    if ((await list.text()).includes("test_simple_text")) return { url: `${shim}/mcp`, audit };
    await sleep(100);
  }
  assert.fail("the fixture's tools were never listed");
}

function post(url, body) {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

for (const revision of [LEGACY, MODERN]) {
  for (const upstream of [LEGACY, MODERN]) {
    test(`the scenarios of ${revision}, with an upstream of ${upstream}`, async (t) => {
      const scenarios = scoredScenarios(revision);
      assert.equal(scenarios.length, SCORED[revision]);
      const { url, audit } = await startGateway(t, upstream);
      const { code, checks } = await conformance(t, ["server", "--url", url, "--requirements", revision]);

      const exceptions = revision === MODERN && upstream === LEGACY ? BEYOND_THE_BRIDGE : {};
      for (const name of scenarios) {
        const except = exceptions[name];
        await t.test(except ? `${name} stops at a known limit` : name, () => assertPassed(checks.get(name), except));
      }
      assert.equal(code, Object.keys(exceptions).length > 0 ? 1 : 0);

      // Some scenarios take any text for a result, and would take a refusal's.
      const calls = audit().filter(({ tool }) => tool?.startsWith("fixture_test_"));
      assert.ok(calls.some(({ outcome }) => outcome === "ok"));
      assert.deepEqual(
        calls.filter(({ outcome }) => REFUSALS.includes(outcome)),
        [],
      );

      for (const [name, ofScenario] of checks) {
        if (scenarios.includes(name)) continue;
        t.diagnostic(`not scored: ${name}, ${faultsOf(ofScenario).length} of ${ofScenario.length} checks not passed`);
      }
    });
  }
}

test("the authorization server's scenarios", async (t) => {
  const { url, page } = await startPostern(t);
  const [issuer, port] = [new URL(url).origin, await freePort()];
  const registered = await post(`${issuer}/register`, {
    client_name: "Conformance suite",
    redirect_uris: [`http://127.0.0.1:${port}/callback`],
    token_endpoint_auth_method: "none",
  });
  const { client_id } = await registered.json();

  const args = ["authorization", "--url", issuer, `--client-id=${client_id}`, "--resource", url, "--port", `${port}`];
  const { code, checks } = await conformance(t, args, async (line) => {
    if (!line.startsWith(`${issuer}/authorize?`)) return;
    await page.goto(line);
    await signIn(page);
    await press(page, "Connect");
  });
  assert.deepEqual([...checks.keys()].sort(), ["authorization-code-grant", "authorization-server-metadata-endpoint"]);
  for (const [name, ofScenario] of checks) await t.test(name, () => assertPassed(ofScenario));
  assert.equal(code, 0);
});

// Starts Postern and upstreams, and plays the person in Chromium. All of it ends with the test `t`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { chromium } from "playwright-core";
import { PYTHON, runPostern, servePostern, startServer } from "../../support/postern.js";

export const EMAIL = "ada@example.com";
const PASSWORD = "correct horse battery";
export const CLIENTS = resolve(import.meta.dirname, "..");
const UPSTREAMS = {
  everything: [process.execPath, join(CLIENTS, "upstreams/everything.js")],
  sse: [process.execPath, join(CLIENTS, "upstreams/everything.js"), "sse"],
  git: [process.execPath, join(CLIENTS, "upstreams/git.js")],
  modern: [PYTHON, join(CLIENTS, "upstreams/modern.py")],
};

export const CHROMIUM = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath: CHROMIUM });
after(() => browser.close());

export async function startUpstream(t, name, port = "0") {
  const { urls, stop } = await startServer(t, UPSTREAMS[name], 1, { env: { PORT: port, PATH: process.env.PATH } });
  return { url: urls[0], stop };
}

/** Runs `postern serve` in a new folder, and makes the admin from the link that it prints. */
export async function startPostern(t, { env, settings, javaScriptEnabled = true } = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "postern-"));
  if (settings) writeFileSync(join(cwd, "postern.toml"), settings);
  const { url, setupLink } = await servePostern(t, cwd, env);
  // A child's browser may still be writing its profile there as it ends.
  t.after(() => rm(cwd, { recursive: true, maxRetries: 20 }));

  // Each page has its own cookies, so the person must sign in again on `page`.
  const [setup, page] = await Promise.all([1, 2].map(() => browser.newPage({ javaScriptEnabled })));
  t.after(() => page.close());
  await setup.goto(setupLink);
  await submitPassword(setup, "Create admin");
  await heading(setup, "Your gateway");
  await setup.close();

  const run = (...args) => runPostern(cwd, args);
  return { url, cwd, page, run, audit: () => run("audit", "export").trim().split("\n").map(JSON.parse) };
}

/** Adds a person with a browser of their own. The result serves `connect` in place of `postern`. */
export async function addUser(t, { url, cwd }, email, role) {
  runPostern(cwd, ["user", "add", email, "--role", role, "--password-stdin"], PASSWORD);
  const page = await browser.newPage();
  t.after(() => page.close());
  return { url, page, email };
}

/** Follows an invitation in a browser of the person's own. The result serves `connect` too. */
export async function acceptInvitation(t, { url }, email, link) {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(link);
  await page.getByLabel("Password").fill(PASSWORD);
  await press(page, "Set password");
  await heading(page, "Your gateway");
  await press(page, "Sign out");
  return { url, page, email };
}

export function newFolder(t) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "postern-")));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Serves `handler` on a free loopback port, and returns the origin. */
export async function serve(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Connects the SDK's client by URL alone. `callback` answers the browser when it comes back. */
export async function connect(t, person, { capabilities, callback = (response) => response.end() } = {}) {
  const { url, page, email } = person;
  const saved = {};
  const origin = await serve(t, (request, response) => {
    saved.code ??= new URL(request.url, origin).searchParams.get("code");
    callback(response);
  });
  const authProvider = {
    redirectUrl: `${origin}/callback`,
    clientMetadata: {
      client_name: "TypeScript SDK",
      redirect_uris: [`${origin}/callback`],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => saved.client,
    saveClientInformation: (client) => (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => (saved.verifier = verifier),
    async redirectToAuthorization(link) {
      await page.goto(link.href);
      await (person.signIn ?? signIn)(page, email);
      await heading(page, "Connect TypeScript SDK?");
      await press(page, "Connect");
      await page.waitForURL((now) => now.origin !== link.origin);
    },
  };
  const newClient = () => new Client({ name: "postern-tests", version: "0" }, { capabilities });
  const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });

  const first = newTransport();
  await assert.rejects(newClient().connect(first), UnauthorizedError);
  await first.finishAuth(saved.code);
  const client = newClient();
  t.after(() => client.close());
  await client.connect(newTransport());
  return { client, saved };
}

export async function eventually(what, holds) {
  for (let tries = 0; !(await holds()); tries++) {
    assert.ok(tries < 300, `never happened: ${what}`);
    await sleep(100);
  }
}

export const toolNames = async (client) => (await client.listTools()).tools.map((tool) => tool.name);

/** Postern does not hold its start for a slow upstream. Returns the names of all tools. */
export async function waitForTools(client, upstream) {
  for (let tries = 0; tries < 600; tries++) {
    const names = await toolNames(client);
    if (names.some((name) => name.startsWith(`${upstream}_`))) return names;
    await sleep(100);
  }
  assert.fail(`the tools of ${upstream} were never listed`);
}

/** Calls a tool that must succeed. */
export async function call(client, name, args = {}, options = {}) {
  const result = await client.callTool({ name, arguments: args }, undefined, options);
  assert.ok(!result.isError, JSON.stringify(result));
  return result;
}

export const text = async (client, name, args) => (await call(client, name, args)).content[0].text;

/** Calls a tool that Postern must refuse with `code`, and returns the refusal. */
export async function refused(client, code, name, args = {}) {
  const result = await client.callTool({ name, arguments: args });
  const { error } = JSON.parse(result.content[0].text);
  assert.equal(error?.code, code);
  return error;
}

/** As `refused`, for a tool that has an `outputSchema`. Prose comes first, and must say all that the JSON does. */
export async function refusedInProse(client, code, name, args = {}) {
  const { content, isError, structuredContent } = await client.callTool({ name, arguments: args });
  assert.deepEqual([isError, structuredContent, content.length], [true, undefined, 2]);
  const { error } = JSON.parse(content[1].text);
  assert.equal(error?.code, code);
  assert.ok(content[0].text.startsWith(`${code}: ${error.message}`), content[0].text);
  for (const value of Object.values(error)) {
    assert.ok(content[0].text.includes(typeof value === "string" ? value : JSON.stringify(value)), content[0].text);
  }
  return error;
}

/** Calls a tool that must wait for a person, and returns the refusal. */
export const askForApproval = (client, name, args) => refused(client, "confirmation_required", name, args);

export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();
export const signIn = (page, email) => submitPassword(page, "Sign in", email);

async function submitPassword(page, button, email = EMAIL) {
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill(PASSWORD);
  await press(page, button);
}

/** Connects the SDK's client to `/mcp/UPSTREAM`, with a personal token of the admin. */
export async function connectToUpstream(t, { url, run }, upstream, capabilities) {
  const headers = { Authorization: `Bearer ${run("token", "create", EMAIL).trim()}` };
  const client = new Client({ name: "postern-tests", version: "0" }, { capabilities });
  t.after(() => client.close());
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/${upstream}`), { requestInit: { headers } }));
  return client;
}

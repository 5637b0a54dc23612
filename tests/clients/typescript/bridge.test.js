import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { POSTERN } from "../../support/postern.js";
import { EMAIL, call, newFolder, press, signIn, startPostern, toolNames } from "./harness.js";

/** Connects through a new bridge and adds a card. `onLink` gets the sign-in link, if one is printed. */
async function addCard(url, env, onLink = () => assert.fail("the bridge asked for a sign-in")) {
  const transport = new StdioClientTransport({
    command: POSTERN,
    args: ["bridge", url],
    env: { BROWSER: "true", ...env },
    stderr: "pipe",
  });
  const link = new Promise((resolve) => {
    createInterface(transport.stderr).on("line", (line) => line.match(/http:\S+code_challenge\S+/)?.forEach(resolve));
  });
  const client = new Client({ name: "postern-tests", version: "0" });
  // The SDK reports here any line on stdout that is not protocol.
  const errors = [];
  client.onerror = (error) => errors.push(error);
  try {
    const connecting = client.connect(transport);
    await Promise.race([connecting, link.then(onLink).then(() => connecting)]);
    assert.ok((await toolNames(client)).includes("board_add_inbox"));
    const { structuredContent } = await call(client, "board_add_inbox", { task: "Rotate the keys" });
    assert.deepEqual(errors, []);
    return structuredContent.id;
  } finally {
    await client.close();
  }
}

test("a stdio client calls tools through the bridge with a token, which is not kept", async (t) => {
  const [{ url, run }, folder] = [await startPostern(t), newFolder(t)];
  const env = { XDG_CONFIG_HOME: folder, POSTERN_TOKEN: run("token", "create", EMAIL).trim() };
  assert.equal(await addCard(url, env), "T-001");
  assert.deepEqual(readdirSync(folder), []);
});

test("the bridge signs in through the browser once, and keeps its tokens in a private file", async (t) => {
  const [{ url, page }, folder] = [await startPostern(t), newFolder(t)];
  const env = { XDG_CONFIG_HOME: folder };
  const consent = async (link) => {
    await page.goto(link);
    await signIn(page);
    await press(page, "Connect");
  };
  assert.equal(await addCard(url, env, consent), "T-001");
  assert.equal(await addCard(url, env), "T-002");

  const files = readdirSync(join(folder, "postern")).map((name) => join(folder, "postern", name));
  assert.deepEqual(new Set(files.map((file) => statSync(file).mode & 0o777)), new Set([0o600]));
});

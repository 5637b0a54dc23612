// What every editor must get through: sign-in, the list of tools, a read, and a write that needs approval.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CLIENTS, EMAIL, heading, newFolder, press, signIn, startPostern } from "../clients/typescript/harness.js";
import { Home } from "./home.js";

// Set on each test, since `--test-timeout` would end the whole file and leave its editor running.
export const LIMIT = { timeout: 90_000 };

/** Starts Postern with `settings`, and server-filesystem on a new `folder` as the upstream `files`. */
export async function startGateway(t, settings = "") {
  const folder = newFolder(t);
  const command = [process.execPath, join(CLIENTS, "node_modules/.bin/mcp-server-filesystem"), folder];
  const postern = await startPostern(t, {
    settings: `upstreams.files.command = ${JSON.stringify(command)}\n${settings}`,
    // Whoever runs this is root in the namespace, and must not share the real root's folder for children.
    env: { PATH: process.env.PATH, TMPDIR: newFolder(t) },
  });
  // An editor that runs one prompt lists the tools once, so they must be there first.
  for (let tries = 0; !postern.run("tools", "list").includes("files_write_file"); tries++) {
    assert.ok(tries < 100, "the upstream's tools were never listed");
    await sleep(200);
  }
  return { ...postern, folder };
}

/** Starts the editor's own sign-in in a new home, and returns the link that it opens. */
export async function startSignIn(t, editor, postern) {
  const home = new Home(t, editor);
  const running = editor.signIn(home, postern.url, t);
  const link = await home.openedLink(running);
  return { home, running, link, clientId: link.searchParams.get("client_id") };
}

/** Plays the person at the link, and waits until the editor has its token. */
export async function finishSignIn({ page }, { link, running }) {
  await page.goto(link.href);
  await signIn(page);
  await press(page, "Connect");
  await running;
}

/** Runs one prompt. The model knows of Postern only what the editor sends it. */
export async function useTools(t, editor, postern, home) {
  const model = await editor.startModel(t, (origin) => editor.ask(home, origin, "Read the plan, and leave a note."));
  assert.ok(JSON.stringify(model.conversation.request).includes("Postern is the team's gateway"), "no instructions");
  const names = await model.toolNames();
  for (const name of ["files_read_text_file", "files_write_file", "postern_run_approved"]) {
    assert.ok(names.includes(name), `${name} is not among: ${names}`);
  }

  const newFile = (name) => ({ path: join(postern.folder, name), content: randomUUID() });
  const [plan, note] = [newFile("plan.txt"), newFile("note.txt")];
  writeFileSync(plan.path, plan.content);
  assert.match(await model.call("files_read_text_file", { path: plan.path }), new RegExp(plan.content));

  const refusal = await model.call("files_write_file", note);
  const link = refusal.match(/http:\/\/[\d.:]+\/approvals\/[\w-]+/)?.[0];
  const id = refusal.match(/approval_id\W+([\da-f]{16,})/)?.[1];
  assert.ok(link && id, `the model got no approval link and id:\n${refusal}`);
  assert.match(refusal, /confirmation_required/);
  await postern.page.goto(link);
  assert.ok(!existsSync(note.path));
  await press(postern.page, "Approve");
  await heading(postern.page, "Approved");

  assert.match(await model.call("postern_run_approved", { approval_id: id }), /Successfully wrote/);
  assert.equal(readFileSync(note.path, "utf8"), note.content);
  const direct = editor.takesLinks ? [await approveOnOpenPage(postern, model, newFile("second.txt"))] : [];
  assert.match(await model.say("The note is there."), /The note is there\./);

  const lines = postern.audit().filter((line) => line.tool?.startsWith("files_"));
  const calls = lines.map(({ user, tool, outcome, approved_by }) => [user, tool, outcome, approved_by]);
  const refused = [EMAIL, "files_write_file", "confirmation_required", null];
  assert.deepEqual(calls, [
    [EMAIL, "files_read_text_file", "ok", null],
    // An editor that is offered the link by elicitation, and has nobody to show it to, sends the call again.
    ...(editor.declinesElicitation ? [refused, refused] : [refused]),
    [EMAIL, "files_write_file", "ok", EMAIL],
    ...direct,
  ]);
}

/** The model finds a tool to read with and one to write with, in a set that lists neither. */
export function testSearchedSet(editor) {
  test(`${editor.name} copies a file through a searched set`, LIMIT, async (t) => {
    const postern = await startGateway(t, "client_documents = false");
    writeFileSync(join(postern.cwd, "policy.toml"), '[toolsets.all]\ntools = ["*"]\nsearch = true');
    postern.run("policy", "apply", "policy.toml");
    const attempt = await startSignIn(t, editor, { url: `${postern.url}/sets/all` });
    await finishSignIn(postern, attempt);
    const [plan, copy, words] = [join(postern.folder, "plan.txt"), join(postern.folder, "copy.txt"), randomUUID()];
    writeFileSync(plan, words);

    const model = await editor.startModel(t, (origin) => editor.ask(attempt.home, origin, "Copy the plan."));
    assert.ok((await model.toolNames()).every((name) => name.startsWith("postern_")));
    assert.match(await model.call("postern_find_tools", { query: "read a text file" }), /files_read_text_file/);
    assert.match(await model.call("postern_read", { tool: "files_read_text_file", arguments: { path: plan } }), RegExp(words));
    assert.match(await model.call("postern_find_tools", { query: "write a file" }), /files_write_file/);
    const write = { tool: "files_write_file", arguments: { path: copy, content: words } };
    assert.match(await model.call("postern_write", write), /postern_destructive/);
    const refusal = await model.call("postern_destructive", write);
    await postern.page.goto(refusal.match(/http:\/\/[\d.:]+\/approvals\/[\w-]+/)[0]);
    await press(postern.page, "Approve");
    await heading(postern.page, "Approved");
    await model.call("postern_run_approved", { approval_id: refusal.match(/approval_id\W+([\da-f]{16,})/)[1] });
    assert.match(await model.say("It is copied."), /It is copied\./);
    assert.equal(readFileSync(copy, "utf8"), words);
  });
}

/** With the Approvals page open, one press is all, and the model sees no refusal. Returns the line for the audit. */
async function approveOnOpenPage({ page, url }, model, file) {
  await Promise.all([page.waitForRequest(/approvals\/changes/), page.goto(new URL("/approvals", url).href)]);
  await sleep(500);
  const writing = model.call("files_write_file", file);
  await page.locator("article").waitFor();
  // The page takes no press on a call that has only just appeared.
  await sleep(700);
  await press(page, "Approve");
  assert.match(await writing, /Successfully wrote/);
  return [EMAIL, "files_write_file", "ok", EMAIL];
}

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import {
  CLIENTS,
  addUser,
  call,
  connect,
  heading,
  newFolder,
  press,
  refused,
  refusedInProse,
  startPostern,
  text,
  waitForTools,
} from "./harness.js";

/** Runs `command` as the upstream `name`, and connects a viewer and an editor. */
async function startTeam(t, name, command, options) {
  const settings = `upstreams.${name}.command = ${JSON.stringify(command)}`;
  const postern = await startPostern(t, { settings, env: { PATH: process.env.PATH } });
  const people = [];
  for (const role of ["viewer", "editor"]) people.push(await addUser(t, postern, `${role}@example.com`, role));
  const [viewer, editor] = await Promise.all(people.map(async (person) => (await connect(t, person, options)).client));
  return { viewer, editor, editorsPage: people[1].page, viewersTools: await waitForTools(viewer, name) };
}

test("server-filesystem", async (t) => {
  const [folder, outside] = [newFolder(t), newFolder(t)];
  for (const place of [folder, outside]) writeFileSync(join(place, "plan.txt"), "Rotate the keys");
  const command = [process.execPath, join(CLIENTS, "node_modules/.bin/mcp-server-filesystem"), folder];
  const capabilities = { roots: { listChanged: true } };
  const { viewer, editor, editorsPage, viewersTools } = await startTeam(t, "files", command, { capabilities });
  editor.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(outside).href }] }));
  const note = { path: join(folder, "note.txt"), content: "Done" };

  await t.test("lets a viewer read a file", async () => {
    assert.equal(await text(viewer, "files_read_text_file", { path: join(folder, "plan.txt") }), "Rotate the keys");
  });

  await t.test("does not let a viewer write one", async () => {
    assert.ok(!viewersTools.includes("files_write_file"));
    await refusedInProse(viewer, "forbidden", "files_write_file", note);
    assert.ok(!existsSync(note.path));
  });

  await t.test("lets an editor write one, after approving what may overwrite", async () => {
    const refusal = await refusedInProse(editor, "confirmation_required", "files_write_file", note);
    const { approval_id, approval_url } = refusal;
    assert.ok(!existsSync(note.path));
    await editorsPage.goto(approval_url);
    await press(editorsPage, "Approve");
    await heading(editorsPage, "Approved");
    await call(editor, "postern_run_approved", { approval_id });
    assert.equal(readFileSync(note.path, "utf8"), note.content);
  });

  await t.test("keeps to its folders whatever roots a client has", async () => {
    await editor.sendRootsListChanged();
    assert.equal(await text(editor, "files_list_allowed_directories"), `Allowed directories:\n${folder}`);
    const path = join(outside, "plan.txt");
    const result = await editor.callTool({ name: "files_read_text_file", arguments: { path } });
    assert.match(result.content[0].text, /Access denied/);
  });
});

test("mcp-server-git shows a viewer the changes, and lets only an editor commit them", async (t) => {
  const repo_path = newFolder(t);
  const git = (...args) => execFileSync("git", args, { cwd: repo_path, env: { PATH: process.env.PATH } }).toString();
  git("init", "--quiet", "--initial-branch", "main");
  git("config", "user.name", "Ada");
  git("config", "user.email", "ada@example.com");
  git("commit", "--allow-empty", "--message", "Begin");
  writeFileSync(join(repo_path, "plan.txt"), "Rotate the keys");
  const command = [join(CLIENTS, ".venv/bin/mcp-server-git"), "--repository", repo_path];
  const { viewer, editor } = await startTeam(t, "git", command);

  assert.match(await text(viewer, "git_git_status", { repo_path }), /plan\.txt/);
  await call(editor, "git_git_add", { repo_path, files: ["plan.txt"] });
  await refused(viewer, "forbidden", "git_git_commit", { repo_path, message: "By the viewer" });
  await call(editor, "git_git_commit", { repo_path, message: "By the editor" });
  assert.equal(git("log", "--format=%s"), "By the editor\nBegin\n");
});

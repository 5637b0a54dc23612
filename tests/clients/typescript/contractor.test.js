// An admin gives a contractor one folder of the real filesystem server until a date, and an auditor looks back.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  CLIENTS,
  EMAIL,
  acceptInvitation,
  addUser,
  call,
  connect,
  eventually,
  heading,
  newFolder,
  press,
  signIn,
  startPostern,
  waitForTools,
} from "./harness.js";
import { inspect } from "./looks.js";

const SAM = "sam@example.com";
const PRIVATE = "the salaries";

function newShare(t) {
  const root = newFolder(t);
  for (const [folder, text] of [["site", "the plan"], ["site-private", PRIVATE]]) {
    mkdirSync(join(root, folder));
    writeFileSync(join(root, folder, "a.txt"), text);
  }
  return { root, site: join(root, "site"), outside: join(root, "site-private") };
}

/** For each of the tool's paths, arguments in which that one is `path` and the others are `inside`. */
function attempts({ inputSchema }, inside, path) {
  const rest = { content: "mine", edits: [{ oldText: PRIVATE, newText: "mine" }], pattern: "*" };
  const names = Object.keys(inputSchema.properties ?? {});
  const paths = names.filter((name) => ["path", "paths", "source", "destination"].includes(name));
  const value = (name, one) => (name === "paths" ? [inside, one] : one);
  const usual = Object.fromEntries(names.map((name) => [name, paths.includes(name) ? value(name, inside) : rest[name]]));
  return paths.length ? paths.map((name) => ({ ...usual, [name]: value(name, path) })) : [{}];
}

test("a contractor gets one folder until a date", async (t) => {
  const { root, site, outside } = newShare(t);
  const command = [process.execPath, join(CLIENTS, "node_modules/.bin/mcp-server-filesystem"), root];
  const settings = `upstreams.files = { command = ${JSON.stringify(command)}, record_results = true }`;
  const postern = await startPostern(t, { settings });
  const [{ page }, home] = [postern, new URL(postern.url).origin];
  const field = (label, on = page) => on.getByLabel(label, { exact: true });
  const follow = (name, on = page) => on.getByRole("link", { name, exact: true }).first().click();
  const { client: admins } = await connect(t, postern);
  await waitForTools(admins, "files");
  const tools = (await admins.listTools()).tools.filter(({ name }) => name.startsWith("files_"));

  await page.goto(`${home}/admin/roles`);
  await follow("New role");
  await field("Name").fill("contractor");
  await field("Server").selectOption("files");
  await page.getByText("One folder only").click();
  await field("Folder").fill(site);
  await field("They may also change or delete what is in it").check();
  await press(page, "Limit to this folder");
  await inspect(page, "role-recipe");
  await press(page, "Save role");
  await page.getByText("Added role contractor.").waitFor();
  await inspect(page, "roles-loosened");

  await follow("People");
  await field("Email").fill(SAM);
  await field("contractor").check();
  await page.getByLabel("Access ends").fill(new Date(Date.now() + 7 * 86_400_000).toISOString().slice(0, 10));
  await press(page, "Invite");
  const sam = await acceptInvitation(t, postern, SAM, await page.locator("#secret").innerText());
  const { client, saved } = await connect(t, sam);
  const outcome = async (name, args) => (await client.callTool({ name, arguments: args })).content.at(-1).text;

  await t.test("inside it they read and write", async () => {
    assert.match(await outcome("files_read_text_file", { path: join(site, "a.txt") }), /the plan/);
    await call(client, "files_create_directory", { path: join(site, "drafts") });
    const { error } = JSON.parse(await outcome("files_write_file", { path: join(site, "a.txt"), content: "done" }));
    await sam.page.goto(error.approval_url);
    await press(sam.page, "Approve");
    await heading(sam.page, "Approved");
    await call(client, "postern_run_approved", { approval_id: error.approval_id });
    assert.equal(readFileSync(join(site, "a.txt"), "utf8"), "done");
  });

  await t.test("no tool of the server reaches outside it", async () => {
    assert.ok(tools.length >= 14);
    const spellings = [root, `${outside}/a.txt`, `${site}/../site-private/a.txt`, `${site}/.. `, "site-private/a.txt", "~"];
    for (const tool of tools) {
      for (const args of spellings.flatMap((path) => attempts(tool, join(site, "a.txt"), path))) {
        assert.equal(JSON.parse(await outcome(tool.name, args)).error.code, "forbidden", JSON.stringify([tool.name, args]));
      }
    }
    assert.deepEqual([readdirSync(outside), readFileSync(join(outside, "a.txt"), "utf8")], [["a.txt"], PRIVATE]);
  });

  await t.test("the overview lists the end, and access ends then", async () => {
    await follow("Overview");
    await heading(page, "Ends soon");
    await inspect(page, "overview-ends");
    await page.locator("section", { hasText: "Ends soon" }).getByRole("link", { name: SAM }).click();
    await page.getByLabel("Access ends").fill(new Date(Date.now() + 5000).toISOString());
    await press(page, "Save");
    await eventually("it ends", () => postern.audit().some((line) => line.event === "user.ended"));
    const headers = { authorization: `Bearer ${saved.tokens.access_token}` };
    assert.equal((await fetch(postern.url, { method: "POST", headers })).status, 401);
    await sam.page.goto(home);
    await heading(sam.page, "Sign in");
  });

  await t.test("an auditor finds what their agent read and changed last week, and can change nothing", async () => {
    const { page: own, email } = await addUser(t, postern, "kim@example.com", "auditor");
    await own.goto(home);
    await signIn(own, email);
    await follow("Audit", own);
    await follow("Last 7 days", own);
    await field("Person", own).fill(SAM);
    await own.getByLabel("Outcome").selectOption("ok");
    await press(own, "Search");
    await inspect(own, "auditor-search");
    const found = await own.locator("td.what code").allInnerTexts();
    assert.deepEqual(found, ["files_write_file", "files_create_directory", "files_read_text_file"]);
    await follow("files_read_text_file", own);
    await heading(own, "What it returned");
    await own.getByText("the plan").first().waitFor();
    await inspect(own, "auditor-record");

    for (const path of ["/admin", "/admin/audit"]) {
      await own.goto(home + path);
      assert.equal(await own.locator("main form[method=post]").count(), 0);
    }
    for (const path of ["people", "services", "roles", "tools", "upstreams"]) {
      assert.equal((await own.goto(`${home}/admin/${path}`)).status(), 403);
    }
  });
  assert.ok(postern.audit().some((line) => line.event === "user.until" && line.user === EMAIL));
});

// REST services behind the gate: a real Gitea, and ReadMe's collection of awkward documents.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { POSTERN } from "../../support/postern.js";
import { startGitea } from "../upstreams/gitea.js";
import {
  CLIENTS,
  addUser,
  askForApproval,
  connect,
  heading,
  newFolder,
  press,
  refused,
  serve,
  signIn,
  startPostern,
  text,
  toolNames,
  waitForTools,
} from "./harness.js";
import { inspect } from "./looks.js";

const json = async (client, name, args) => JSON.parse(await text(client, name, args));

test("Gitea, through its own document", async (t) => {
  const { origin, keys } = await startGitea(t, ["eve", "vic"]);
  const postern = await startPostern(t, { settings: 'network.upstreams = ["127.0.0.1/32"]' });
  const [{ page }, home] = [postern, new URL(postern.url).origin];
  const repo = { owner: "eve", repo: "garden" };
  const exists = async () => (await fetch(`${origin}/api/v1/repos/eve/garden`)).ok;
  const people = {};

  await t.test("an admin adds it in the console, and two people enter their own keys", async () => {
    await page.goto(`${home}/admin/upstreams`);
    await signIn(page);
    await page.getByLabel("Name", { exact: true }).fill("gitea");
    await page.getByLabel("URL", { exact: true }).fill(`${origin}/api/v1`);
    await page.getByText("It is a REST API").click();
    await page.getByLabel("URL of its OpenAPI document").fill(`${origin}/swagger.v1.json`);
    await page.locator("input[name=auth][value=key]").check();
    await inspect(page, "upstream-openapi");
    await press(page, "Add and test");
    await heading(page, "gitea");

    for (const [name, role] of Object.entries({ eve: "editor", vic: "viewer" })) {
      const person = await addUser(t, postern, `${name}@example.com`, role);
      people[name] = { ...person, ...(await connect(t, person)) };
      await waitForTools(people[name].client, "gitea");
      await refused(people[name].client, "connect_required", "gitea_userGetCurrent");
      await person.page.goto(home);
      await person.page.getByLabel("API key for gitea").fill(keys[name]);
      await press(person.page, "Connect");
      await person.page.getByRole("button", { name: "Disconnect" }).waitFor();
      assert.equal((await json(people[name].client, "gitea_userGetCurrent")).login, name);
    }
  });

  await t.test("an editor opens an issue with their own key", async () => {
    await json(people.eve.client, "gitea_createCurrentUserRepo", { name: "garden" });
    const issue = await json(people.eve.client, "gitea_issueCreateIssue", { ...repo, title: "Water the 植物", body: "a & b" });
    assert.deepEqual([issue.number, issue.user.login, issue.body], [1, "eve", "a & b"]);
  });

  await t.test("a viewer lists issues, and cannot open one", async () => {
    const { client } = people.vic;
    assert.ok(!(await toolNames(client)).includes("gitea_issueCreateIssue"));
    await refused(client, "forbidden", "gitea_issueCreateIssue", { ...repo, title: "Another" });
    const issues = await json(client, "gitea_issueListIssues", { ...repo, state: "all" });
    assert.deepEqual(
      issues.map(({ title }) => title),
      ["Water the 植物"],
    );
    const missing = await client.callTool({ name: "gitea_issueGetIssue", arguments: { ...repo, index: 9 } });
    assert.ok(missing.isError);
    assert.match(missing.content[0].text, /^HTTP 404/);
  });

  await t.test("a toolset made in the console is on Home, and can be searched", async () => {
    await page.goto(`${home}/admin/toolsets`);
    await page.getByLabel("Name", { exact: true }).fill("code");
    await page.getByLabel("Tools, one name or pattern a line").fill("gitea_*");
    await page.getByLabel("Let the model search").check();
    await press(page, "Add toolset");
    await page.getByText(/code · \d{3} tools, searched/).waitFor();
    await inspect(page, "toolsets");
    await people.vic.page.goto(home);
    await people.vic.page.getByText(/code · \d+ tools/).click();
    await inspect(people.vic.page, "home-toolsets");
    const url = await people.vic.page.locator("details[name=toolset][open] code").innerText();
    await people.vic.page.context().clearCookies();
    const { client } = await connect(t, { ...people.vic, url });
    const { tools } = await json(client, "postern_find_tools", { query: "list a repository's issues" });
    assert.ok(tools.some(({ name }) => name === "gitea_issueListIssues"));
    assert.equal((await json(client, "postern_read", { tool: "gitea_issueListIssues", arguments: repo })).length, 1);
  });

  await t.test("deleting a repository waits for approval", async () => {
    const { client, page } = people.eve;
    const { approval_id, approval_url } = await askForApproval(client, "gitea_repoDelete", repo);
    await page.goto(approval_url);
    assert.ok(await exists());
    await press(page, "Approve");
    await heading(page, "Approved");
    assert.equal(await text(client, "postern_run_approved", { approval_id }), "HTTP 204 No Content");
    assert.ok(!(await exists()));
    const line = postern.audit().findLast(({ tool }) => tool === "gitea_repoDelete");
    assert.deepEqual([line.outcome, line.approved_by, line.detail.http_status], ["ok", "eve@example.com", 204]);
  });
});

test("ReadMe's example documents load, or are refused with the cause", async (t) => {
  const [examples, cwd] = [join(CLIENTS, "node_modules/@readme/oas-examples"), newFolder(t)];
  const files = readdirSync(examples, { recursive: true }).filter((file) => /^\d.*\.(json|yaml)$/.test(file));
  const origin = await serve(t, (_, response) => response.end());
  const table = (file, index) => `upstreams.u${index} = { url = "${origin}", openapi = ${JSON.stringify(join(examples, file))} }`;
  writeFileSync(join(cwd, "postern.toml"), ["builtin = []", ...files.map(table)].join("\n"));
  // It exits non-zero, since some are down.
  const { stdout } = await promisify(execFile)(POSTERN, ["status", "--json"], { cwd, env: {} }).catch((ended) => ended);
  const states = JSON.parse(stdout);
  assert.ok(states.length > 100 && states.length === files.length);
  for (const { name, state, tools, skipped, cause } of states) {
    const file = files[name.slice(1)];
    if (/\/(webhooks|title)\./.test(file)) assert.match(cause, /it has no operations/, file);
    else assert.deepEqual([state, tools > 0, skipped], ["up", true, []], file);
  }
});

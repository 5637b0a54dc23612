// Approving in Chromium, with real servers behind the gate.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import {
  CHROMIUM,
  CLIENTS,
  EMAIL,
  addUser,
  call,
  connect,
  eventually,
  heading,
  newFolder,
  press,
  refusedInProse,
  serve,
  signIn,
  startPostern,
  waitForTools,
} from "./harness.js";
import { inspect } from "./looks.js";

const POLICY = `
[roles.reviewed]
destructive = "review"
reviewers = ["lead"]
[roles.lead]
read = "allow"
`;
const OLD = '[server]\nhost = "0.0.0.0"\nport = 8080\ntimeout = "30s"\n';
const NEW = '[server]\nhost = "0.0.0.0"\nport = 8443\ntls = true\ntimeout = "30s"\n';
const program = (name, ...args) => JSON.stringify([process.execPath, join(CLIENTS, "node_modules/.bin", name), ...args]);
const ask = (client, name, args) => refusedInProse(client, "confirmation_required", name, args);

test("approvals", async (t) => {
  const folder = newFolder(t);
  const browsing = ["--headless", "--executable-path", CHROMIUM, ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])];
  const settings = `upstreams.files.command = ${program("mcp-server-filesystem", folder)}
                    upstreams.web.command = ${program("playwright-mcp", ...browsing)}`;
  const postern = await startPostern(t, { settings, env: { PATH: process.env.PATH } });
  writeFileSync(join(postern.cwd, "policy.toml"), POLICY);
  postern.run("policy", "apply", "policy.toml");
  const [{ page }, home] = [postern, new URL(postern.url).origin];
  const { client } = await connect(t, postern);
  for (const upstream of ["files", "web"]) await waitForTools(client, upstream);
  const file = (name, content = name) => ({ path: join(folder, name), content });
  const cards = page.locator("article[data-waiting]");

  await t.test("ten mixed destructive steps need two decisions once the role page has turned on allowances", async () => {
    await page.goto(`${home}/admin/roles/edit?name=admin`);
    await page.getByLabel("Allow for a while").selectOption("Up to 1 hour");
    await press(page, "Save role");
    const site = await serve(t, (_, response) => response.setHeader("content-type", "text/html").end("<button>Go</button>"));
    const path = join(folder, "server.toml");
    writeFileSync(path, OLD);
    const steps = [
      ["files_edit_file", { path, edits: [{ oldText: OLD, newText: NEW }] }],
      ["web_browser_navigate", { url: site }],
      ["web_browser_resize", { width: 800, height: 600 }],
      ["files_write_file", file("notes.txt")],
      ["web_browser_hover", { element: "Go", target: "button" }],
      ["web_browser_click", { element: "Go", target: "button" }],
      ["files_move_file", { source: join(folder, "notes.txt"), destination: join(folder, "done.txt") }],
      ["web_browser_press_key", { key: "Tab" }],
      ["files_edit_file", { path, edits: [{ oldText: "30s", newText: "60s" }] }],
      ["web_browser_evaluate", { function: "() => innerWidth" }],
    ];
    let decisions = 0;
    for (const [name, args] of steps) {
      const result = await client.callTool({ name, arguments: args });
      if (!result.isError) continue;
      assert.match(result.content.at(-1).text, /confirmation_required/);
      const { approval_id, approval_url } = JSON.parse(result.content.at(-1).text).error;
      await page.goto(approval_url);
      assert.equal(await page.locator(":checked").count(), 0);
      if (decisions++ === 0) await inspect(page, "approval-diff");
      await page.getByLabel("Also the other tools").check();
      await press(page, "Allow for 15 minutes");
      await heading(page, "Approved");
      await call(client, "postern_run_approved", { approval_id });
    }
    assert.equal(decisions, 2);
    assert.equal(readFileSync(path, "utf8"), NEW.replace("30s", "60s"));
    const ran = postern.audit().filter((line) => line.outcome === "ok" && /^(files|web)_/.test(line.tool));
    assert.deepEqual(
      ran.map((line) => [line.tool, line.class, line.approved_by]),
      steps.map(([name]) => [name, "destructive", EMAIL]),
    );

    await page.goto(home);
    await page.getByText("3 calls so far").waitFor();
    await inspect(page, "home-allowances");
    for (const left of [1, 0]) {
      await page.getByRole("button", { name: "End", exact: true }).first().click();
      await eventually("it is gone", async () => (await page.getByText("so far").count()) === left);
    }
  });

  await t.test("the page shows new calls by itself, notifies, and decides several by keyboard", async () => {
    await page.context().grantPermissions(["notifications"]);
    await page.goto(`${home}/approvals`);
    await page.getByLabel("Notify me").check();
    await page.evaluate(`window.notified = []; document.hasFocus = () => false;
      window.Notification = new Proxy(Notification, { construct: (real, args) => (notified.push(args[1].body), new real(...args)) })`);
    const asked = [await ask(client, "files_write_file", file("a.txt", "Dear all,\n\nIt works 🎉"))];
    await cards.first().waitFor();
    await page.keyboard.press("j");
    await page.keyboard.press("x");
    for (const name of ["b.txt", "c.txt"]) asked.push(await ask(client, "files_write_file", file(name)));
    await eventually("the title counts them", async () => (await page.title()).startsWith("(3) Approvals"));
    assert.equal((await page.evaluate("notified"))[0], "files_write_file");
    assert.equal(await page.locator("[name=call]:checked").count(), 1, "a tick outlasts an update, and new calls have none");
    await inspect(page, "approvals-waiting");

    await page.keyboard.type("what is this a ba\n");
    await page.keyboard.type("and\n");
    await page.keyboard.press("Control+Enter");
    await page.locator("article").first().focus();
    assert.equal(await page.getByRole("status").getByText(/Approved|Denied/).count(), 0, "stray typing decides nothing");
    for (const key of ["j", "j", "x", "a", "Control+Enter"]) await page.keyboard.press(key);
    await page.getByText("Approved 2 calls.").waitFor();
    for (const key of ["d", "Control+Enter"]) await page.keyboard.press(key);
    await page.getByText("Denied files_write_file.").waitFor();
    await inspect(page, "approvals-decided");
    for (const { approval_id } of asked) await client.callTool({ name: "postern_run_approved", arguments: { approval_id } });
    assert.deepEqual(["a.txt", "b.txt", "c.txt"].map((name) => existsSync(join(folder, name))), [true, false, true]);
  });

  await t.test("with the page open, one press approves a call and the editor is asked nothing", async () => {
    await press(page, "Sign out");
    const linking = (await connect(t, postern, { capabilities: { elicitation: { url: {} } } })).client;
    linking.setRequestHandler(ElicitRequestSchema, () => assert.fail("the editor was sent a link"));
    await Promise.all([page.waitForRequest(/approvals\/changes/), page.goto(`${home}/approvals`)]);
    await page.waitForTimeout(500);
    const running = call(linking, "files_write_file", file("d.txt"));
    await cards.waitFor();
    await page.waitForTimeout(700);
    await press(page, "Approve");
    await running;
  });

  await t.test("hostile text stays text, and a change at the end of a long argument is seen", async () => {
    const oldText = `<script>document.title = "run"</script><b>bold</b>\n${"the same words ".repeat(1500)}`;
    const edits = [{ oldText, newText: `${oldText}\u202e<img src=x>` }];
    await page.goto((await ask(client, "files_edit_file", { path: "<h1>x</h1>", edits })).approval_url);
    assert.equal(await page.locator("main :is(script, img), main h1 ~ * h1").count(), 0);
    const change = page.locator("ins b");
    assert.equal((await change.allInnerTexts()).join(""), "U+202E<img src=x>");
    await change.last().scrollIntoViewIfNeeded();
    const [box, buttons] = [await change.last().boundingBox(), await page.locator(".buttons").boundingBox()];
    assert.ok(box.width > 0 && box.x + box.width <= page.viewportSize().width && box.y < buttons.y);
    await page.getByText("1 line removed, 1 added").waitFor();
    await press(page, "Deny");
  });

  await t.test("a review that nobody can give is shown to admins, and one that is withdrawn leaves its reviewer's page", async () => {
    const sam = await addUser(t, postern, "sam@example.com", "reviewed");
    const { approval_url } = await ask((await connect(t, sam)).client, "files_write_file", file("e.txt"));
    await sam.page.goto(approval_url);
    await heading(sam.page, "Nobody can review this call");
    await inspect(sam.page, "approval-no-reviewer");
    await page.goto(`${home}/approvals`);
    await heading(page, "Reviews that nobody can give");
    await inspect(page, "approvals-no-reviewer");

    const lee = await addUser(t, postern, "lee@example.com", "lead");
    await lee.page.goto(`${home}/approvals`);
    await signIn(lee.page, lee.email);
    await lee.page.locator("article").waitFor();
    await inspect(lee.page, "approvals-review");
    await press(sam.page, "Withdraw");
    await lee.page.getByText("Nothing is waiting").waitFor();
  });
});

test("without JavaScript, several calls are decided together and an allowance is given", async (t) => {
  const postern = await startPostern(t, { javaScriptEnabled: false });
  writeFileSync(join(postern.cwd, "policy.toml"), '[roles.admin]\nwrite = "allow"\ndestructive = "confirm"\nallow_for = "1h"');
  postern.run("policy", "apply", "policy.toml");
  const [{ page }, { client }] = [postern, await connect(t, postern)];
  const remove = (id) => client.callTool({ name: "board_delete_task", arguments: { id } });
  for (const number of [1, 2, 3, 4]) await call(client, "board_add_inbox", { task: `Task ${number}` });
  await page.goto(new URL("/approvals", postern.url).href);
  for (const id of ["T-001", "T-002", "T-003"]) assert.ok((await remove(id)).isError);
  await page.reload();
  for (const index of [0, 1]) await page.getByLabel("Select this call").nth(index).check();
  await page.getByLabel("Select this call").first().press("Enter");
  await press(page, "Approve selected");
  await page.getByText("Approved 2 calls.").waitFor();
  await page.locator("details.allow > summary").click();
  await press(page, "Allow for 1 hour");
  await heading(page, "Allowed for a while");
  for (const id of ["T-001", "T-002", "T-003", "T-004"]) assert.ok(!(await remove(id)).isError);
});

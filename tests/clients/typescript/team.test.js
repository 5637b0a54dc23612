import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  EMAIL,
  acceptInvitation,
  askForApproval,
  call,
  connect,
  heading,
  newFolder,
  press,
  refused,
  signIn,
  startPostern,
  startUpstream,
} from "./harness.js";
import { inspect, inspectAll } from "./looks.js";

const SAM = "sam@example.com";

function newRepository(t) {
  const repo_path = newFolder(t);
  const git = (...args) => execFileSync("git", ["-C", repo_path, ...args], { encoding: "utf8" });
  git("init", "--quiet");
  git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "--message=Start");
  writeFileSync(join(repo_path, "plan.txt"), "Rotate the keys");
  return { repo_path, staged: () => git("diff", "--cached", "--name-only").trim() };
}

test("an admin scopes a colleague on a real server, reviews their delete and finds it in the audit", async (t) => {
  const [sandbox, production] = [newRepository(t), newRepository(t)];
  const upstream = await startUpstream(t, "git");
  const postern = await startPostern(t, { settings: 'network.upstreams = ["127.0.0.1/32"]' });
  const [{ page }, home] = [postern, new URL(postern.url).origin];
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
  const field = (label, within = page) => within.getByLabel(label, { exact: true });
  await page.goto(home);
  await inspect(page, "sign-in");
  await signIn(page, EMAIL);

  await follow("Upstreams");
  await field("Name").fill("git");
  await field("URL").fill(upstream.url);
  await press(page, "Add and test");
  await page.getByText("It answers, and lists").waitFor();

  await follow("Roles");
  await follow("New role");
  await field("Name").fill("contractor");
  await field("Write tools").selectOption("Allow");
  await field("Destructive tools").selectOption("A second person reviews");
  await press(page, "Add a rule");
  await field("Tools").fill("git_*");
  await page.getByLabel("Only when").fill(`args.repo_path != "${sandbox.repo_path}"`);
  await field("Decision").selectOption("Deny");
  await press(page, "Try on recent calls");
  await page.getByText("Not saved yet.").waitFor();
  await inspect(page, "role-tried");
  await press(page, "Save role");
  await page.getByText("Added role contractor.").waitFor();

  await follow("People");
  await field("Email").fill(SAM);
  await field("contractor").check();
  await press(page, "Invite");
  await inspect(page, "invitation");
  const sam = await acceptInvitation(t, postern, SAM, await page.locator("#secret").innerText());
  const { client } = await connect(t, sam);

  const add = ({ repo_path }) => ({ repo_path, files: ["plan.txt"] });
  await refused(client, "forbidden", "git_git_add", add(production));
  await call(client, "git_git_add", add(sandbox));
  assert.deepEqual([production.staged(), sandbox.staged()], ["", "plan.txt"]);

  await press(page, "Sign out");
  await call((await connect(t, postern)).client, "board_add_inbox", { task: "Rotate the keys" });
  for (const [tool, args] of [
    ["git_git_reset", { repo_path: sandbox.repo_path }],
    ["board_delete_task", { id: "T-001" }],
  ]) {
    const { approval_id, approval_url } = await askForApproval(client, tool, args);
    await sam.page.goto(approval_url);
    await heading(sam.page, "Waiting for a review");
    await page.goto(`${home}/approvals`);
    await page.locator("article").getByLabel("Reason").fill("Agreed in the stand-up.");
    await inspect(page, "review");
    await press(page, "Approve");
    await page.getByText(`Approved ${tool}.`).waitFor();
    await call(client, "postern_run_approved", { approval_id });

    await page.goto(`${home}/admin/audit`);
    await field("Tool or event").fill(tool);
    await page.getByLabel("Outcome").selectOption("ok");
    await press(page, "Search");
    const row = await page.getByRole("row").filter({ hasText: tool }).innerText();
    assert.ok(row.includes(SAM) && row.includes(EMAIL), row);
  }
  assert.equal(sandbox.staged(), "");

  await page.goto(`${home}/admin/roles/access?user=${SAM}&tool=board_delete_task`);
  await inspect(page, "access");

  await call(client, "board_create_task", { title: "Renew the domain", properties: { Due: "2020-01-01", Tags: "ops" } });

  await t.test("and axe finds no serious fault on any page", async () => {
    await askForApproval(client, "git_git_reset", { repo_path: sandbox.repo_path });
    const kinds = await inspectAll(page, home);
    for (const kind of ["account", "approvals-one", "admin", "admin-audit-one", "admin-people-one", "admin-tools-one"]) {
      assert.ok(kinds.has(kind), `no link led to ${kind}`);
    }
  });
});

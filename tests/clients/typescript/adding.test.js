import assert from "node:assert/strict";
import { test } from "node:test";
import { askForApproval, connect, press, startPostern, startUpstream, text, toolNames } from "./harness.js";

test("an admin adds a real server in the console, overrides its classes and removes it", async (t) => {
  const upstream = await startUpstream(t, "everything");
  const postern = await startPostern(t, { settings: 'network.upstreams = ["127.0.0.1/32"]' });
  const { page } = postern;
  const { client } = await connect(t, postern);

  await page.goto(new URL("/admin/upstreams", postern.url).href);
  await page.getByLabel("Name", { exact: true }).fill("demo");
  await page.getByLabel("URL", { exact: true }).fill(upstream.url);
  await press(page, "Add and test");
  await page.getByText("It answers, and lists").waitFor();
  assert.equal(await text(client, "demo_echo", { message: "hi" }), "Echo: hi");

  await page.getByRole("link", { name: "with reasons" }).click();
  await page.getByRole("checkbox", { name: "All", exact: true }).check();
  await page.getByLabel("Class for the ticked tools").selectOption("destructive");
  await press(page, "Set for ticked");
  await page.getByText("tools to destructive.").waitFor();
  await askForApproval(client, "demo_echo", { message: "hi" });

  await page.goto(new URL("/admin/upstreams/demo", postern.url).href);
  await page.getByText("Remove this upstream").click();
  await press(page, "Remove for good");
  await page.getByText("Removed demo.").waitFor();
  assert.ok(!(await toolNames(client)).includes("demo_echo"));
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { askForApproval, call, connect, heading, press, serve, signIn, startPostern } from "./harness.js";

// Chromium applies a page's `form-action` to every redirect that follows the form.
test("after consent the browser follows a callback that redirects to another origin", async (t) => {
  const postern = await startPostern(t);
  const onward = await serve(t, (_, response) => response.end("Signed in"));
  await connect(t, postern, { callback: (response) => response.writeHead(302, { location: `${onward}/done` }).end() });
  assert.equal(postern.page.url(), `${onward}/done`);
});

test("the pages work without JavaScript, from the first admin to signing out", async (t) => {
  const postern = await startPostern(t, { javaScriptEnabled: false });
  const { page } = postern;
  const home = new URL(postern.url).origin;
  const { client } = await connect(t, postern);
  await call(client, "board_add_inbox", { task: "Rotate the keys" });
  const { approval_id } = await askForApproval(client, "board_delete_task", { id: "T-001" });

  await page.goto(home);
  assert.equal(await page.getByRole("button", { name: "Copy" }).count(), 0);
  await page.getByRole("link", { name: "Review" }).click();
  await press(page, "Approve");
  await heading(page, "Approved");
  await call(client, "postern_run_approved", { approval_id });

  await page.goto(home);
  await press(page, "Revoke");
  await page.getByText("No editor is connected").waitFor();
  await press(page, "Sign out");
  await heading(page, "Sign in");
});

test("a double click on a slow line has one effect and a true answer, and so has a reload", async (t) => {
  const postern = await startPostern(t, { javaScriptEnabled: false });
  const [{ page }, home] = [postern, new URL(postern.url).origin];
  await page.goto(home);
  await signIn(page);
  await heading(page, "Your gateway");
  const network = await page.context().newCDPSession(page);
  await network.send("Network.enable");
  await network.send("Network.emulateNetworkConditions", { offline: false, latency: 400, downloadThroughput: -1, uploadThroughput: -1 });
  let posts = 0;
  page.on("request", (request) => (posts += request.method() === "POST"));
  const doubleClick = async (name) => {
    const button = page.getByRole("button", { name, exact: true });
    await button.scrollIntoViewIfNeeded();
    const { x, y } = await button.boundingBox();
    await page.mouse.dblclick(x + 5, y + 5, { delay: 40 });
  };

  for (const [path, fields, button, event] of [
    ["/admin/people", { Email: "sam@example.com" }, "Invite", "user.added"],
    ["/account", { Name: "nightly" }, "Create token", "token.created"],
  ]) {
    await page.goto(home + path);
    for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
    if (button === "Invite") await page.getByLabel("viewer").check();
    await doubleClick(button);
    const secret = await page.locator("#secret").innerText();
    await page.reload();
    assert.equal(await page.locator("#secret").innerText(), secret);
    assert.equal(postern.audit().filter((line) => line.event === event).length, 1, event);
  }
  assert.ok(posts >= 4, "the reloads sent the forms again");
});

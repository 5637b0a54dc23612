import assert from "node:assert/strict";
import { test } from "node:test";
import { askForApproval, call, connect, heading, press, serve, startPostern } from "./harness.js";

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

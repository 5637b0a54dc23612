import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { EMAIL, askForApproval, call, connect, heading, press, startPostern } from "./harness.js";

const CARD = { id: "T-001", title: "Rotate the keys", column: "Inbox" };

const brief = ({ id, title, column }) => ({ id, title, column });
const cards = async (client) => (await call(client, "board_list_tasks")).structuredContent.tasks;

/** A new user's first minutes. `deleteCard` is the part that differs between clients. */
async function walk(t, capabilities, deleteCard) {
  const postern = await startPostern(t);
  const { client } = await connect(t, postern, { capabilities });
  assert.equal(client.transport.protocolVersion, "2025-11-25");
  // Listing also makes the SDK check each later result against the tool's schema.
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "board_delete_task"));

  assert.deepEqual(await cards(client), []);
  assert.deepEqual(brief((await call(client, "board_add_inbox", { task: CARD.title })).structuredContent), CARD);
  const result = await deleteCard(client, async (link) => {
    await postern.page.goto(link);
    await postern.page.getByText(CARD.title).waitFor();
    assert.deepEqual(await cards(client), [{ ...CARD, version: 1 }]);
    await press(postern.page, "Approve");
    await heading(postern.page, "Approved");
  });
  assert.deepEqual(brief(result.structuredContent.deleted), CARD);
  assert.deepEqual(await cards(client), []);

  const changes = postern.audit().filter((line) => line.outcome === "ok" && line.class !== "read");
  assert.deepEqual(
    changes.map((line) => [line.user, line.client, line.tool, line.arguments, line.approved_by]),
    [
      [EMAIL, "TypeScript SDK", "board_add_inbox", { task: CARD.title }, null],
      [EMAIL, "TypeScript SDK", "board_delete_task", { id: CARD.id }, EMAIL],
    ],
  );
  postern.run("audit", "verify");
}

test("a new user deletes a card, approving by URL elicitation", (t) =>
  walk(t, { elicitation: { url: {} } }, async (client, approve) => {
    const link = new Promise((resolve) => {
      client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
        resolve(params.url);
        return { action: "accept" };
      });
    });
    const [result] = await Promise.all([call(client, "board_delete_task", { id: CARD.id }), link.then(approve)]);
    return result;
  }));

test("a new user deletes a card, approving by the link in the refusal", (t) =>
  walk(t, {}, async (client, approve) => {
    const { approval_id, approval_url } = await askForApproval(client, "board_delete_task", { id: CARD.id });
    await approve(approval_url);
    return call(client, "postern_run_approved", { approval_id });
  }));

test("the SDK renews an expired token without the person", async (t) => {
  const postern = await startPostern(t, { env: { POSTERN_LIFETIMES_ACCESS_TOKEN: "5s" } });
  const { client, saved } = await connect(t, postern);
  await postern.page.close();
  const before = saved.tokens;
  await sleep(6000);
  assert.deepEqual(await cards(client), []);
  assert.notEqual(saved.tokens.access_token, before.access_token);
  assert.notEqual(saved.tokens.refresh_token, before.refresh_token);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { startProtected } from "../upstreams/protected.js";
import { addUser, connect, heading, press, refused, startPostern, text, toolNames } from "./harness.js";

const TOOL = "wiki_get_token";

const connectButton = (page) => page.getByRole("link", { name: "Connect", exact: true });
const connected = (page) => page.getByRole("button", { name: "Disconnect" }).waitFor();

test("two users with their own accounts upstream", async (t) => {
  const upstream = await startProtected(t);
  const postern = await startPostern(t, {
    // The OAuth server is on another port, so it is not an origin that these settings name.
    settings: `network.upstreams = ["127.0.0.0/8"]
      upstreams.wiki = { url = "${upstream.url}", auth = "oauth" }`,
  });
  const home = new URL(postern.url).origin;
  const ada = { ...postern, ...(await connect(t, postern, { capabilities: { elicitation: { url: {} } } })) };
  const bob = await addUser(t, postern, "bob@example.com", "viewer");
  Object.assign(bob, await connect(t, bob));

  await t.test("one connects from the home page", async () => {
    await ada.page.goto(home);
    await connectButton(ada.page).click();
    await connected(ada.page);
    ada.token = upstream.newestToken();
    assert.ok((await toolNames(ada.client)).includes(TOOL));
    assert.equal(await text(ada.client, TOOL), ada.token);
  });

  await t.test("the other connects by the link in the refusal, which serves nobody else", async () => {
    const { connect_url } = await refused(bob.client, "connect_required", TOOL);
    await ada.page.goto(connect_url);
    await heading(ada.page, "This link is not yours");
    await bob.page.goto(connect_url);
    await connected(bob.page);
    bob.token = upstream.newestToken();
    assert.notEqual(bob.token, ada.token);
  });

  await t.test("each call arrives with its own user's token", async () => {
    const callers = Array(10).fill([ada, bob]).flat();
    assert.deepEqual(
      await Promise.all(callers.map(({ client }) => text(client, TOOL))),
      callers.map(({ token }) => token),
    );
  });

  await t.test("one disconnects, and the other goes on", async () => {
    ada.client.setRequestHandler(ElicitRequestSchema, () => ({ action: "decline" }));
    await ada.page.goto(home);
    await press(ada.page, "Disconnect");
    await connectButton(ada.page).waitFor();
    await refused(ada.client, "connect_required", TOOL);
    assert.equal(await text(bob.client, TOOL), bob.token);
  });

  await t.test("a call waits while its user connects by URL elicitation", async () => {
    ada.client.setRequestHandler(ElicitRequestSchema, async ({ params }) => {
      await ada.page.goto(params.url);
      return { action: "accept" };
    });
    const token = await text(ada.client, TOOL);
    assert.equal(token, upstream.newestToken());
    assert.ok(![ada.token, bob.token].includes(token));
  });
});

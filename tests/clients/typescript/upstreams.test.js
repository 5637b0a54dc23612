import assert from "node:assert/strict";
import { test } from "node:test";
import { call, connect, startPostern, startUpstream, waitForTools } from "./harness.js";

async function connectThroughPostern(t, name) {
  const upstream = await startUpstream(t, name);
  const postern = await startPostern(t, { settings: `upstreams.${name}.url = "${upstream.url}"` });
  const { client } = await connect(t, postern);
  return { client, upstream, names: await waitForTools(client, name) };
}

test("server-everything", async (t) => {
  const { client, upstream, names } = await connectThroughPostern(t, "everything");
  const text = async (name, args) => (await call(client, name, args)).content[0].text;

  await t.test("is listed beside the board", () => {
    for (const name of ["board_list_tasks", "everything_echo", "everything_get-sum"]) assert.ok(names.includes(name));
  });

  await t.test("answers with text", async () => {
    assert.equal(await text("everything_echo", { message: "héllo\n🚪" }), "Echo: héllo\n🚪");
    assert.equal(await text("everything_get-sum", { a: 2, b: 3 }), "The sum of 2 and 3 is 5.");
  });

  await t.test("answers with structured content that fits its schema", async () => {
    const result = await call(client, "everything_get-structured-content", { location: "New York" });
    assert.deepEqual(result.structuredContent, { temperature: 33, conditions: "Cloudy", humidity: 82 });
  });

  await t.test("answers with an image", async () => {
    const image = (await call(client, "everything_get-tiny-image")).content.find(({ type }) => type === "image");
    assert.equal(image.mimeType, "image/png");
    assert.ok(atob(image.data).startsWith("\x89PNG"));
  });

  await t.test("answers the first call after it restarts", async (t) => {
    await upstream.stop();
    await startUpstream(t, "everything", new URL(upstream.url).port);
    assert.equal(await text("everything_echo", { message: "again" }), "Echo: again");
  });
});

test("a client of the older era calls an upstream of the newer", async (t) => {
  const { client } = await connectThroughPostern(t, "modern");
  const seen = [];
  const onprogress = ({ progress }) => seen.push(progress);
  const result = await call(client, "modern_get_greeting", { name: "Zoë" }, { onprogress });
  assert.deepEqual(result.structuredContent, { greeting: "Hello, Zoë", version: "2026-07-28" });
  assert.deepEqual(seen, [1]);
});

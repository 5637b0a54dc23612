import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ResourceUpdatedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { CLIENTS, call, connect, startPostern, startUpstream, text, waitForTools } from "./harness.js";

const COMMAND = [process.execPath, join(CLIENTS, "node_modules/.bin/mcp-server-everything"), "stdio"];
const DOCUMENT = "demo://resource/static/document/architecture.md";
const TEMPLATE = "demo://resource/dynamic/text/{resourceId}";

async function everyFeature(t, settings) {
  const postern = await startPostern(t, { settings });
  const { client } = await connect(t, postern, { capabilities: { elicitation: { form: {} }, sampling: {} } });
  assert.equal(client.transport.protocolVersion, "2025-11-25");
  await waitForTools(client, "everything");

  await t.test("lists and reads resources", async () => {
    assert.ok((await client.listResources()).resources.some(({ uri }) => uri === DOCUMENT));
    assert.match((await client.readResource({ uri: DOCUMENT })).contents[0].text, /^# Everything Server/);
  });

  await t.test("lists, completes and reads templates", async () => {
    const { resourceTemplates } = await client.listResourceTemplates();
    assert.ok(resourceTemplates.some(({ uriTemplate }) => uriTemplate === TEMPLATE));
    const argument = { name: "resourceId", value: "7" };
    const { completion } = await client.complete({ ref: { type: "ref/resource", uri: TEMPLATE }, argument });
    assert.deepEqual(completion.values, ["7"]);
    const { contents } = await client.readResource({ uri: TEMPLATE.replace("{resourceId}", "7") });
    assert.match(contents[0].text, /^Resource 7:/);
  });

  await t.test("tells a subscriber of an update", { timeout: 60_000 }, async () => {
    const update = new Promise((resolve) => client.setNotificationHandler(ResourceUpdatedNotificationSchema, resolve));
    await client.subscribeResource({ uri: DOCUMENT });
    await call(client, "everything_toggle-subscriber-updates");
    assert.equal((await update).params.uri, DOCUMENT);
    await call(client, "everything_toggle-subscriber-updates");
    await client.unsubscribeResource({ uri: DOCUMENT });
  });

  await t.test("lists, completes and gets prompts", async () => {
    const name = "everything_completable-prompt";
    assert.ok((await client.listPrompts()).prompts.some((prompt) => prompt.name === name));
    const { completion } = await client.complete({
      ref: { type: "ref/prompt", name },
      argument: { name: "name", value: "E" },
      context: { arguments: { department: "Sales" } },
    });
    assert.deepEqual(completion.values, ["Eve"]);
    const { messages } = await client.getPrompt({ name, arguments: { department: "Sales", name: "Eve" } });
    assert.equal(messages[0].content.text, "Please promote Eve to the head of the Sales team.");
  });

  await t.test("reports progress", async () => {
    const seen = [];
    const onprogress = ({ progress, total }) => seen.push(`${progress}/${total}`);
    await call(client, "everything_trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress });
    assert.deepEqual(seen, ["1/3", "2/3", "3/3"]);
  });

  await t.test("asks the person", async () => {
    client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "Zoë" } }));
    const { content } = await call(client, "everything_trigger-elicitation-request");
    assert.match(content[1].text, /Name: Zoë/);
  });

  await t.test("asks the model", async () => {
    client.setRequestHandler(CreateMessageRequestSchema, ({ params }) => ({
      role: "assistant",
      model: "parrot",
      content: { type: "text", text: params.messages[0].content.text.toUpperCase() },
    }));
    assert.match(await text(client, "everything_trigger-sampling-request", { prompt: "knock" }), /KNOCK/);
  });
}

test("server-everything over HTTP", async (t) =>
  everyFeature(t, `upstreams.everything.url = "${(await startUpstream(t, "everything")).url}"`));

test("server-everything over stdio", (t) =>
  everyFeature(t, `upstreams.everything.command = ${JSON.stringify(COMMAND)}`));

// A scripted model that speaks Anthropic's Messages API.
// Claude Code gives it only the names of MCP tools, and each definition once it asks with ToolSearch.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { startConversation } from "./conversation.js";

const PREFIX = "mcp__postern__";

function message(block, delta, stop_reason) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const start = { id: `msg_${randomUUID()}`, type: "message", role: "assistant", model: "script", content: [], usage };
  return [
    { type: "message_start", message: start },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
}

export async function startModel(t, ask) {
  const conversation = await startConversation(t, /^\/v1\/messages(\?|$)/, ask);

  async function use(name, input) {
    const block = { type: "tool_use", id: `toolu_${randomUUID()}`, name, input: {} };
    const delta = { type: "input_json_delta", partial_json: JSON.stringify(input) };
    const { messages } = await conversation.reply(message(block, delta, "tool_use"));
    const { content } = messages.flatMap((each) => each.content).find((each) => each.tool_use_id === block.id);
    return typeof content === "string" ? content : content.map((each) => each.text).join("\n");
  }

  return {
    conversation,
    async toolNames() {
      const found = JSON.stringify(conversation.request).matchAll(new RegExp(`${PREFIX}([\\w-]+)`, "g"));
      return Array.from(found, (match) => match[1]);
    },
    async call(name, args) {
      await use("ToolSearch", { query: `select:${PREFIX}${name}` });
      assert.ok(conversation.request.tools.some((tool) => tool.name === PREFIX + name), `${name} was not loaded`);
      return use(PREFIX + name, args);
    },
    say: (text) => conversation.end(message({ type: "text", text: "" }, { type: "text_delta", text }, "end_turn")),
  };
}

// A scripted model that speaks OpenAI's Responses API.
// Codex does not list MCP tools to its default model, which finds and calls them from JavaScript.
import { randomUUID } from "node:crypto";
import { startConversation } from "./conversation.js";

const PREFIX = "mcp__postern__";

function response(item) {
  const id = `resp_${randomUUID()}`;
  return [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id } },
  ];
}

export async function startModel(t, ask) {
  const conversation = await startConversation(t, /^\/responses$/, ask);

  async function evaluate(expression) {
    const call = { type: "custom_tool_call", call_id: randomUUID(), name: "exec", input: `text(${expression})` };
    const { input } = await conversation.reply(response(call));
    const { output } = input.find((item) => item.type === "custom_tool_call_output" && item.call_id === call.call_id);
    return typeof output === "string" ? output : output.map((part) => part.text).join("\n");
  }

  return {
    conversation,
    async toolNames() {
      const names = (await evaluate("ALL_TOOLS.map((tool) => tool.name).join(' ')")).split(/\s/);
      return names.filter((name) => name.startsWith(PREFIX)).map((name) => name.slice(PREFIX.length));
    },
    call: (name, args) => evaluate(`await tools.${PREFIX}${name}(${JSON.stringify(args)})`),
    say: (text) =>
      conversation.end(response({ type: "message", role: "assistant", content: [{ type: "output_text", text }] })),
  };
}

// A scripted model that speaks Google's Gemini API.
import { startConversation } from "./conversation.js";

const PREFIX = "mcp_postern_";

const candidate = (part) => [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];

export async function startModel(t, ask) {
  const conversation = await startConversation(t, /:streamGenerateContent/, ask);
  return {
    conversation,
    async toolNames() {
      const names = conversation.request.tools.flatMap((tool) => tool.functionDeclarations).map((tool) => tool.name);
      return names.filter((name) => name.startsWith(PREFIX)).map((name) => name.slice(PREFIX.length));
    },
    async call(name, args) {
      const { contents } = await conversation.reply(candidate({ functionCall: { name: PREFIX + name, args } }));
      const { response } = contents.at(-1).parts.find((part) => part.functionResponse).functionResponse;
      return Object.values(response).join("\n");
    },
    say: (text) => conversation.end(candidate({ text })),
  };
}

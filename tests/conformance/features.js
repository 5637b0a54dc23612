// What the scenarios ask a server to offer. A handler takes its arguments and the `call`, whose
// `ask`, `log`, `progress` and `changed` work in either era.
import { setTimeout as sleep } from "node:timers/promises";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
const WAV = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQIAAACAgA==";

const text = (text) => ({ type: "text", text });
const image = { type: "image", mimeType: "image/png", data: PNG };
const embedded = (uri, text, mimeType = "text/plain") => ({ type: "resource", resource: { uri, mimeType, text } });
const result = (...content) => ({ content });
const say = (words) => result(text(words));
const messages = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });

const string = { type: "string" };
const form = (message, properties, required = Object.keys(properties)) => ({
  method: "elicitation/create",
  params: { message, requestedSchema: { type: "object", properties, required } },
});
const sample = (prompt) => ({
  method: "sampling/createMessage",
  params: { ...messages(text(prompt)), maxTokens: 100 },
});
const askName = form("What is your name?", { name: string });
const askOk = form("Please confirm", { ok: { type: "boolean" } });
const askRoots = { method: "roots/list", params: {} };

/** A handler that asks for each of `rounds` in turn, and repeats the answers. */
const asking =
  (label, ...rounds) =>
  async (_, call) => {
    const answers = {};
    for (const requests of rounds) Object.assign(answers, await call.ask(requests));
    return say(`${label}: ${JSON.stringify(answers)}`);
  };

async function paced(values, send) {
  for (const value of values) await sleep(50, send(value));
  return say("Done");
}
const logging = (_, call) =>
  paced(["Tool execution started", "Tool processing data", "Tool execution completed"], call.log);

/** Adds an entry, because a gateway need not announce a list that stayed the same. */
function grow(list, name, call) {
  list[`added_${Object.keys(list).length}`] = Object.values(list)[0];
  call.changed(name);
  return say("Changed");
}

const options = ["option1", "option2", "option3"];
const titled = options.map((value) => ({ const: value, title: value.toUpperCase() }));
const enums = {
  untitledSingle: { ...string, enum: options },
  titledSingle: { ...string, oneOf: titled },
  legacyEnum: { ...string, enum: options, enumNames: titled.map(({ title }) => title) },
  untitledMulti: { type: "array", items: { ...string, enum: options } },
  titledMulti: { type: "array", items: { anyOf: titled } },
};
const defaults = {
  name: { ...string, default: "John Doe" },
  age: { type: "integer", default: 30 },
  score: { type: "number", default: 95.5 },
  status: { ...string, enum: ["active", "inactive", "pending"], default: "active" },
  verified: { type: "boolean", default: true },
};

export const tools = {
  test_simple_text: () => say("This is a simple text response for testing."),
  test_image_content: () => result(image),
  test_audio_content: () => result({ type: "audio", mimeType: "audio/wav", data: WAV }),
  test_embedded_resource: () => result(embedded("test://embedded-resource", "This is an embedded resource content.")),
  test_multiple_content_types: () =>
    result(
      text("Multiple content types test:"),
      image,
      embedded("test://mixed-content-resource", "{}", "application/json"),
    ),
  test_error_handling: () => ({ ...say("This tool intentionally returns an error for testing"), isError: true }),
  json_schema_2020_12_tool: (args) => say(JSON.stringify(args)),
  test_mirrored_header: ({ region }) => say(`Region: ${region}`),
  test_tool_with_logging: logging,
  test_logging_tool: logging,
  test_tool_with_progress: (_, call) => paced([0, 50, 100], call.progress),
  test_trigger_tool_change: (_, call) => grow(tools, "tools", call),
  test_trigger_prompt_change: (_, call) => grow(prompts, "prompts", call),

  test_sampling: (args, call) => asking("LLM response", { reply: sample(args.prompt) })(args, call),
  test_elicitation: (args, call) =>
    asking("User response", { user: form(args.message, { username: string, email: string }) })(args, call),
  test_elicitation_sep1034_defaults: asking("Elicitation completed", { user: form("Check these", defaults, []) }),
  test_elicitation_sep1330_enums: asking("Elicitation completed", { user: form("Choose", enums, []) }),
  test_missing_capability: asking("LLM response", { reply: sample("Say anything") }),
  test_streaming_elicitation: asking("Hello", { user_name: askName }),

  test_input_required_result_elicitation: asking("Hello", { user_name: askName }),
  test_input_required_result_sampling: asking("LLM response", {
    capital_question: sample("What is the capital of France?"),
  }),
  test_input_required_result_list_roots: asking("Roots", { client_roots: askRoots }),
  test_input_required_result_request_state: asking("state-ok", { confirm: askOk }),
  test_input_required_result_tampered_state: asking("state-ok", { confirm: askOk }),
  test_input_required_result_multiple_inputs: asking("All", {
    user_name: askName,
    greeting: sample("Generate a greeting"),
    client_roots: askRoots,
  }),
  test_input_required_result_multi_round: asking(
    "Both",
    { step1: askName },
    { step2: form("What is your favorite color?", { color: string }) },
  ),
  test_input_required_result_capabilities: (args, call) => {
    const possible = Object.entries({ sampling: sample("Say anything"), elicitation: askName });
    return asking("Answers", Object.fromEntries(possible.filter(([name]) => call.capabilities[name])))(args, call);
  },
};

export const prompts = {
  test_simple_prompt: () => messages(text("This is a simple prompt for testing.")),
  test_prompt_with_arguments: ({ arg1, arg2 }) =>
    messages(text(`Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`)),
  test_prompt_with_embedded_resource: ({ resourceUri }) =>
    messages(
      embedded(resourceUri, "Embedded resource content for testing."),
      text("Please process the resource above."),
    ),
  test_prompt_with_image: () => messages(image, text("Please analyze the image above.")),
  test_input_required_result_prompt: async (_, call) => {
    const answers = await call.ask({ user_context: form("What context should the prompt use?", { context: string }) });
    return messages(text(JSON.stringify(answers)));
  },
};

export const inputSchemas = {
  test_sampling: { properties: { prompt: string }, required: ["prompt"] },
  test_elicitation: { properties: { message: string }, required: ["message"] },
  test_mirrored_header: { properties: { region: { ...string, "x-mcp-header": "Region" } } },
  json_schema_2020_12_tool: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    $defs: { address: { $anchor: "addressDef", ...string } },
    properties: { address: { $ref: "#/$defs/address" }, phone: string, email: string },
    allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
    if: { required: ["address"] },
    then: { required: ["phone"] },
    else: { required: ["email"] },
    additionalProperties: false,
  },
};

export const promptArguments = {
  test_prompt_with_arguments: ["arg1", "arg2"],
  test_prompt_with_embedded_resource: ["resourceUri"],
};

export const resources = {
  "test://static-text": { mimeType: "text/plain", text: "This is the content of the static text resource." },
  "test://static-binary": { mimeType: "image/png", blob: PNG },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched" },
};

export const TEMPLATE = "test://template/{id}/data";

export function read(uri) {
  const id = uri.match(/^test:\/\/template\/([^/]+)\/data$/)?.[1];
  if (!id) return resources[uri];
  return { mimeType: "application/json", text: JSON.stringify({ id, templateTest: true, data: `Data for ID: ${id}` }) };
}

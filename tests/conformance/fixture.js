// The server behind Postern. It speaks one revision and refuses the other, so that no test of
// the bridge can pass without crossing it.
import { randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";
import { TEMPLATE, inputSchemas, promptArguments, prompts, read, resources, tools } from "./features.js";

export const LEGACY = "2025-11-25";
export const MODERN = "2026-07-28";

const META = "io.modelcontextprotocol/";
const serverInfo = { name: "fixture", version: "1" };
const capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { subscribe: true },
  completions: {},
  logging: {},
};
const HTTP_STATUS = { [-32021]: 400, [-32601]: 404 };

/** Thrown to end a request with `reply`, which holds an `error` or a `result`. */
class Early extends Error {
  constructor(reply) {
    super();
    this.reply = reply;
  }
}

function fail(code, message, data) {
  throw new Early({ error: { code, message, data } });
}

function send(response, message) {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
}

const describe = (list, more) =>
  Object.keys(list).map((name) => ({ name, description: `The fixture's ${name}`, ...more(name) }));
const run = (list) => (params, call) =>
  (list[params.name] ?? fail(-32602, `Unknown name: ${params.name}`))(params.arguments ?? {}, call);

const shared = {
  "tools/list": () => ({
    tools: describe(tools, (name) => ({ inputSchema: { type: "object", ...inputSchemas[name] } })),
  }),
  "prompts/list": () => ({
    prompts: describe(prompts, (name) => ({
      arguments: promptArguments[name]?.map((name) => ({ name, required: true })),
    })),
  }),
  "resources/list": () => ({ resources: describe(resources, (uri) => ({ uri })) }),
  "resources/templates/list": () => ({ resourceTemplates: [{ name: "data", uriTemplate: TEMPLATE }] }),
  "resources/read": ({ uri }, call) => ({
    contents: [{ uri, ...(read(uri) ?? fail(call.notFound, "Resource not found", { uri })) }],
  }),
  "tools/call": run(tools),
  "prompts/get": run(prompts),
  "completion/complete": () => ({ completion: { values: ["paris", "park", "party"] } }),
};

function legacy() {
  const [streams, questions] = [new Set(), new Map()];
  let declared = {};
  async function ask(response, requests) {
    const answers = {};
    for (const [key, request] of Object.entries(requests)) {
      const id = randomUUID();
      send(response, { id, ...request });
      const { result, error } = await new Promise((resolve) => questions.set(id, resolve));
      answers[key] = result ?? fail(-32603, `The client gave no answer: ${error.message}`);
    }
    return answers;
  }
  return {
    methods: {
      initialize(params) {
        declared = params.capabilities;
        return { protocolVersion: LEGACY, capabilities, serverInfo };
      },
      ping: () => ({}),
      "logging/setLevel": () => ({}),
      "resources/subscribe": () => ({}),
      "resources/unsubscribe": () => ({}),
    },
    listen(response) {
      streams.add(response.writeHead(200, { "content-type": "text/event-stream" }));
      response.flushHeaders();
    },
    answer: (message) => questions.get(message.id)?.(message),
    call: (_, response) => ({
      capabilities: declared,
      wantsLog: true,
      notFound: -32002,
      changed: (list) => streams.forEach((stream) => send(stream, { method: `notifications/${list}/list_changed` })),
      ask: (requests) => ask(response, requests),
    }),
    finish: (result) => result,
  };
}

function modern() {
  // `states` has the answers of the rounds before, by the `requestState` that was handed out.
  const [subscribers, states] = [new Set(), new Map()];
  function call({ params }) {
    const declared = params._meta?.[`${META}clientCapabilities`] ?? fail(-32602, "No capabilities in _meta");
    const { requestState, inputResponses } = params;
    const earlier =
      requestState === undefined ? {} : (states.get(requestState) ?? fail(-32602, "Unknown requestState"));
    const answers = { ...earlier, ...inputResponses };
    return {
      capabilities: declared,
      wantsLog: `${META}logLevel` in params._meta,
      notFound: -32602,
      changed: (list) => subscribers.forEach((tell) => tell(list)),
      ask(requests) {
        const open = Object.entries(requests).filter(([key]) => !(answers[key] instanceof Object));
        if (open.length === 0) return Object.fromEntries(Object.keys(requests).map((key) => [key, answers[key]]));
        for (const name of open.map(([, { method }]) => method.split("/")[0])) {
          if (!declared[name]) fail(-32021, `The client lacks ${name}`, { requiredCapabilities: { [name]: {} } });
        }
        const requestState = randomUUID();
        states.set(requestState, answers);
        throw new Early({
          result: { resultType: "input_required", inputRequests: Object.fromEntries(open), requestState },
        });
      },
    };
  }
  return {
    methods: {
      "server/discover": () => ({
        supportedVersions: [MODERN],
        capabilities,
        _meta: { [`${META}serverInfo`]: serverInfo },
      }),
      "subscriptions/listen"({ notifications }, { id, notify }) {
        const _meta = { [`${META}subscriptionId`]: id };
        notify("subscriptions/acknowledged", { _meta, notifications });
        subscribers.add((list) => notifications[`${list}ListChanged`] && notify(`${list}/list_changed`, { _meta }));
        return new Promise(() => {});
      },
    },
    call,
    finish: (result, method) => ({
      resultType: "complete",
      ...result,
      ...(/\/(list|read|discover)$/.test(method) && { ttlMs: 0, cacheScope: "public" }),
    }),
  };
}

/** An HTTP handler that serves the scenarios' tools, prompts and resources in `revision`. */
export function fixture(revision) {
  const era = { [LEGACY]: legacy, [MODERN]: modern }[revision]();
  const methods = { ...shared, ...era.methods };

  async function reply(message, response) {
    const { id, method, params } = message;
    const notify = (name, params) => send(response, { method: `notifications/${name}`, params });
    const progressToken = params._meta?.progressToken;
    try {
      const handler = methods[method] ?? fail(-32601, "Method not found");
      const call = { id, notify, ...era.call(message, response) };
      call.log = (data) => call.wantsLog && notify("message", { level: "info", data });
      call.progress = (progress) =>
        progressToken !== undefined && notify("progress", { progressToken, progress, total: 100 });
      return { result: era.finish(await handler(params, call), method) };
    } catch (error) {
      if (error instanceof Early) return error.reply;
      throw error;
    }
  }

  return async (request, response) => {
    if (request.method === "GET" && era.listen) return era.listen(response);
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = { params: {}, ...(await json(request)) };
    if (!message.method) era.answer(message);
    if (!message.method || message.id === undefined) return response.writeHead(202).end();

    const ending = { jsonrpc: "2.0", id: message.id, ...(await reply(message, response)) };
    if (response.headersSent) {
      send(response, ending);
      return response.end();
    }
    const status = (revision === MODERN && HTTP_STATUS[ending.error?.code]) || 200;
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(ending));
  };
}

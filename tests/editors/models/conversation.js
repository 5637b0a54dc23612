// A model's endpoint on loopback. The test answers each request itself, so it reads as one conversation.
import assert from "node:assert/strict";
import { EventEmitter, on } from "node:events";
import { json } from "node:stream/consumers";
import { serve } from "../../clients/typescript/harness.js";

/** Serves the paths that match `path`, starts the editor with `ask(origin)`, and waits for its first request. */
export async function startConversation(t, path, ask) {
  const server = new EventEmitter();
  const turns = on(server, "turn");
  const origin = await serve(t, async (request, response) => {
    const body = path.test(request.url) && (await json(request));
    // In a terminal, an editor also asks for a title, in a set format.
    if (body && !body.text?.format) server.emit("turn", body, response);
    else response.writeHead(404).end();
  });
  const running = ask(origin);
  let response;

  async function receive() {
    const turn = await Promise.race([turns.next(), running]);
    assert.ok(turn.value, `the editor ended without asking the model:\n${turn}`);
    [conversation.request, response] = turn.value;
    return conversation.request;
  }

  function send(events) {
    const frame = (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
    response.writeHead(200, { "content-type": "text/event-stream" }).end(events.map(frame).join(""));
  }

  const conversation = {
    /** Answers `request`, and returns the next one. */
    reply(events) {
      send(events);
      return receive();
    },
    /** Answers `request` with the last word, and returns what the editor printed. */
    end(events) {
      send(events);
      return running;
    },
  };
  await receive();
  return conversation;
}

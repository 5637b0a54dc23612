// The suite has no option for a token, so this adds one. All else, `Host` and `Origin` too, goes
// through as it is and as it comes, and either side hanging up ends the other.
import { request as forward } from "node:http";
import { pipeline } from "node:stream";

export function withToken(url, token) {
  return (request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    const onward = forward(url, { method: request.method, headers, agent: false }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      pipeline(reply, response, () => {});
    });
    onward.on("error", () => response.destroy());
    response.on("close", () => onward.destroy());
    request.pipe(onward);
  };
}

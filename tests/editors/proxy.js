// Stands in for a company's proxy and for the site behind it. It forwards nothing.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { newFolder } from "../clients/typescript/harness.js";

/** Makes a throwaway CA, and with it a certificate for `host`. */
function makeCertificate(folder, host) {
  const make = (name, options) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 -days 1 ${key} -subj /CN=${name} -out ${name}.pem ${options}`;
    execFileSync("openssl", args.split(" "), { cwd: folder, stdio: "pipe" });
  };
  make("ca", "-addext keyUsage=keyCertSign");
  make("site", `-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:${host} -addext basicConstraints=CA:FALSE`);
  return { key: readFileSync(join(folder, "site.key")), cert: readFileSync(join(folder, "site.pem")) };
}

/** Serves `document` at its `client_id`. Returns Postern's `settings` for it, and the `requests` that it gets. */
export async function startProxy(t, document) {
  const [folder, requests] = [newFolder(t), []];
  const { hostname, pathname } = new URL(document.client_id);
  const site = createTlsServer(makeCertificate(folder, hostname), (request, response) => {
    requests.push(`${request.method} ${request.url}`);
    if (request.url !== pathname) response.writeHead(404).end();
    else response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(document));
  });
  const proxy = createServer((_, response) => response.writeHead(405).end()).listen(0, "127.0.0.1");
  proxy.on("connect", (request, socket) => {
    requests.push(`CONNECT ${request.url}`);
    t.after(() => socket.destroy());
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    site.emit("connection", socket);
  });
  t.after(() => proxy.close());
  await once(proxy, "listening");
  const settings = `[network]\nproxy = "http://127.0.0.1:${proxy.address().port}"\nca_file = "${folder}/ca.pem"`;
  return { settings, requests };
}

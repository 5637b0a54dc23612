// Real servers that keep state or read files, used by two people at once.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  CHROMIUM,
  CLIENTS,
  addUser,
  call,
  connect,
  newFolder,
  refused,
  serve,
  startPostern,
  text,
  waitForTools,
} from "./harness.js";

const POLICY = `
[roles.browsing]
read = "allow"
write = "allow"
rules = [{ tools = "web_browser_navigate", decision = "allow", waive_approval = true }]
`;

/** Runs an npm package's program as the upstream `name`, and connects a person for each of `roles`. */
async function startTeam(t, name, [program, ...args], roles) {
  const command = [process.execPath, join(CLIENTS, "node_modules/.bin", program), ...args];
  const settings = `upstreams.${name}.command = ${JSON.stringify(command)}`;
  const postern = await startPostern(t, { settings, env: { PATH: process.env.PATH } });
  writeFileSync(join(postern.cwd, "policy.toml"), POLICY);
  postern.run("policy", "apply", "policy.toml");
  const clients = [];
  for (const role of roles) {
    const { client } = await connect(t, await addUser(t, postern, `${role}${clients.length}@example.com`, role));
    await waitForTools(client, name);
    clients.push(client);
  }
  return { postern, clients, settings };
}

/** `/sign-in/NAME` sets a cookie, and answers once two browsers wait. Each page shows the cookie that it got. */
function startSite(t) {
  const waiting = [];
  return serve(t, (request, response) => {
    const name = request.url.match(/^\/sign-in\/(\w+)/)?.[1];
    const answer = () => {
      response.writeHead(200, { "content-type": "text/html", ...(name && { "set-cookie": `who=${name}; Path=/` }) });
      response.end(`<h1>At ${request.url} with ${request.headers.cookie ?? "no cookie"}</h1>`);
    };
    if (!name) answer();
    else if (waiting.push(answer) === 2) waiting.forEach((each) => each());
  });
}

test("@playwright/mcp", async (t) => {
  const command = ["playwright-mcp", "--headless", "--executable-path", CHROMIUM];
  if (process.getuid?.() === 0) command.push("--no-sandbox");
  const { postern, clients, settings } = await startTeam(t, "web", command, ["browsing", "browsing", "viewer"]);
  const [[ann, bob, viewer], site] = [clients, await startSite(t)];
  const open = (client, path) => call(client, "web_browser_navigate", { url: site + path });
  const page = (client) => text(client, "web_browser_snapshot");

  await t.test("keeps each person's page and cookies while their calls overlap", async () => {
    await Promise.all([open(ann, "/sign-in/ann"), open(bob, "/sign-in/bob")]);
    await Promise.all([open(ann, "/payroll"), open(bob, "/tickets")]);
    for (let round = 0; round < 3; round++) {
      const [anns, bobs] = await Promise.all([page(ann), page(bob)]);
      assert.match(anns, /At \/payroll with who=ann/);
      assert.match(bobs, /At \/tickets with who=bob/);
    }
  });

  await t.test("shows a viewer nobody's page", async () => {
    const seen = await page(viewer);
    assert.match(seen, /about:blank/);
    assert.doesNotMatch(seen, /payroll|tickets/);
  });

  await t.test("saves a file only as a write, and in the person's own folder", async () => {
    await refused(viewer, "forbidden", "web_browser_snapshot", { filename: "postern.toml" });
    await call(ann, "web_browser_snapshot", { filename: "postern.toml" });
    assert.equal(readFileSync(join(postern.cwd, "postern.toml"), "utf8"), settings);
    const { class: kind, outcome } = postern.audit().findLast((line) => line.tool === "web_browser_snapshot");
    assert.deepEqual([kind, outcome], ["write", "ok"]);
  });
});

test("server-filesystem rooted at / gives a viewer nothing of Postern's", async (t) => {
  const open = join(newFolder(t), "plan.txt");
  writeFileSync(open, "Rotate the keys");
  const { postern, clients } = await startTeam(t, "files", ["mcp-server-filesystem", "/"], ["viewer"]);
  const read = (path) => clients[0].callTool({ name: "files_read_text_file", arguments: { path } });
  assert.equal((await read(open)).content[0].text, "Rotate the keys");

  const stat = await text(clients[0], "files_read_text_file", { path: "/proc/self/stat" });
  const environment = `/proc/${stat.split(") ")[1].split(" ")[1]}/environ`;
  const files = ["postern-data/master.key", "postern-data/postern.db", "postern.toml"];
  for (const path of [...files.map((name) => join(postern.cwd, name)), environment]) {
    assert.ok(readFileSync(path).length > 0);
    const result = await read(path);
    assert.ok(result.isError, path);
    assert.match(result.content[0].text, /EACCES/);
  }
});

import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import Provider from "oidc-provider";
import { call, connect, eventually, heading, press, refused, serve, startPostern, toolNames } from "./harness.js";

const GRACE = "grace@example.com";

/** Postern behind `oidc-provider`, which knows `people` by their login. */
async function startBoth(t, people) {
  // Another host name than Postern's, so that the browser comes back from another site.
  const issuer = (await serve(t, (...args) => handler(...args))).replace("127.0.0.1", "localhost");
  const secret = randomUUID();
  const postern = await startPostern(t, {
    javaScriptEnabled: false,
    settings: `[oidc]
      issuer = "${issuer}"
      client_id = "postern"
      client_secret = "${secret}"
      name = "Example"
      allowed_domains = ["example.com"]
      default_role = "viewer"
      groups_claim = "groups"
      recheck = "1s"`,
  });
  const redirect = new URL("/sign-in/callback", postern.url).href;
  const grant_types = ["authorization_code", "refresh_token"];
  const handler = new Provider(issuer, {
    clients: [{ client_id: "postern", client_secret: secret, redirect_uris: [redirect], grant_types }],
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    rotateRefreshToken: true,
    findAccount: (_, sub) => people[sub] && { accountId: sub, claims: () => ({ sub, ...people[sub] }) },
  }).callback();
  // The provider's own pages ask for a web font.
  await postern.page.route((url) => url.protocol === "https:", (route) => route.abort());
  return postern;
}

async function signIn(page) {
  await press(page, "Continue with Example");
  await page.locator("[name=login]").fill("grace");
  await page.locator("[name=password]").fill("any");
  await press(page, "Sign-in");
  await press(page, "Continue");
}

test("a person signs in through oidc-provider, and its group claim decides what they may do", async (t) => {
  const people = { grace: { email: GRACE, email_verified: true, groups: ["engineering"] } };
  const postern = await startBoth(t, people);
  writeFileSync(join(postern.cwd, "policy.toml"), 'groups.engineering.roles = ["editor"]');
  postern.run("policy", "apply", "policy.toml");

  const { client } = await connect(t, { ...postern, signIn });
  const mayWrite = async () => (await toolNames(client)).includes("board_add_inbox");
  const task = { task: "Rotate the keys" };
  await call(client, "board_add_inbox", task);

  people.grace.groups = [];
  await eventually("the group goes", async () => !(await mayWrite()));
  await call(client, "board_list_tasks");
  await refused(client, "forbidden", "board_add_inbox", task);

  people.grace.groups = ["engineering"];
  await eventually("the group arrives", mayWrite);
  await call(client, "board_add_inbox", task);
  const calls = postern.audit().filter((line) => line.tool === "board_add_inbox" && line.user === GRACE);
  assert.deepEqual(calls.map((line) => line.outcome), ["ok", "forbidden", "ok"]);
});

test("a person removed at oidc-provider loses their session and their script's token", async (t) => {
  const people = { grace: { email: GRACE, email_verified: true } };
  const { url, page, run } = await startBoth(t, people);
  await page.goto(new URL(url).origin);
  await signIn(page);
  await heading(page, "Your gateway");

  const headers = {
    authorization: `Bearer ${run("token", "create", GRACE).trim()}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const status = async () => (await fetch(url, { method: "POST", headers, body })).status;
  assert.equal(await status(), 200);

  delete people.grace;
  await eventually("the token is refused", async () => (await status()) === 401);
  await page.reload();
  await heading(page, "Sign in");
});

// The SDK's own providers for the grants that need no browser.
import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { test } from "node:test";
import * as sdk2 from "@modelcontextprotocol/client";
import { ClientCredentialsProvider } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import Provider from "oidc-provider";
import { EMAIL, press, serve, signIn, startPostern } from "./harness.js";
import { inspect } from "./looks.js";

const sdk1 = { Client, ClientCredentialsProvider, StreamableHTTPClientTransport };

/** Adds a card, and returns who the audit says did. */
async function callThrough(t, sdk, postern, authProvider) {
  const client = new sdk.Client({ name: "postern-tests", version: "0" });
  t.after(() => client.close());
  await client.connect(new sdk.StreamableHTTPClientTransport(new URL(postern.url), { authProvider }));
  const task = randomUUID();
  assert.ok(!(await client.callTool({ name: "board_add_inbox", arguments: { task } })).isError);
  return postern.audit().find((line) => line.arguments?.task === task).user;
}

test("a service from the console calls through the client-credentials provider of both SDKs", async (t) => {
  const postern = await startPostern(t);
  const [{ page }, expectedIssuer] = [postern, new URL(postern.url).origin];
  await page.goto(`${expectedIssuer}/admin/services`);
  await signIn(page, EMAIL);
  await page.getByLabel("Name").fill("ci-bot");
  await page.getByLabel("editor").check();
  await press(page, "Add service");
  await inspect(page, "service-secret");
  const [clientId, clientSecret] = await page.locator("#client-id, #secret").allInnerTexts();
  for (const sdk of [sdk1, sdk2]) {
    const provider = new sdk.ClientCredentialsProvider({ clientId, clientSecret, expectedIssuer });
    assert.equal(await callThrough(t, sdk, postern, provider), "ci-bot");
  }
  await page.getByRole("link", { name: "Done" }).click();
  await inspect(page, "service");
  await page.goto(`${expectedIssuer}/admin/services`);
  await inspect(page, "services");
});

test("the cross-app provider calls as the person whom the identity provider names", async (t) => {
  // oidc-provider publishes the key. It has no token exchange, so the test signs in its place.
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const issuer = await serve(t, (...args) => handler(...args));
  const jwks = { keys: [{ ...privateKey.export({ format: "jwk" }), kid: "one" }] };
  const handler = new Provider(issuer, { jwks, cookies: { keys: [randomUUID()] } }).callback();
  const clientSecret = randomUUID();
  const postern = await startPostern(t, {
    settings: `[oidc]
      issuer = "${issuer}"
      client_id = "postern"
      default_role = "editor"
      enterprise = true
      enterprise_clients.desktop = "${clientSecret}"`,
  });

  const provider = (changes) => {
    const assertion = ({ authorizationServerUrl: aud, resourceUrl: resource }) => {
      const iat = Math.floor(Date.now() / 1000);
      const person = { sub: "grace", email: "grace@example.com", email_verified: true };
      const claims = { ...person, iss: issuer, aud, resource, client_id: "desktop", jti: randomUUID(), iat, exp: iat + 300 };
      const parts = [{ alg: "RS256", typ: "oauth-id-jag+jwt", kid: "one" }, { ...claims, ...changes }];
      const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
      return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
    };
    const expectedIssuer = new URL(postern.url).origin;
    return new sdk2.CrossAppAccessProvider({ assertion, clientId: "desktop", clientSecret, expectedIssuer });
  };
  assert.equal(await callThrough(t, sdk2, postern, provider({})), "grace@example.com");
  for (const wrong of [{ aud: "https://other.example" }, { iss: "https://other.example" }, { client_id: "other" }, { exp: 1 }]) {
    await assert.rejects(callThrough(t, sdk2, postern, provider(wrong)), /the assertion is refused/);
  }
});

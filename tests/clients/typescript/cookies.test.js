import assert from "node:assert/strict";
import { test } from "node:test";
import { heading, press, serve, signIn, startPostern } from "./harness.js";

const CHALLENGE = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/** Registers a client that listens at `path`. Gives its authorization request, and what the listener has heard. */
async function listen(t, { url }, path) {
  const heard = [];
  const origin = await serve(t, (request, response) => {
    heard.push({ url: new URL(request.url, origin), cookie: request.headers.cookie });
    response.end("Signed in");
  });
  const body = JSON.stringify({ redirect_uris: [origin + path] });
  const { client_id } = await (await fetch(new URL("/register", url), { method: "POST", body })).json();
  const asked = { client_id, response_type: "code", code_challenge: CHALLENGE, code_challenge_method: "S256" };
  return { heard, request: new URL(`/authorize?${new URLSearchParams(asked)}`, url).href };
}

const cookies = (heard) => heard.flatMap(({ cookie }) => cookie ?? []);

test("an editor's loopback callback gets its code and no cookie", async (t) => {
  const postern = await startPostern(t, { javaScriptEnabled: false });
  const { page } = postern;
  await page.goto(new URL(postern.url).origin);
  await signIn(page);
  await heading(page, "Your gateway");
  for (const path of ["/", "/callback", "/callback/7f3a", "/oauth/callback"]) {
    const { heard, request } = await listen(t, postern, path);
    await page.goto(request);
    await press(page, "Connect");
    await page.getByText("Signed in", { exact: true }).waitFor();
    assert.ok(heard[0].url.pathname === path && heard[0].url.searchParams.has("code"), heard[0].url.href);
    assert.deepEqual(cookies(heard), [], path);
  }
  await page.goto(new URL(postern.url).origin);
  await heading(page, "Your gateway");
});

test("a cookie left for every path is gone before the browser reaches a callback", async (t) => {
  const postern = await startPostern(t, { javaScriptEnabled: false });
  const { page } = postern;
  const { heard, request } = await listen(t, postern, "/callback");
  await page.context().addCookies([{ name: "postern", value: "earlier", domain: "127.0.0.1", path: "/" }]);
  // A faulty request goes straight back to the callback.
  await page.goto(request.replace("response_type=code", "response_type=token"));
  assert.equal(heard[0].url.searchParams.get("error"), "unsupported_response_type");
  assert.deepEqual(cookies(heard), []);
});

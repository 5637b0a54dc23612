// The tests of an editor whose client id is a metadata document on its maker's site, whenever Postern offers that.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startProxy } from "./proxy.js";
import { LIMIT, finishSignIn, startGateway, startSignIn, useTools } from "./walk.js";

/** `editor.document` is our own stand-in, with the id and the redirect that the editor was seen to use. */
export function testWithAndWithoutDocuments(editor) {
  const { document } = editor;

  test(`${editor.name} registers when documents are off, reads, and writes once approved`, LIMIT, async (t) => {
    const postern = await startGateway(t, "client_documents = false");
    const attempt = await startSignIn(t, editor, postern);
    assert.ok(!URL.canParse(attempt.clientId), attempt.clientId);
    await finishSignIn(postern, attempt);
    await useTools(t, editor, postern, attempt.home);
  });

  test(`${editor.name} signs in by its document through a proxy, reads, and writes once approved`, LIMIT, async (t) => {
    const proxy = await startProxy(t, document);
    const postern = await startGateway(t, proxy.settings);
    const attempt = await startSignIn(t, editor, postern);
    assert.equal(attempt.clientId, document.client_id);
    await finishSignIn(postern, attempt);
    const { hostname, pathname } = new URL(document.client_id);
    assert.deepEqual(new Set(proxy.requests), new Set([`CONNECT ${hostname}:443`, `GET ${pathname}`]));
    await useTools(t, editor, postern, attempt.home);
  });

  test(`${editor.name}'s sign-in page names both remedies for a document out of reach`, LIMIT, async (t) => {
    const postern = await startGateway(t);
    const attempt = await startSignIn(t, editor, postern);
    assert.equal(attempt.clientId, document.client_id);
    await postern.page.goto(attempt.link.href);
    const shown = await postern.page.getByRole("main").innerText();
    assert.match(shown, /client_documents/);
    assert.match(shown, /proxy/);
  });
}

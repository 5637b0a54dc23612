// Passkeys, with Chromium's virtual authenticator.
import assert from "node:assert/strict";
import { createHash, verify } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { EMAIL, addUser, askForApproval, call, connect, heading, press, signIn, startPostern } from "./harness.js";
import { inspect } from "./looks.js";

const POLICY = '[roles.careful]\nwrite = "allow"\ndestructive = "confirm"\nallow_for = "1h"\napprove_with = "passkey"';
const sha256 = (bytes) => createHash("sha256").update(bytes).digest();

/** `public_url` has the port in it, so that must be known before the start. */
async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function plugIn(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  const options = { protocol: "ctap2", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserVerified: true };
  const { authenticatorId } = await devtools.send("WebAuthn.addVirtualAuthenticator", { options });
  return (command, values) => devtools.send(`WebAuthn.${command}`, { authenticatorId, ...values });
}

test("passkeys", async (t) => {
  const port = await freePort();
  const home = `http://localhost:${port}`;
  const postern = await startPostern(t, { env: { POSTERN_LISTEN: `127.0.0.1:${port}`, POSTERN_PUBLIC_URL: home } });
  writeFileSync(join(postern.cwd, "policy.toml"), POLICY);
  postern.run("policy", "apply", "policy.toml");
  const sam = await addUser(t, postern, "sam@example.com", "careful");
  const [{ page }, { client }] = [sam, await connect(t, sam)];
  const authenticator = await plugIn(page);
  const askToDelete = async () => {
    const { structuredContent } = await call(client, "board_create_task", { title: "Rotate the keys" });
    return askForApproval(client, "board_delete_task", { id: structuredContent.id });
  };
  const run = ({ approval_id }) => call(client, "postern_run_approved", { approval_id });
  const approvals = () => postern.audit().filter((line) => line.event === "approval.approved");

  /** Sends a call's form with the cookie, as someone who has stolen it could. */
  async function post({ approval_url }, fields) {
    await page.goto(approval_url);
    const form = { csrf: await page.locator("[name=csrf]").first().inputValue(), decision: "approve", ...fields };
    const reply = await page.request.post(approval_url, { form });
    return `${reply.status()} ${await reply.text()}`;
  }

  /** Presses Approve, and keeps what the passkey has signed from reaching Postern. */
  async function intercept({ approval_url }) {
    await page.goto(approval_url);
    const isSigned = (request) => Boolean(request.postData()?.includes("assertion="));
    await page.route(approval_url, (route) => (isSigned(route.request()) ? route.fulfill({ body: "held" }) : route.continue()));
    const [request] = await Promise.all([page.waitForRequest(isSigned), press(page, "Approve with passkey")]);
    await page.getByText("held").waitFor();
    await page.unroute(approval_url);
    const { ticket, assertion } = request.postDataJSON();
    return { ticket, assertion };
  }

  await t.test("a person adds one on their account page, and signs in with it", async () => {
    await page.goto((await askToDelete()).approval_url);
    await inspect(page, "approval-passkey-missing");
    await page.getByRole("link", { name: "Add one" }).click();
    await page.getByLabel("Device or password manager").fill("Work laptop");
    await press(page, "Add passkey");
    await page.getByText("The passkey is added.").waitFor();
    await inspect(page, "account-passkeys");
    await press(page, "Sign out");
    await heading(page, "Sign in");
    await inspect(page, "sign-in-passkey");
    await press(page, "Use a passkey");
    await heading(page, "Your gateway");
  });

  await t.test("it approves a call, and the audit's proof can be checked without Postern", async () => {
    const asked = await askToDelete();
    await page.goto(asked.approval_url);
    await authenticator("setUserVerified", { isUserVerified: false });
    await press(page, "Approve with passkey");
    await page.getByRole("alert").filter({ hasText: "The passkey was not used" }).waitFor();
    await inspect(page, "approval-passkey");
    await authenticator("setUserVerified", { isUserVerified: true });
    await press(page, "Approve with passkey");
    await heading(page, "Approved");
    await run(asked);

    const proof = approvals().at(-1).detail.passkey;
    const [clientData, data, signature] = [proof.client_data, proof.authenticator_data, proof.signature].map((text) => Buffer.from(text, "base64url"));
    assert.ok(verify("sha256", Buffer.concat([data, sha256(clientData)]), { key: proof.public_key, format: "jwk" }, signature));
    assert.equal(JSON.parse(clientData).challenge, sha256(proof.statement).toString("base64url"));
    assert.deepEqual(JSON.parse(proof.statement).calls.map((each) => each.approval_id), [asked.approval_id]);
  });

  await t.test("the cookie alone, an assertion made for another call, and a replayed one all fail", async () => {
    const [one, other, before] = [await askToDelete(), await askToDelete(), approvals().length];
    assert.match(await post(one, {}), /^403 .*needs your passkey/s);
    const signed = await intercept(one);
    assert.match(await post(other, signed), /^403 .*signed for something else/s);
    assert.match(await post(one, { ...signed, allow_for: "1h" }), /^403 .*signed for something else/s);
    assert.equal(approvals().length, before);
    assert.match(await post(one, signed), /^200 .*Approved/s);
    assert.match(await post(one, signed), /^403 .*is an old one/s);
    assert.equal(approvals().length, before + 1);
  });

  await t.test("one touch approves several calls, or gives an allowance", async () => {
    await page.goto(`${home}/approvals`);
    await page.getByLabel("All", { exact: true }).check();
    await press(page, "Approve selected");
    await page.getByText("Approved 2 calls.").waitFor();
    await page.goto((await askToDelete()).approval_url);
    await press(page, "Allow for 15 minutes");
    await heading(page, "Allowed for a while");
    const { structuredContent } = await call(client, "board_create_task", { title: "Next" });
    await call(client, "board_delete_task", { id: structuredContent.id });
  });

  await t.test("removing one takes a passkey, and an admin resets them", async () => {
    await page.goto(`${home}/account`);
    await press(page, "Remove");
    await page.getByText("The passkey is removed.").waitFor();
    await page.getByLabel("Device or password manager").fill("Phone");
    await press(page, "Add passkey");
    await page.getByText("The passkey is added.").waitFor();

    await postern.page.goto(`${home}/admin/people`);
    await signIn(postern.page, EMAIL);
    await postern.page.getByRole("link", { name: sam.email }).click();
    await postern.page.getByText("Reset their passkeys").click();
    await press(postern.page, "Reset passkeys");
    await postern.page.getByText("Their passkeys are removed").waitFor();
    await page.reload();
    await press(page, "Use a passkey");
    await page.getByText("That passkey is not one of this account").waitFor();
  });
});

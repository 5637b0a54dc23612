import { join } from "node:path";
import { testWithAndWithoutDocuments } from "./documents.js";
import { PACKAGES } from "./home.js";
import { startModel } from "./models/anthropic.js";
import { testSearchedSet } from "./walk.js";

const editor = {
  name: "Claude Code",
  // The package's own `claude` is put in place by an install script, and those are not run.
  program: join(PACKAGES, `@anthropic-ai/claude-code-linux-${process.arch}/claude`),
  env: { DISABLE_TELEMETRY: "1", DISABLE_AUTOUPDATER: "1", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  document: {
    client_id: "https://claude.ai/oauth/claude-code-client-metadata",
    client_name: "Claude Code",
    redirect_uris: ["http://localhost/callback"],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  },
  takesLinks: true,
  declinesElicitation: true,
  startModel,

  async signIn(home, url) {
    await home.run(["mcp", "add", "--transport", "http", "postern", url]);
    return home.runInTerminal(["mcp", "login", "postern"]);
  },

  ask(home, origin, prompt) {
    const env = { ANTHROPIC_BASE_URL: origin, ANTHROPIC_API_KEY: "scripted" };
    return home.run(["-p", prompt, "--allowedTools", "mcp__postern"], { env });
  },
};

testWithAndWithoutDocuments(editor);
testSearchedSet(editor);

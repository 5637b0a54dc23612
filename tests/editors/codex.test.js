import { join } from "node:path";
import { testWithAndWithoutDocuments } from "./documents.js";
import { PACKAGES } from "./home.js";
import { startModel } from "./models/openai.js";
import { testSearchedSet } from "./walk.js";

const CONFIG = `
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
`;

const editor = {
  name: "Codex",
  program: join(PACKAGES, ".bin/codex"),
  document: {
    client_id: "https://chatgpt.com/oauth/codex/client.json",
    client_name: "Codex",
    redirect_uris: ["http://127.0.0.1/callback"],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  },
  startModel,

  // Adding a server that asks for OAuth starts the sign-in.
  signIn(home, url) {
    home.write(".codex/config.toml", CONFIG);
    return home.run(["mcp", "add", "postern", "--url", url]);
  },

  ask(home, origin, prompt) {
    const settings = [
      'model_provider="script"',
      `model_providers.script={ name = "Script", base_url = "${origin}" }`,
      // With nobody to ask, `exec` would itself refuse a destructive tool.
      'mcp_servers.postern.default_tools_approval_mode="approve"',
    ];
    return home.run(["exec", "--skip-git-repo-check", ...settings.flatMap((each) => ["-c", each]), prompt]);
  },
};

testWithAndWithoutDocuments(editor);
testSearchedSet(editor);

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { PACKAGES } from "./home.js";
import { startModel } from "./models/google.js";
import { LIMIT, finishSignIn, startGateway, startSignIn, useTools } from "./walk.js";

const SETTINGS_FILE = ".gemini/settings.json";
const SETTINGS = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  security: { auth: { selectedType: "gemini-api-key" } },
  // Left to choose a model, it would first ask another one.
  model: { name: "gemini-2.5-pro" },
};

const gemini = {
  program: join(PACKAGES, ".bin/gemini"),
  env: { GEMINI_API_KEY: "scripted", GEMINI_CLI_TRUST_WORKSPACE: "true" },
  startModel,

  // It has no command for signing in. With `oauth.enabled` any prompt does so, after a yes on its input.
  async signIn(home, url, t) {
    home.write(SETTINGS_FILE, JSON.stringify(SETTINGS));
    await home.run(["mcp", "add", "--scope", "user", "--transport", "http", "--trust", "postern", url]);
    const settings = JSON.parse(readFileSync(home.path(SETTINGS_FILE), "utf8"));
    settings.mcpServers.postern.oauth = { enabled: true };
    home.write(SETTINGS_FILE, JSON.stringify(settings));
    const ask = (origin) => home.run(["-p", "Hello"], { env: { GOOGLE_GEMINI_BASE_URL: origin }, input: "y\n" });
    return (await startModel(t, ask)).say("Hello");
  },

  ask: (home, origin, prompt) => home.run(["-p", prompt], { env: { GOOGLE_GEMINI_BASE_URL: origin } }),
};

test("Gemini CLI registers, reads, and writes once approved", LIMIT, async (t) => {
  const postern = await startGateway(t);
  const attempt = await startSignIn(t, gemini, postern);
  await finishSignIn(postern, attempt);
  await useTools(t, gemini, postern, attempt.home);
});

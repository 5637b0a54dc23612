// An upstream behind the TypeScript SDK's own OAuth server, which lets everyone in without a page.
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import * as auth from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { serve } from "../typescript/harness.js";

/** Its one tool, `get_token`, answers with the token that the call came with. */
export async function startProtected(t) {
  const [issuer, app] = [createMcpExpressApp(), createMcpExpressApp()];
  const url = new URL("/mcp", await serve(t, app));
  const provider = new DemoInMemoryAuthProvider((resource) => resource?.href === url.href);
  const options = { provider, issuerUrl: new URL(await serve(t, issuer)), scopesSupported: ["tools"] };
  issuer.use(auth.mcpAuthRouter(options));

  const oauthMetadata = auth.createOAuthMetadata(options);
  app.use(auth.mcpAuthMetadataRouter({ oauthMetadata, resourceServerUrl: url, scopesSupported: ["tools"] }));
  const resourceMetadataUrl = auth.getOAuthProtectedResourceMetadataUrl(url);
  app.use(requireBearerAuth({ verifier: provider, requiredScopes: ["tools"], resourceMetadataUrl }));
  app.all("/mcp", async (request, response) => {
    const server = new McpServer({ name: "protected", version: "0" });
    server.registerTool("get_token", { annotations: { readOnlyHint: true } }, ({ authInfo }) => ({
      content: [{ type: "text", text: authInfo.token }],
    }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on("close", () => server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response, request.body);
  });
  return { url: url.href, newestToken: () => [...provider.tokens.keys()].at(-1) };
}

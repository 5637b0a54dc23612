//! A running Postern, and an admin who is signed in to it.

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Response};
use serde_json::{Value, json};
use url::Url;

use super::postern::{Postern, Serving};

pub const ADMIN: &str = "admin@example.com";
const PASSWORD: &str = "a long enough password";
/// Never opened: the code is read from the redirect.
const CALLBACK: &str = "http://127.0.0.1/callback";
/// A verifier and its challenge, from RFC 7636.
const PKCE: [&str; 2] = ["dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"];

pub struct Server {
    pub serving: Option<Serving>,
    pub postern: Postern,
    url: String,
    client: Client,
    cookie: String,
    token: String,
}

impl Server {
    pub async fn start(postern: Postern) -> Result<Server> {
        let client =
            Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none()).build()?;
        let [url, cookie, token] = Default::default();
        let mut server = Server { serving: None, postern, url, client, cookie, token };
        server.serve()?;
        server.postern.run(&["user", "add", ADMIN, "--role", "admin", "--password-stdin"], PASSWORD)?;
        server.token = server.postern.run(&["token", "create", ADMIN, "--admin"], "")?;

        let address = format!("{}/sign-in", server.url);
        let page = server.client.get(&address).send().await?;
        let (stranger, mut form) = (cookie_of(&page)?, hidden_fields(&page.text().await?));
        form.extend([("email".into(), ADMIN.into()), ("password".into(), PASSWORD.into())]);
        server.cookie = cookie_of(&server.client.post(&address).header("cookie", stranger).form(&form).send().await?)?;
        Ok(server)
    }

    pub fn serve(&mut self) -> Result<()> {
        self.url = format!("http://{}", self.serving.insert(self.postern.serve()?).address);
        Ok(())
    }

    pub fn stop(&mut self) {
        self.serving = None;
    }

    pub async fn get(&self, address: &str) -> Result<String> {
        let request = self.client.get(format!("{}{address}", self.url));
        let is_api = address.starts_with("/api/");
        let request = if is_api { request.bearer_auth(&self.token) } else { request.header("cookie", &self.cookie) };
        let response = request.send().await?;
        ensure!(response.status() == 200, "{address}: {}", response.status());
        Ok(response.text().await?)
    }

    /// An access token, got as an editor gets it.
    pub async fn editor_token(&self) -> Result<String> {
        let post = |path: &str| self.client.post(format!("{}{path}", self.url));
        let client: Value =
            post("/register").json(&json!({ "redirect_uris": [CALLBACK] })).send().await?.json().await?;
        let client =
            [("client_id", client["client_id"].as_str().context("not registered")?), ("redirect_uri", CALLBACK)];
        let request = [("response_type", "code"), ("code_challenge", PKCE[1]), ("code_challenge_method", "S256")];
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(client).extend_pairs(request).finish();
        let mut form = hidden_fields(&self.get(&format!("/authorize?{query}")).await?);
        form.extend([("decision".into(), "approve".into()), ("scope".into(), "destructive".into())]);
        let back = post("/authorize").header("cookie", &self.cookie).form(&form).send().await?;
        let back = Url::parse(back.headers().get("location").context("no consent")?.to_str()?)?;
        let (_, code) = back.query_pairs().find(|(key, _)| key == "code").context("no code")?;
        let exchange = [("grant_type", "authorization_code"), ("code", &code), ("code_verifier", PKCE[0])];
        let tokens: Value = post("/token").form(&[&client[..], &exchange].concat()).send().await?.json().await?;
        Ok(tokens["access_token"].as_str().context("no token")?.into())
    }

    /// The `structuredContent` of a call that must succeed.
    pub async fn call(&self, token: &str, tool: &str, arguments: &Value) -> Result<Value> {
        let params = json!({ "name": tool, "arguments": arguments });
        let request = self.client.post(format!("{}/mcp", self.url)).bearer_auth(token);
        let request = request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }));
        let request = request.header("mcp-protocol-version", "2025-11-25");
        let body = request.header("accept", "application/json, text/event-stream").send().await?.text().await?;
        // A slow reply comes as an event.
        let message = body.lines().rev().find_map(|line| line.strip_prefix("data: ")).unwrap_or(&body);
        let mut reply: Value = serde_json::from_str(message)?;
        ensure!(reply["result"].is_object() && reply["result"]["isError"] != true, "{tool}: {reply}");
        Ok(reply["result"]["structuredContent"].take())
    }
}

fn hidden_fields(page: &str) -> Vec<(String, String)> {
    let field = |input: &str| {
        let (name, rest) = input.split_once(r#"" value=""#)?;
        Some((name.into(), rest.split('"').next()?.replace("&#38;", "&")))
    };
    page.split(r#"<input type="hidden" name=""#).skip(1).filter_map(field).collect()
}

fn cookie_of(response: &Response) -> Result<String> {
    let header = response.headers().get_all("set-cookie").iter().next_back().context("no cookie")?;
    Ok(header.to_str()?.split(';').next().unwrap_or_default().into())
}

//! The real binary, and an admin who is signed in to it.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Response};
use serde_json::{Value, json};

const ADMIN: &str = "admin@example.com";
const PASSWORD: &str = "a long enough password";

pub struct Server<'a> {
    folder: &'a Path,
    database_url: Option<&'a str>,
    process: Option<Child>,
    url: String,
    client: Client,
    cookie: String,
    token: String,
}

impl<'a> Server<'a> {
    pub async fn start(folder: &'a Path, database_url: Option<&'a str>) -> Result<Server<'a>> {
        let client =
            Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none()).build()?;
        let [url, cookie, token] = Default::default();
        let mut server = Server { folder, database_url, process: None, url, client, cookie, token };
        server.serve()?;
        server.run(&["user", "add", ADMIN, "--role", "admin", "--password-stdin"], PASSWORD)?;
        server.token = server.run(&["token", "create", ADMIN, "--admin"], "")?;

        let address = format!("{}/sign-in", server.url);
        let page = server.client.get(&address).send().await?;
        let (stranger, page) = (cookie_of(&page)?, page.text().await?);
        let csrf = page.split(r#"name="csrf" value=""#).nth(1).and_then(|rest| rest.split('"').next());
        let form = [("csrf", csrf.context("no sign-in form")?), ("email", ADMIN), ("password", PASSWORD)];
        server.cookie = cookie_of(&server.client.post(&address).header("cookie", stranger).form(&form).send().await?)?;
        Ok(server)
    }

    pub fn serve(&mut self) -> Result<()> {
        let process = self.command(&["serve"]).stderr(Stdio::null()).spawn()?;
        let output = self.process.insert(process).stdout.take().context("no output")?;
        let first = BufReader::new(output).lines().next().context("it did not start")??;
        self.url = format!("http://{}", first.rsplit(' ').next().unwrap_or_default());
        Ok(())
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    pub async fn get(&self, address: &str) -> Result<String> {
        let request = self.client.get(format!("{}{address}", self.url));
        let is_api = address.starts_with("/api/");
        let request = if is_api { request.bearer_auth(&self.token) } else { request.header("cookie", &self.cookie) };
        let response = request.send().await?;
        ensure!(response.status() == 200, "{address}: {}", response.status());
        Ok(response.text().await?)
    }

    pub fn editor_token(&self) -> Result<String> {
        self.run(&["token", "create", ADMIN], "")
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

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_postern"));
        command.args(args).current_dir(self.folder).env_clear().stdout(Stdio::piped());
        command.env("POSTERN_LISTEN", "127.0.0.1:0").envs(self.database_url.map(|url| ("POSTERN_DATABASE_URL", url)));
        command
    }

    fn run(&self, args: &[&str], input: &str) -> Result<String> {
        let mut process = self.command(args).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        process.stdin.take().context("no input")?.write_all(input.as_bytes())?;
        let output = process.wait_with_output()?;
        ensure!(output.status.success(), "postern {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.trim().into())
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

fn cookie_of(response: &Response) -> Result<String> {
    let header = response.headers().get_all("set-cookie").iter().next_back().context("no cookie")?;
    Ok(header.to_str()?.split(';').next().unwrap_or_default().into())
}

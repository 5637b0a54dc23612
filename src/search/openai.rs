//! A client for one model of an OpenAI-compatible API.

use std::time::Duration;

use bytesize::ByteSize;
use http::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::config::ApiUrl;
use crate::net::{self, Egress};
use crate::util::text::{one_line, shortened};

const LARGEST_REPLY: ByteSize = ByteSize::mib(32);

pub struct Api {
    url: ApiUrl,
    pub model: String,
    key: Option<SecretString>,
    timeout: Duration,
    egress: Egress,
    client: OnceCell<reqwest::Client>,
}

/// Each completes "the model".
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// It does not take this input.
    #[error("{0}")]
    Rejected(String),
    /// It may work in a while.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
}

#[derive(Deserialize)]
struct Embedded {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Api {
    pub fn new(url: &ApiUrl, model: &str, key: Option<&SecretString>, timeout: Duration, egress: &Egress) -> Api {
        Api {
            url: url.clone(),
            model: model.into(),
            key: key.cloned(),
            timeout,
            egress: egress.clone(),
            client: OnceCell::new(),
        }
    }

    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Fault> {
        let mut reply = self.post("embeddings", json!({ "model": self.model, "input": texts })).await?;
        let all = reply.get_mut("data").and_then(|data| serde_json::from_value::<Vec<Embedded>>(data.take()).ok());
        if all.as_ref().is_some_and(|all| (1..texts.len()).contains(&all.len())) {
            return Err(Fault::Rejected("embedded only some of the texts".into()));
        }
        let all = all.filter(|all| all.len() == texts.len() && all.iter().all(|one| !one.embedding.is_empty()));
        let mut all = all.ok_or_else(|| Fault::Failed("did not answer with one embedding for each text".into()))?;
        all.sort_by_key(|one| one.index);
        Ok(all.into_iter().map(|one| one.embedding).collect())
    }

    pub async fn chat(&self, instructions: &str, text: &str) -> Result<String, Fault> {
        let messages = json!([{ "role": "system", "content": instructions }, { "role": "user", "content": text }]);
        let reply = self.post("chat/completions", json!({ "model": self.model, "messages": messages })).await?;
        let said = reply["choices"][0]["message"]["content"].as_str();
        said.map(String::from).ok_or_else(|| Fault::Failed("did not answer with a message".into()))
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value, Fault> {
        let url = self.url.with_path(path);
        let unreachable = |error| Fault::Unavailable(format!("cannot be reached: {}", net::cause(error)));
        let builder = self.egress.client_for(&url);
        let client = self.client.get_or_try_init(|| async { builder.timeout(self.timeout).build() }).await;
        let request =
            client.map_err(unreachable)?.post(url).header("content-type", "application/json").body(body.to_string());
        let request = self.key.iter().fold(request, |request, key| request.bearer_auth(key.expose_secret()));
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let reply = net::read_reply(response, LARGEST_REPLY)
            .await
            .map_err(|error| Fault::Failed(format!("answered, but {error}")))?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        match status.as_u16() {
            200..300 => Ok(reply),
            // Some servers quote a part of the key.
            401 => Err(Fault::Unavailable("answered HTTP 401; check its `api_key`".into())),
            // llama.cpp answers an input that is too long with 500.
            400 | 413 | 422 | 500 => Err(Fault::Rejected(self.complaint(status, &reply))),
            408 | 429 | 502..=504 => Err(Fault::Unavailable(self.complaint(status, &reply))),
            _ => Err(Fault::Failed(self.complaint(status, &reply))),
        }
    }

    fn complaint(&self, status: StatusCode, reply: &Value) -> String {
        let said = reply["error"]["message"].as_str().or(reply["error"].as_str()).unwrap_or_default();
        let keys = self.key.iter().map(ExposeSecret::expose_secret).filter(|key| !key.is_empty());
        let said = shortened(&one_line(&keys.fold(said.to_owned(), |said, key| said.replace(key, "[redacted]"))), 200);
        format!("answered HTTP {}{}{said}", status.as_u16(), if said.is_empty() { "" } else { ": " })
    }
}

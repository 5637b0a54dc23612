//! `[notes]`: the models that the knowledge base may use.

use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use super::Period;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notes {
    pub embedding: Option<Embedding>,
    pub llm: Option<Llm>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Embedding {
    /// Without `url`, a folder or a name on Hugging Face.
    pub model: String,
    pub url: Option<ApiUrl>,
    pub api_key: Option<SecretString>,
    #[serde(default = "a_minute")]
    pub timeout: Period,
    #[serde(default)]
    pub query_prefix: String,
    #[serde(default)]
    pub document_prefix: String,
    /// The cosine from which two texts count as being about the same thing.
    #[serde(default = "usual_threshold")]
    pub threshold: f32,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Llm {
    pub url: ApiUrl,
    pub model: String,
    pub api_key: Option<SecretString>,
    #[serde(default = "a_minute")]
    pub timeout: Period,
}

/// What the paths of an OpenAI-compatible API start with.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ApiUrl(Url);

fn a_minute() -> Period {
    Period::minutes(1)
}

fn usual_threshold() -> f32 {
    0.55
}

impl Notes {
    /// Gives the table and the key that cannot be used, and why.
    pub fn check(&self) -> Result<(), ([&'static str; 2], &'static str)> {
        match (&self.embedding, &self.llm) {
            (Some(Embedding { model, .. }), _) if model.trim().is_empty() => {
                Err((["embedding", "model"], "must not be empty"))
            }
            (Some(Embedding { threshold, .. }), _) if !(0.0..=1.0).contains(threshold) => {
                Err((["embedding", "threshold"], "must be from 0 to 1"))
            }
            (Some(Embedding { url: None, api_key: Some(_), .. }), _) => {
                Err((["embedding", "api_key"], "needs a `url`"))
            }
            (_, Some(Llm { model, .. })) if model.trim().is_empty() => Err((["llm", "model"], "must not be empty")),
            _ => Ok(()),
        }
    }
}

impl ApiUrl {
    pub fn with_path(&self, rest: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{rest}", self.0.path().trim_end_matches('/')));
        url
    }
}

impl TryFrom<String> for ApiUrl {
    type Error = &'static str;

    /// People give the server, its `/v1`, or a whole endpoint.
    fn try_from(text: String) -> Result<ApiUrl, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("must be a URL such as http://127.0.0.1:11434/v1")?;
        let path = url.path().trim_end_matches('/').to_owned();
        let base = ["/embeddings", "/chat/completions"].iter().find_map(|endpoint| path.strip_suffix(endpoint));
        url.set_path(base.unwrap_or(if path.is_empty() { "/v1" } else { &path }));
        Ok(ApiUrl(url))
    }
}

//! Finds a model's folder, and downloads it from Hugging Face if need be.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use http::StatusCode;
use tokio::fs;
use tokio::io::AsyncWriteExt;

use super::layers::{self, MODULES, POOLING};
use super::local::{self, CONFIG, SENTENCES, TOKENIZER, WEIGHTS};
use crate::{crypto, net};

/// Where the model is, or will be.
pub fn location(name: &str, downloads: &Path) -> PathBuf {
    if Path::new(name).is_dir() { name.into() } else { downloads.join(name.replace('/', "--")) }
}

pub async fn folder(name: &str, downloads: &Path, egress: &net::Egress) -> Result<PathBuf> {
    if Path::new(name).is_dir() {
        return Ok(name.into());
    }
    let is_plain = |part: &str| {
        part.starts_with(char::is_alphanumeric) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    ensure!(
        name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model)),
        "it is neither a folder nor a name on Hugging Face, such as owner/model. For a server's model, also set `url`"
    );
    let folder = location(name, downloads);
    // The weights come last, so a folder that has them has all.
    if folder.join(WEIGHTS).exists() {
        return Ok(folder);
    }
    tracing::info!(model = name, "downloading the embedding model");
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let client = egress.client_for(&hub.parse()?).redirect(reqwest::redirect::Policy::limited(5));
    let client = client.read_timeout(Duration::from_secs(300)).build()?;
    for file in [CONFIG, MODULES, POOLING, SENTENCES, TOKENIZER, WEIGHTS] {
        let request = client.get(format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/')));
        let request = std::env::var("HF_TOKEN").iter().fold(request, |request, token| request.bearer_auth(token));
        let response =
            request.send().await.map_err(|error| anyhow!("Hugging Face cannot be reached: {}", net::cause(error)))?;
        match response.status() {
            StatusCode::OK => keep(response, &folder.join(file)).await?,
            StatusCode::NOT_FOUND if [MODULES, POOLING, SENTENCES].contains(&file) => {}
            status => bail!("Hugging Face answered HTTP {} for its {file}", status.as_u16()),
        }
        // A model that cannot run here is refused before its weights are fetched.
        match file {
            CONFIG => drop(local::config(&folder)?),
            POOLING => _ = layers::pooling(&folder)?,
            _ => {}
        }
    }
    Ok(folder)
}

/// The file appears whole, or not at all.
async fn keep(mut response: reqwest::Response, path: &Path) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    let partial = path.with_extension(format!("{}.partial", crypto::new_id()));
    let written = async {
        let mut file = fs::File::create(&partial).await?;
        while let Some(bytes) =
            response.chunk().await.map_err(|error| anyhow!("its download broke off: {}", net::cause(error)))?
        {
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        file.sync_all().await?;
        Ok(fs::rename(&partial, path).await?)
    };
    let written = written.await;
    let _ = fs::remove_file(&partial).await;
    written
}

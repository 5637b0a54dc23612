//! A BERT sentence encoder, on threads of its own.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};
use tokio::sync::{Mutex, oneshot};

use super::hub;
use super::layers::{self, Pooling};
use crate::net::Egress;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
/// This is sentence-transformers' own, and may be missing.
pub const SENTENCES: &str = "sentence_bert_config.json";

pub struct Model {
    encoder: Arc<Encoder>,
    /// Callers take turns in the order in which they came.
    threads: Mutex<ThreadPool>,
}

struct Encoder {
    tokenizer: Tokenizer,
    bert: BertModel,
    pooling: Pooling,
}

impl Model {
    pub async fn load(name: &str, downloads: &Path, egress: &Egress) -> Result<Model> {
        let folder = hub::folder(name, downloads, egress).await?;
        // Half of the cores stay with the gateway.
        let count = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
        let threads = ThreadPoolBuilder::new().num_threads(count).thread_name(|_| "embedding".into());
        // Without a handler, a panic in the model would end the process.
        let threads = threads.panic_handler(drop).build()?;
        let encoder = Arc::new(run(&threads, move || Encoder::load(&folder)).await?);
        Ok(Model { encoder, threads: Mutex::new(threads) })
    }

    pub fn variant(name: &str, downloads: &Path) -> &'static str {
        if layers::names_first_token(&hub::location(name, downloads)) { " (cls)" } else { "" }
    }

    pub async fn embed(&self, text: String) -> Result<Vec<f32>> {
        let encoder = self.encoder.clone();
        run(&*self.threads.lock().await, move || encoder.embed(&text)).await
    }
}

async fn run<T: Send + 'static>(threads: &ThreadPool, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    threads.spawn(move || drop(sender.send(work())));
    outcome.await.context("it crashed")?
}

impl Encoder {
    fn load(folder: &Path) -> Result<Encoder> {
        let (config, pooling) = (config(folder)?, layers::pooling(folder)?);
        let trained = json(folder, SENTENCES).ok().and_then(|sentences| sentences["max_seq_length"].as_u64());
        let max_length = trained.map_or(usize::MAX, |length| length as usize).min(config.max_position_embeddings);
        let mut tokenizer =
            Tokenizer::from_bytes(read(folder, TOKENIZER)?).map_err(|error| anyhow!("{TOKENIZER}: {error}"))?;
        let truncation = TruncationParams { max_length, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| anyhow!(error))?;
        let weights = VarBuilder::from_buffered_safetensors(read(folder, WEIGHTS)?, DType::F32, &Device::Cpu)?;
        Ok(Encoder { tokenizer, bert: BertModel::load(weights, &config)?, pooling })
    }

    fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokenizer.encode_fast(text, true).map_err(|error| anyhow!(error))?;
        let ids = Tensor::new(tokens.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
        let states = self.bert.forward(&ids, &ids.zeros_like()?, None)?.squeeze(0)?;
        Ok(if self.pooling == Pooling::FirstToken { states.get(0)? } else { states.mean(0)? }.to_vec1()?)
    }
}

/// Refuses any other kind of model, before its weights are fetched.
pub fn config(folder: &Path) -> Result<Config> {
    let config = json(folder, CONFIG)?;
    let (kind, head) =
        (config["model_type"].as_str().unwrap_or("unknown"), config["architectures"][0].as_str().unwrap_or_default());
    let generates = ["CausalLM", "LMHeadModel", "ConditionalGeneration"].iter().any(|ending| head.ends_with(ending));
    ensure!(!generates, "it is a chat model ({kind}), and not an embedding model");
    ensure!(!head.ends_with("ForSequenceClassification"), "it is a reranker or classifier, and not an embedding model");
    ensure!(
        kind == "bert",
        "it is of the type {kind}, and only BERT models run in the process. Serve it, and set `url`"
    );
    serde_json::from_value(config).context(CONFIG)
}

fn json(folder: &Path, file: &'static str) -> Result<Value> {
    serde_json::from_slice(&read(folder, file)?).context(file)
}

fn read(folder: &Path, file: &'static str) -> Result<Vec<u8>> {
    std::fs::read(folder.join(file)).context(file)
}

//! Tries the models that the settings name.

use super::Notes;
use crate::search::openai::Fault;
use crate::search::{Embedder, Vector};

const SAMPLES: [&str; 3] = [
    "The database ran out of connections.",
    "There were too many open database connections.",
    "She planted tulips by the fence.",
];

impl Notes {
    /// A sentence on what works, or on what is wrong. `None` if there is no such model.
    pub async fn check_embedding(&self) -> Option<Result<String, String>> {
        let embedder = &self.semantic.as_ref()?.embedder;
        let embedded = embedder.embed(&SAMPLES.map(String::from)).await;
        let chats = match embedder {
            Embedder::Remote(api) => api.chat("Answer with one word.", "Say yes.").await.is_ok(),
            Embedder::Local { .. } => false,
        };
        let embeddings = match embedded {
            Ok(embeddings) => embeddings,
            Err(fault @ (Fault::Rejected(_) | Fault::Failed(_))) if chats => {
                return Some(Err(format!("this is a chat model, and not an embedding model: it chats, but {fault}")));
            }
            Err(fault) => return Some(Err(format!("the model {fault}"))),
        };
        let cosine = |other: usize| Vector::of(&embeddings[0]).cosine(&Vector::of(&embeddings[other]));
        let found = format!(
            "{} dimensions; cosine {:.2} for like sentences and {:.2} for unlike ones",
            embeddings[0].len(),
            cosine(1),
            cosine(2)
        );
        let threshold = self.semantic.as_ref()?.threshold;
        let doubt = match () {
            () if chats => ". It also chats, so it is probably a chat model, whose embeddings search badly",
            () if cosine(1) <= cosine(2) => ". It cannot tell them apart, so it will search badly",
            () if !(cosine(2)..=cosine(1)).contains(&threshold) => ". Set `threshold` between those two",
            () => "",
        };
        Some(Ok(format!("{found}{doubt}")))
    }

    pub async fn check_llm(&self) -> Option<Result<String, String>> {
        let llm = self.llm.as_ref()?;
        Some(match llm.describe(&SAMPLES[..2].join(" ")).await {
            Ok(_) => Ok("it writes summaries".into()),
            Err(fault @ Fault::Unavailable(_)) => Err(format!("the model {fault}")),
            Err(fault) if fault.to_string().contains("HTTP") && llm.api.embed(&[SAMPLES[0].into()]).await.is_ok() => {
                Err(format!("this is an embedding model, and not a chat model: it embeds, but {fault}"))
            }
            Err(fault) => Err(format!("the model {fault}")),
        })
    }
}

//! The layers that sentence-transformers puts after a model. Leaving one out would give wrong vectors, silently.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

/// Both may be missing.
pub const MODULES: &str = "modules.json";
pub const POOLING: &str = "1_Pooling/config.json";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pooling {
    FirstToken,
    Mean,
}

/// Refuses a model whose layers Postern does not run.
pub fn pooling(folder: &Path) -> Result<Pooling> {
    let mut file = POOLING.to_owned();
    for module in optional(folder, MODULES)?.as_array().into_iter().flatten() {
        match module["type"].as_str().unwrap_or_default().rsplit('.').next().unwrap_or_default() {
            // A cosine is the same at any length.
            "Transformer" | "Normalize" | "Dropout" => {}
            "Pooling" => file = format!("{}/config.json", module["path"].as_str().unwrap_or("1_Pooling")),
            other => {
                bail!("it has a {other:.60} layer, which is not supported in the process. Serve it, and set `url`")
            }
        }
    }
    match modes(&optional(folder, &file)?)[..] {
        [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::FirstToken),
        ref other => {
            bail!("its pooling by {:.80} is not supported in the process. Serve it, and set `url`", other.join(" and "))
        }
    }
}

/// Whether only `pooling_mode` asks for its first token. Vectors stored under its plain name may be means.
pub fn names_first_token(folder: &Path) -> bool {
    let has_flag = optional(folder, POOLING).is_ok_and(|pooling| pooling["pooling_mode_cls_token"] == true);
    !has_flag && pooling(folder).is_ok_and(|pooling| pooling == Pooling::FirstToken)
}

/// Newer models name their modes, and older ones have a flag for each.
fn modes(pooling: &Value) -> Vec<&str> {
    match &pooling["pooling_mode"] {
        Value::String(mode) => vec![mode],
        Value::Array(modes) => modes.iter().filter_map(Value::as_str).collect(),
        _ => {
            let flags = pooling.as_object().into_iter().flatten().filter(|(_, is_on)| **is_on == true);
            flags.filter_map(|(flag, _)| flag.strip_prefix("pooling_mode_")).collect()
        }
    }
}

fn optional(folder: &Path, file: &str) -> Result<Value> {
    match std::fs::read(folder.join(file)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Null),
        read => serde_json::from_slice(&read.with_context(|| file.to_owned())?).with_context(|| file.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(modules: &[&str], config: &str) -> Result<Pooling, String> {
        let folder = tempfile::tempdir().unwrap();
        let module =
            |name| serde_json::json!({ "path": "1_Pooling", "type": format!("sentence_transformers.models.{name}") });
        std::fs::write(folder.path().join(MODULES), Value::from_iter(modules.iter().map(module)).to_string()).unwrap();
        std::fs::create_dir(folder.path().join("1_Pooling")).unwrap();
        std::fs::write(folder.path().join(POOLING), config).unwrap();
        pooling(folder.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn pooling_is_read_in_either_spelling_and_other_layers_are_refused() {
        let usual = ["Transformer", "Pooling", "Normalize"];
        assert_eq!(read(&usual, r#"{"pooling_mode": "cls"}"#), Ok(Pooling::FirstToken));
        assert_eq!(
            read(&usual, r#"{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}"#),
            Ok(Pooling::FirstToken)
        );
        assert_eq!(read(&usual, r#"{"pooling_mode": ["mean"], "include_prompt": true}"#), Ok(Pooling::Mean));
        assert!(read(&usual, r#"{"pooling_mode_max_tokens": true}"#).unwrap_err().contains("max_tokens"));
        assert!(read(&usual, r#"{"pooling_mode": ["cls", "mean"]}"#).unwrap_err().contains("cls and mean"));
        assert!(read(&["Transformer", "Pooling", "Dense"], "{}").unwrap_err().contains("Dense layer"));
    }
}

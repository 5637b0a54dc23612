//! The task that a memory comes from or is wanted for, and its project.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::builtin::notes::Visibility;
use crate::builtin::notes::memory::{Memory, or_empty};
use crate::builtin::{Result, refused};
use crate::util::text::folded;

/// In bytes of JSON.
const LARGEST: usize = 64 << 10;
const LONGEST_KEY: usize = 500;
const MAX_SIGNATURES: usize = 20;
const MAX_FILES: usize = 200;
/// Folders that name a part of a project, and not the project.
const OF_ANY_PROJECT: &str =
    "api app apps backend client crates docs frontend lib packages scripts server src test tests web";

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    /// `auto` when you write it unasked after a task, and `manual` when a person asks for it.
    pub mode: Mode,
    /// Names this run, and is needed for `auto`. A key that you have used before writes nothing.
    pub source_run_key: Option<String>,
    /// `project` by default. `global` is for every project, and needs `manual`.
    pub scope: Option<Scope>,
    /// `team` by default. Nobody else sees a `private` one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visibility: Option<Visibility>,
    pub task: Task,
    pub memory: Memory,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Mode {
    Auto,
    Manual,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Scope {
    Project,
    Global,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Task {
    pub goal: String,
    pub task_kind: TaskKind,
    /// The same for the whole team, such as the repository's name.
    pub project_key: Option<String>,
    pub project_dir: Option<String>,
    pub cwd: Option<String>,
    pub branch: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub files_touched: Vec<String>,
    /// Error messages or codes, as they were printed.
    #[serde(default, deserialize_with = "or_empty")]
    pub error_signatures: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub related_files: Vec<String>,
    pub source_agent: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum TaskKind {
    Debug,
    Implement,
    Refactor,
    Migration,
    Config,
    Investigate,
    Optimization,
}

/// Only a folder's own name is kept, since each person's path to it differs.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Project {
    key: Option<String>,
    folder: Option<String>,
}

impl Submission {
    pub fn run_key(&self) -> Option<&str> {
        self.source_run_key.as_deref().map(str::trim).filter(|key| !key.is_empty())
    }

    /// `None` for a global one.
    pub fn project(&self) -> Option<Project> {
        (self.scope != Some(Scope::Global)).then(|| self.task.project())
    }

    /// What is wrong with the call, whatever the memory's worth.
    pub fn check(&self) -> Result<()> {
        self.task.check()?;
        crate::builtin::notes::model::tags(&self.memory.tags)?;
        check_lists(&self.memory.error_signatures, self.memory.files_touched.len())?;
        match self.mode {
            Mode::Auto if self.run_key().is_none() => Err(refused("The mode `auto` needs a `source_run_key`.")),
            Mode::Auto if self.scope == Some(Scope::Global) => {
                Err(refused("The scope `global` needs the mode `manual`."))
            }
            _ if self.run_key().is_some_and(|key| key.len() > LONGEST_KEY) => {
                Err(refused(format!("`source_run_key` can have {LONGEST_KEY} bytes.")))
            }
            _ if json!(self.memory).to_string().len() > LARGEST => {
                Err(refused("A memory can have 64 KiB. Save more with `add_item`."))
            }
            _ => Ok(()),
        }
    }
}

impl Task {
    pub fn check(&self) -> Result<()> {
        if json!(self).to_string().len() > LARGEST {
            return Err(refused("A task can have 64 KiB."));
        }
        check_lists(&self.error_signatures, self.files_touched.len() + self.related_files.len())
    }

    pub fn project(&self) -> Project {
        let key = self.project_key.as_deref().map(folded).filter(|key| !key.is_empty());
        let own = |path: &String| {
            folders(path).into_iter().rfind(|name| !OF_ANY_PROJECT.split(' ').any(|usual| usual == name))
        };
        Project { key, folder: [&self.project_dir, &self.cwd].into_iter().flatten().find_map(own) }
    }
}

impl Project {
    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    pub fn name(&self) -> Option<&str> {
        self.key.as_deref().or(self.folder.as_deref())
    }

    /// Keys decide where both have one. A side that names no project could be of any.
    pub fn test_for(task: &Task) -> impl Fn(&Project) -> bool + use<> {
        let asked = task.project();
        // Without a project's folder, the working folder may be anywhere below it.
        let above = task.cwd.iter().filter(|_| task.project_dir.is_none()).flat_map(|cwd| folders(cwd));
        let names = Vec::from_iter(asked.names().map(String::from).chain(above));
        move |project| match (&asked.key, &project.key) {
            (Some(asked), Some(own)) => asked == own,
            _ => {
                names.is_empty()
                    || project.name().is_none()
                    || project.names().any(|own| names.iter().any(|name| name == own))
            }
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        // A key is often owner/repository.
        self.key.iter().filter_map(|key| key.rsplit('/').next()).chain(self.folder.as_deref())
    }
}

fn check_lists(signatures: &[String], files: usize) -> Result<()> {
    match signatures.len() > MAX_SIGNATURES || files > MAX_FILES {
        true => Err(refused(format!("Give at most {MAX_SIGNATURES} error signatures and {MAX_FILES} files."))),
        false => Ok(()),
    }
}

pub fn folders(path: &str) -> Vec<String> {
    path.split(['/', '\\']).map(folded).filter(|name| !matches!(&**name, "" | "." | "..")).collect()
}

//! `postern notes import`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use indicatif::ProgressBar;

use super::{Labels, progress_bar};
use crate::app::App;
use crate::builtin::notes::import::{self, Reading};
use crate::builtin::notes::{Author, Item, Notes, Status};
use crate::util::{output, text};

/// As Codex keeps its older logs.
const PACKED_LOG: &str = "jsonl.zst";
const EXTENSIONS: [&str; 5] = ["md", "markdown", "txt", "jsonl", PACKED_LOG];
/// In MiB. A text of 2 MiB can take more in UTF-16.
const LARGEST_TEXT: u64 = 8;
const LARGEST_LOG: u64 = 512;
/// One transaction takes this many texts or bytes. Links go in fewer, since each is fetched.
const ITEMS_AT_ONCE: usize = 50;
const BYTES_AT_ONCE: usize = 256 << 10;
const LINKS_AT_ONCE: usize = 8;

#[derive(Args)]
pub struct Import {
    /// Of a folder, it takes every .md, .markdown, .txt, .jsonl and .jsonl.zst file that is not hidden
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Save the pages that the files link to, and not the files
    #[arg(long)]
    links: bool,
    /// Such as big5 or gbk, for files without a byte-order mark [default: utf-8]
    #[arg(long)]
    encoding: Option<String>,
    #[command(flatten)]
    labels: Labels,
}

struct Run<'a> {
    notes: &'a Notes,
    author: Author,
    bar: ProgressBar,
    /// Each with the file that it is from.
    waiting: Vec<(&'a Path, Item)>,
    added: usize,
    updated: usize,
    known: usize,
    unread: usize,
    failed: usize,
}

impl Import {
    pub async fn run(self, app: &App, notes: &Notes) -> Result<()> {
        let (mut files, encoding) = (Vec::new(), text::encoding(self.encoding.as_deref()).map_err(|why| anyhow!(why))?);
        let mut skipped = BTreeMap::new();
        for path in &self.paths {
            self.find(path, &mut files, &mut skipped).with_context(|| format!("cannot read {}", path.display()))?;
        }
        if !skipped.is_empty() {
            let kinds = Vec::from_iter(skipped.iter().map(|(kind, count)| format!("{count} .{kind}")));
            output::note(&format!("Files of other kinds were skipped: {}.", kinds.join(", ")));
        }
        ensure!(!files.is_empty(), "there is no file to import: a folder's must end in .{}", EXTENSIONS.join(", ."));
        let (author, bar) =
            (self.labels.author(app).await?, progress_bar(files.len(), if self.links { "links" } else { "files" })?);
        let mut run =
            Run { notes, author, bar, waiting: Vec::new(), added: 0, updated: 0, known: 0, unread: 0, failed: 0 };
        for file in &files {
            match self.read(file, encoding) {
                Ok(Reading { found, remarks }) => {
                    remarks.iter().for_each(|remark| run.remark(file, remark));
                    if self.links {
                        run.bar.inc_length(found.len() as u64);
                    }
                    for mut item in found.into_iter().map(Item::from) {
                        item.tags.extend(self.labels.tags.iter().cloned());
                        item.visibility = self.labels.visibility;
                        item.file = fs::canonicalize(file).ok().filter(|_| !self.links && !is_log(file));
                        run.add(file, item).await?;
                    }
                }
                Err(why) => run.fail(file, &output::one_line(&why)),
            }
            if self.links { run.bar.dec_length(1) } else { run.bar.inc(1) }
        }
        run.save().await?;
        run.bar.finish_and_clear();
        let Run { added, updated, known, unread, failed, .. } = run;
        let links = if self.links { format!(" Links kept without their page: {unread}.") } else { String::new() };
        let updated = if updated > 0 { format!(" Updated: {updated}.") } else { String::new() };
        output::line(&format!("Added: {added}.{updated} Already there: {known}.{links}"))?;
        ensure!(failed == 0, "{failed} could not be imported, and the rest were");
        Ok(())
    }

    /// A link to a folder is not followed, so that there is no loop.
    fn find(
        &self,
        path: &Path,
        files: &mut Vec<PathBuf>,
        skipped: &mut BTreeMap<String, usize>,
    ) -> std::io::Result<()> {
        if !fs::metadata(path)?.is_dir() {
            files.push(path.into());
            return Ok(());
        }
        let mut entries = fs::read_dir(path)?.collect::<std::io::Result<Vec<_>>>()?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let (path, kind) = (entry.path(), extension(&entry.path()));
            if entry.file_type()?.is_dir() {
                self.find(&path, files, skipped)?;
            } else if EXTENSIONS.contains(&&*kind) && !(self.links && is_log(&path)) && path.is_file() {
                files.push(path);
            } else {
                *skipped.entry(kind).or_default() += 1;
            }
        }
        Ok(())
    }

    fn read(&self, file: &Path, encoding: &'static encoding_rs::Encoding) -> Result<Reading> {
        let most = if !self.links && is_log(file) { LARGEST_LOG } else { LARGEST_TEXT };
        let (opened, mut bytes) = (fs::File::open(file)?, Vec::new());
        let length = opened.metadata()?.len();
        let opened: Box<dyn Read> =
            if extension(file) == PACKED_LOG { Box::new(zstd::Decoder::new(opened)?) } else { Box::new(opened) };
        // A pipe or a packed file has no length until it is read.
        let is_small =
            length <= most << 20 && opened.take((most << 20) + 1).read_to_end(&mut bytes)? as u64 <= most << 20;
        ensure!(is_small, "it is larger than {most} MiB");
        let text = text::decode(&bytes, encoding).map_err(|why| anyhow!(why))?;
        match is_log(file) {
            _ if self.links => Ok(import::links(&text)),
            true if !text.trim().is_empty() => import::conversation(&text).map_err(|why| anyhow!(why)),
            _ => Ok(import::document(&file.file_stem().unwrap_or_default().to_string_lossy(), &text)),
        }
    }
}

fn extension(file: &Path) -> String {
    let last = |name: &Path| name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    Some(format!("{}.{}", last(&file.with_extension("")), last(file)))
        .filter(|both| both == PACKED_LOG)
        .unwrap_or(last(file))
}

fn is_log(file: &Path) -> bool {
    ["jsonl", PACKED_LOG].contains(&&*extension(file))
}

impl<'a> Run<'a> {
    async fn add(&mut self, file: &'a Path, item: Item) -> Result<()> {
        let most = if item.is_url { LINKS_AT_ONCE } else { ITEMS_AT_ONCE };
        self.waiting.push((file, item));
        let bytes: usize = self.waiting.iter().map(|(_, item)| item.content.len()).sum();
        if self.waiting.len() >= most || bytes >= BYTES_AT_ONCE { self.save().await } else { Ok(()) }
    }

    async fn save(&mut self) -> Result<()> {
        let (files, items): (Vec<_>, Vec<_>) = self.waiting.drain(..).unzip();
        let (links, started) = (items.iter().filter(|item| item.is_url).count(), Instant::now());
        for (file, saved) in files.into_iter().zip(self.notes.save_all(&self.author, items).await?) {
            match saved {
                Ok(saved) => {
                    match saved.status {
                        Status::Created | Status::Split => self.added += 1,
                        Status::Updated => self.updated += 1,
                        Status::Duplicate | Status::Unchanged => self.known += 1,
                    }
                    if let (Some(url), Some(why)) = (&saved.parts[0].url, &saved.parts[0].unread) {
                        self.remark(file, &format!("{url} was not read: {why}"));
                        self.unread += 1;
                    }
                }
                Err(why) => self.fail(file, &why.to_string()),
            }
        }
        self.bar.inc(links as u64);
        // SQLite has one writer at a time, and the gateway's calls need their turns.
        tokio::time::sleep((started.elapsed() / 4).min(std::time::Duration::from_millis(50))).await;
        Ok(())
    }

    fn fail(&mut self, file: &Path, why: &str) {
        self.failed += 1;
        self.remark(file, why);
    }

    fn remark(&self, file: &Path, remark: &str) {
        self.bar.suspend(|| output::note(&format!("{}: {remark}", file.display())));
    }
}

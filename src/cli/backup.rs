//! `postern backup` and `postern restore`.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Parts, open, output};
use crate::admin::By;
use crate::config::Config;
use crate::db::Db;
use crate::secret::Keys;
use crate::{clock, secret};

/// It needs no master key and migrates nothing, so a new version can back up before it first serves.
pub async fn backup(config: &Config, file: Option<PathBuf>) -> Result<()> {
    ensure!(!Db::is_missing(config), "there is no database in {}", config.data_dir.display());
    let name = format!("postern-backup-{:.15}Z.db", clock::now().to_string().replace(['-', ':'], ""));
    let file = file.map_or_else(|| PathBuf::from(&name), |file| if file.is_dir() { file.join(&name) } else { file });
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());

    let db = Db::open(config).await.context("cannot open the database")?;
    ensure!(db.format().await? > 0, "the database is empty: no gateway has run on it");
    let draft = Draft::beside(&file)?;
    db.copy_to(&draft.0).await.context("cannot copy the database")?;
    db.close().await;
    draft.keep_as(&file)?;
    output::note("The master key is not in the backup, which is of no use without it. Keep the two apart.");
    Ok(output::line(&file.to_string_lossy())?)
}

/// All is checked and settled in a draft first, so a restore that fails leaves nothing behind.
pub async fn restore(config: Config, file: &Path) -> Result<()> {
    let config = Arc::new(config);
    ensure!(file.is_file(), "there is no file {}", file.display());
    let _lock = open::lock_folder(&config)?;
    let Some(path) = Db::file(&config) else {
        let target = Db::open(&config).await.context("cannot open the database")?;
        let is_empty = target.format().await? == 0 || !Keys::exist(&target).await?;
        ensure!(
            is_empty,
            "the database is in use, and is not replaced; create an empty one and name it in database_url"
        );
        let draft = settled(&config, file, Draft::beside(&std::env::temp_dir().join("postern-restore"))?).await?;
        target.migrate().await?;
        target.fill_from(&draft.0).await.context("cannot fill the database")?;
        target.close().await;
        restored(file);
        return Ok(());
    };
    // SQLite would apply an old log to the restored file.
    for taken in [path.clone(), with_suffix(&path, "-wal")] {
        ensure!(!taken.exists(), "{} exists, and is not replaced; stop the server and move it away", taken.display());
    }
    settled(&config, file, Draft::beside(&path)?).await?.keep_as(&path)?;
    restored(file);
    Ok(())
}

async fn settled(config: &Arc<Config>, file: &Path, draft: Draft) -> Result<Draft> {
    let copy = async {
        let backup = Db::read_file(file).await?;
        ensure!(backup.format().await? > 0 && Keys::exist(&backup).await?, "it is not a backup of Postern");
        backup.copy_to(&draft.0).await?;
        backup.close().await;
        Ok(())
    };
    copy.await.with_context(|| format!("cannot read {}", file.display()))?;
    let parts = Parts::on(config.clone(), Db::open_file(&draft.0).await?).await?;
    parts.admin.settle_restored(&By::command_line(clock::now())).await?;
    parts.db.fold_log().await?;
    parts.close().await;
    Ok(draft)
}

fn restored(file: &Path) {
    output::note(&format!(
        "Restored {}. Access that was revoked after it was taken is back: revoke it again.",
        file.display()
    ));
}

/// A file that gets its name only once it is whole and on disk, and is otherwise removed.
struct Draft(PathBuf);

impl Draft {
    fn beside(file: &Path) -> Result<Draft> {
        let path = with_suffix(file, &format!(".partial-{}", secret::new_id()));
        let created = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
        created.with_context(|| format!("cannot write {}", file.display()))?;
        Ok(Draft(std::path::absolute(path)?))
    }

    fn keep_as(self, file: &Path) -> Result<()> {
        let keep = || {
            File::open(&self.0)?.sync_all()?;
            fs::rename(&self.0, file)?;
            File::open(self.0.with_file_name("."))?.sync_all()
        };
        keep().with_context(|| format!("cannot write {}", file.display()))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        for suffix in ["", "-wal", "-shm", "-journal"] {
            let _ = fs::remove_file(with_suffix(&self.0, suffix));
        }
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

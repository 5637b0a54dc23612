//! `postern backup` and `postern restore`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::admin::By;
use crate::app::draft::Draft;
use crate::app::{self, App};
use crate::config::Config;
use crate::crypto::Keys;
use crate::db::Db;
use crate::upstream::sandbox;
use crate::util::{clock, output};

/// It needs no master key and migrates nothing, so a new version can back up before it first serves.
pub async fn backup(config: &Config, file: Option<PathBuf>) -> Result<()> {
    let name = format!("postern-backup-{:.15}Z.db", clock::now().to_string().replace(['-', ':'], ""));
    let file = file.map_or_else(|| PathBuf::from(&name), |file| if file.is_dir() { file.join(&name) } else { file });
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());

    let db = app::existing_database(config).await?;
    let draft = Draft::inside(&file.with_file_name("."))?;
    sandbox::backups::register(config, [&draft.folder, &file]).context("cannot keep children from the backup")?;
    db.copy_to(&draft.file).await.context("cannot copy the database")?;
    db.close().await;
    draft.keep_as(&file)?;
    output::note("The master key is not in the backup, which is of no use without it. Keep the two apart.");
    Ok(output::line(&file.to_string_lossy())?)
}

/// All is checked and settled in a draft first, so a restore that fails leaves nothing behind.
pub async fn restore(config: Config, file: &Path) -> Result<()> {
    ensure!(file.is_file(), "there is no file {}", file.display());
    let _lock = app::lock_folder(&config)?;
    let location = app::location(&config);
    let has_new_keys = match Db::file(&config) {
        Some(path) => restore_file(config, file, &path).await?,
        None => restore_postgres(config, file).await?,
    };
    output::note(&format!(
        "Restored {} as the database {location}. Access that was revoked after it was taken is back: revoke it again.",
        file.display()
    ));
    if has_new_keys {
        output::note(
            "It is from before the master key was replaced, so its keys were too. Editors must sign in again.",
        );
    }
    Ok(())
}

async fn restore_file(config: Config, backup: &Path, path: &Path) -> Result<bool> {
    // SQLite would apply an old log or journal to the restored file.
    for taken in ["db", "db-wal", "db-journal"].map(|extension| path.with_extension(extension)) {
        ensure!(!taken.exists(), "{} exists, and is not replaced; stop the server and move it away", taken.display());
    }
    let draft = Draft::inside(&config.data_dir)?;
    let has_new_keys = settle(config, backup, &draft).await?;
    draft.keep_as(path)?;
    Ok(has_new_keys)
}

async fn restore_postgres(config: Config, backup: &Path) -> Result<bool> {
    let target = Db::open(&config).await.context("cannot open the database")?;
    ensure!(
        !Keys::exist(&target).await?,
        "the database is in use, and is not replaced; create an empty one and name it in database_url"
    );
    let draft = Draft::inside(&std::env::temp_dir())?;
    let has_new_keys = settle(config, backup, &draft).await?;
    target.migrate().await?;
    target.fill_from(&draft.file).await.context("cannot fill the database")?;
    target.close().await;
    Ok(has_new_keys)
}

/// True if the backup's keys were replaced.
async fn settle(mut config: Config, file: &Path, draft: &Draft) -> Result<bool> {
    let copy = async {
        let backup = Db::read_file(file).await?;
        ensure!(Keys::exist(&backup).await?, "it is not a backup of Postern");
        backup.copy_to(&draft.file).await?;
        let retired = Keys::retired_master(&config, &backup).await?;
        backup.close().await;
        Ok(retired)
    };
    let retired = copy.await.with_context(|| format!("cannot read {}", file.display()))?;
    config.previous_master_key = retired.or(config.previous_master_key);
    let app = App::on(Arc::new(config), Db::open_file(&draft.file).await?).await?;
    let has_new_keys = app.admin.keys.settle_restored(&By::command_line(clock::now())).await?;
    app.db.fold_log().await?;
    app.close().await;
    Ok(has_new_keys)
}

//! Notes by id, and in lists.

use std::sync::Arc;

use super::model::{self, no_note};
use super::{Note, Notes, store};
use crate::builtin::{Result, refused};
use crate::db::{self, sql};
use crate::util::text::shortened;

const PAGE: usize = 20;
/// In bytes, in a list.
const LONGEST_SUMMARY: usize = 4000;

/// One page. What was split is listed once.
pub struct Listing {
    pub notes: Vec<Note>,
    pub total: usize,
    pub has_more: bool,
}

impl Notes {
    /// With the ids of all parts of what was saved.
    pub async fn get(&self, id: i64) -> Result<(Note, Vec<i64>)> {
        let note = store::note(&self.db, id).await?.ok_or_else(|| no_note(id))?;
        let parts = store::part_ids(&self.db, note.item).await?;
        Ok((note, parts))
    }

    /// The newest first, or with `search` the best match by keywords.
    pub async fn list(self: &Arc<Notes>, tag: Option<&str>, search: Option<&str>, page: u32) -> Result<Listing> {
        let skipped = page.checked_sub(1).ok_or_else(|| refused("Pages are counted from 1."))? as usize * PAGE;
        let tag = tag.map(model::tag).filter(|tag| !tag.is_empty());
        let (total, ids) = match search.filter(|search| !search.trim().is_empty()) {
            Some(search) => {
                let tagged = async |tag: &String| self.items_tagged(tag, 0, usize::MAX).await;
                let only = match &tag {
                    Some(tag) => Some(tagged(tag).await?.into_iter().collect()),
                    None => None,
                };
                let found = self.matching(search, only).await?;
                (found.len(), found.into_iter().skip(skipped).take(PAGE).collect())
            }
            None => self.newest(tag.as_deref(), skipped).await?,
        };
        let mut notes = store::listed(&self.db, &ids).await?;
        for summary in notes.iter_mut().filter_map(|note| note.analysis.summary.as_mut()) {
            *summary = shortened(summary, LONGEST_SUMMARY);
        }
        Ok(Listing { notes, total, has_more: total > skipped + PAGE })
    }

    /// The ids of what could be tried again, one for each thing that was saved.
    pub async fn failed(&self) -> db::Result<Vec<i64>> {
        let failed = r#"SELECT DISTINCT item FROM notes WHERE unread IS NOT NULL OR analysis LIKE '%"problem":"%' ORDER BY item"#;
        Ok(firsts(sql(failed).all(&self.db).await?))
    }

    async fn newest(&self, tag: Option<&str>, skipped: usize) -> db::Result<(usize, Vec<i64>)> {
        let ((total,), ids): ((i64,), _) = match tag {
            Some(tag) => {
                let count = sql("SELECT COUNT(DISTINCT item) FROM note_tags WHERE tag = $1").bind(tag);
                (count.one(&self.db).await?, self.items_tagged(tag, skipped, PAGE).await?)
            }
            None => {
                let page = sql("SELECT id FROM notes WHERE id = item ORDER BY id DESC LIMIT $1 OFFSET $2");
                let page = page.bind(PAGE as i64).bind(skipped as i64).all(&self.db).await?;
                (sql("SELECT COUNT(*) FROM notes WHERE id = item").one(&self.db).await?, firsts(page))
            }
        };
        Ok((total as usize, ids))
    }

    async fn items_tagged(&self, tag: &str, skipped: usize, most: usize) -> db::Result<Vec<i64>> {
        let items = sql("SELECT DISTINCT item FROM note_tags WHERE tag = $1 ORDER BY item DESC LIMIT $2 OFFSET $3");
        Ok(firsts(
            items.bind(tag).bind(i64::try_from(most).unwrap_or(i64::MAX)).bind(skipped as i64).all(&self.db).await?,
        ))
    }
}

fn firsts(rows: Vec<(i64,)>) -> Vec<i64> {
    rows.into_iter().map(|(id,)| id).collect()
}

//! Notes by id, and in lists.

use std::sync::Arc;

use sqlx::AssertSqlSafe;

use super::privacy::IS_SEEN;
use super::{Note, Notes, Viewer, model, store};
use crate::builtin::{Result, refused};
use crate::db::{self, Query, sql};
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
    pub async fn get(&self, viewer: &Viewer, id: i64) -> Result<(Note, Vec<i64>)> {
        let note = store::seen(&self.db, viewer, id).await?;
        let parts = store::part_ids(&self.db, note.item).await?;
        Ok((note, parts))
    }

    /// All parts of what was saved, by the id of any.
    pub async fn whole(&self, viewer: &Viewer, id: i64) -> Result<Vec<Note>> {
        let parts = store::parts(&self.db, store::seen(&self.db, viewer, id).await?.item).await?;
        let is_seen = parts.first().is_some_and(|first| viewer.sees(&first.owner));
        if is_seen { Ok(parts) } else { Err(model::no_note(id)) }
    }

    /// The newest first, or with `search` the best match by keywords.
    pub async fn list(
        self: &Arc<Notes>,
        viewer: &Viewer,
        tag: Option<&str>,
        search: Option<&str>,
        page: u32,
    ) -> Result<Listing> {
        let skipped = page.checked_sub(1).ok_or_else(|| refused("Pages are counted from 1."))? as usize * PAGE;
        let tag = tag.map(model::tag).filter(|tag| !tag.is_empty());
        let (total, ids) = match search.filter(|search| !search.trim().is_empty()) {
            Some(search) => {
                let tagged = async |tag: &String| self.items_tagged(viewer, tag, 0, usize::MAX).await;
                let only = match &tag {
                    Some(tag) => Some(tagged(tag).await?.into_iter().collect()),
                    None => None,
                };
                let found = self.matching(viewer, search, only).await?;
                (found.len(), found.into_iter().skip(skipped).take(PAGE).collect())
            }
            None => self.newest(viewer, tag.as_deref(), skipped).await?,
        };
        let mut notes = store::listed(&self.db, viewer, &ids).await?;
        for summary in notes.iter_mut().filter_map(|note| note.analysis.summary.as_mut()) {
            *summary = shortened(summary, LONGEST_SUMMARY);
        }
        Ok(Listing { notes, total, has_more: total > skipped + PAGE })
    }

    /// The ids of the team's notes that could be tried again, one for each thing that was saved.
    pub async fn failed(&self) -> db::Result<Vec<i64>> {
        let failed = r#"SELECT DISTINCT item FROM notes
                        WHERE owner IS NULL AND (unread IS NOT NULL OR analysis LIKE '%"problem":"%') ORDER BY item"#;
        Ok(firsts(sql(failed).all(&self.db).await?))
    }

    async fn newest(&self, viewer: &Viewer, tag: Option<&str>, skipped: usize) -> db::Result<(usize, Vec<i64>)> {
        let ((total,), ids): ((i64,), _) = match tag {
            Some(tag) => {
                let count = tagged("COUNT(DISTINCT item)", "", viewer, tag);
                (count.one(&self.db).await?, self.items_tagged(viewer, tag, skipped, PAGE).await?)
            }
            None => {
                let select = |what: &str, rest: &str| {
                    let text = format!("SELECT {what} FROM notes WHERE id = item AND {IS_SEEN} {rest}");
                    sql(AssertSqlSafe(text)).bind(&viewer.0)
                };
                let page = select("id", "ORDER BY id DESC LIMIT $2 OFFSET $3").bind(PAGE as i64).bind(skipped as i64);
                (select("COUNT(*)", "").one(&self.db).await?, firsts(page.all(&self.db).await?))
            }
        };
        Ok((total as usize, ids))
    }

    async fn items_tagged(&self, viewer: &Viewer, tag: &str, skipped: usize, most: usize) -> db::Result<Vec<i64>> {
        let items = tagged("DISTINCT item", "ORDER BY item DESC LIMIT $3 OFFSET $4", viewer, tag);
        Ok(firsts(items.bind(i64::try_from(most).unwrap_or(i64::MAX)).bind(skipped as i64).all(&self.db).await?))
    }
}

fn tagged<'a>(what: &str, rest: &str, viewer: &'a Viewer, tag: &'a str) -> Query<'a> {
    let hidden = "SELECT 1 FROM notes WHERE notes.item = note_tags.item AND owner IS NOT NULL AND owner <> $1";
    let text = format!("SELECT {what} FROM note_tags WHERE NOT EXISTS ({hidden}) AND tag = $2 {rest}");
    sql(AssertSqlSafe(text)).bind(viewer.0.as_deref().unwrap_or_default()).bind(tag)
}

fn firsts(rows: Vec<(i64,)>) -> Vec<i64> {
    rows.into_iter().map(|(id,)| id).collect()
}

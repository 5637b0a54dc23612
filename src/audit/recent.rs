//! The latest records: calls for trying a policy on, and events that a command waits for.

use sqlx::AssertSqlSafe;

use super::redact::is_altered;
use super::{Audit, batch};
use crate::db::{self, sql};

#[derive(sqlx::FromRow)]
pub struct PastCall {
    pub seq: i64,
    pub email: String,
    pub tool: String,
    pub arguments: String,
    detail: String,
}

impl PastCall {
    /// The upstream of a resource read or a prompt get.
    pub fn read_from(&self) -> Option<String> {
        let detail: serde_json::Value = serde_json::from_str(&self.detail).ok()?;
        detail["upstream"].as_str().filter(|_| self.tool.contains('/')).map(String::from)
    }

    /// Whether `arguments` are as they were sent, with nothing redacted or cut.
    pub fn is_whole(&self) -> bool {
        !is_altered(&self.arguments)
    }
}

impl Audit {
    /// The `detail` of each event of these names that follows the record `after`.
    pub async fn event_details(&self, [one, other]: [&str; 2], after: i64) -> db::Result<Vec<String>> {
        let events =
            sql("SELECT detail FROM audit WHERE seq > $1 AND kind = 'event' AND name IN ($2, $3) ORDER BY seq");
        let rows: Vec<(String,)> = events.bind(after).bind(one).bind(other).all(&self.db).await?;
        Ok(rows.into_iter().map(|(detail,)| detail).collect())
    }

    /// A page of the calls before the record `before`, newest first.
    pub async fn calls_before(&self, before: i64) -> db::Result<Vec<PastCall>> {
        let select = |columns: &str, first: i64| {
            let calls = "seq < $1 AND seq >= $2 AND kind = 'call' ORDER BY seq DESC LIMIT 200";
            sql(AssertSqlSafe(format!("SELECT {columns} FROM audit WHERE {calls}"))).bind(before).bind(first)
        };
        let Some(first) = batch::take(&mut select(batch::SIZE, 0).all(&self.db).await?).pop() else {
            return Ok(Vec::new());
        };
        select("seq, email, name AS tool, arguments, detail", first).all(&self.db).await
    }
}

//! The latest calls, for trying a policy on.

use super::Audit;
use super::redact::is_altered;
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
    /// A page of the calls before the record `before`, newest first.
    pub async fn calls_before(&self, before: i64) -> db::Result<Vec<PastCall>> {
        let page = "SELECT seq, email, name AS tool, arguments, detail FROM audit
                    WHERE seq < $1 AND kind = 'call' ORDER BY seq DESC LIMIT 100";
        sql(page).bind(before).all(&self.db).await
    }
}

//! What calls returned, where an upstream has `record_results`. A result is sealed, and its record has its hash.

use super::{Audit, CallRecord};
use crate::crypto::{self, sha256_hex};
use crate::db::{self, Tx, sql};
use crate::mcp::Object;

const HASH: &str = "result_sha256";

#[derive(Clone, Debug)]
pub struct SealedResult {
    id: String,
    sealed: String,
}

pub enum Recorded {
    /// The call's result was not to be kept.
    No,
    /// As JSON text.
    Result(String),
    /// It is missing, or is not the one that its record names.
    Altered,
}

impl SealedResult {
    pub(super) fn bytes(&self) -> usize {
        self.sealed.len()
    }

    pub(super) async fn insert(&self, tx: &mut Tx, seq: i64) -> db::Result<()> {
        // A row with this number is left over from a tail that was cut, which must not keep calls from being recorded.
        let insert = "INSERT INTO audit_results (id, seq, sealed) VALUES ($1, $2, $3)
                      ON CONFLICT (seq) DO UPDATE SET id = $1, sealed = $3";
        sql(insert).bind(&self.id).bind(seq).bind(&self.sealed).run(tx).await.map(drop)
    }
}

impl Audit {
    /// `result` is already redacted.
    pub fn attach_result(&self, record: &mut CallRecord, result: &str) {
        let id = crypto::new_id();
        record.note(HASH, hash(&id, result));
        let sealed = self.writer.chain.keys.cipher.seal(&place(&id), result.as_bytes());
        record.result = Some(Box::new(SealedResult { id, sealed }));
    }

    /// Of the record with this number and detail.
    pub async fn result(&self, seq: i64, detail: &str) -> db::Result<Recorded> {
        let named = detail.contains(HASH).then(|| Some(Object::parse(detail)?.text(HASH)?.into_owned()));
        let Some(expected) = named.flatten() else { return Ok(Recorded::No) };
        let row = sql("SELECT id, sealed FROM audit_results WHERE seq = $1").bind(seq);
        let Some((id, sealed)) = row.optional::<(String, String)>(&self.db).await? else {
            return Ok(Recorded::Altered);
        };
        let keys = &self.writer.chain.keys;
        if keys.cipher.lacks_key(&sealed) {
            keys.reload(&self.db).await?;
        }
        let result = keys.cipher.open(&place(&id), &sealed).and_then(|plain| String::from_utf8(plain).ok());
        Ok(result.filter(|result| hash(&id, result) == expected).map_or(Recorded::Altered, Recorded::Result))
    }
}

/// The id salts it, so that nobody can guess a short result from its record.
fn hash(id: &str, result: &str) -> String {
    sha256_hex(format!("{id}\n{result}"))
}

fn place(id: &str) -> String {
    format!("audit result {id}")
}

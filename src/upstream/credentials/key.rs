//! One user's API key at one upstream. It never changes: a new key is a new connection.

use tokio::sync::OnceCell;

use super::Store;
use super::connection::unavailable;
use crate::crypto::Token;
use crate::db::sql;
use crate::upstream::Failure;

pub struct StoredKey {
    pub id: String,
    user_id: String,
    store: Store,
    key: OnceCell<Token>,
}

impl StoredKey {
    pub fn new(store: Store, user_id: &str, id: &str) -> StoredKey {
        StoredKey { id: id.into(), user_id: user_id.into(), store, key: OnceCell::new() }
    }

    pub async fn get(&self) -> Result<&Token, Failure> {
        let load = async || {
            let row = sql("SELECT sealed FROM connections WHERE id = $1 AND sealed IS NOT NULL").bind(&self.id);
            let (sealed,): (String,) =
                row.optional(&self.store.db).await.map_err(unavailable)?.ok_or(Failure::NeedsConnecting)?;
            self.store.unseal(&self.store.place(&self.user_id, &self.id), &sealed).map_err(unavailable)
        };
        self.key.get_or_try_init(load).await
    }
}

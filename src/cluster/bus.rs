//! How a request reaches a call that is waiting for it, on this replica or another.
//!
//! An address is a secret that only the right client knows. Between replicas, frames pass sealed
//! through the database.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::crypto::{self, Cipher};
use crate::db::{self, Db, Durability, Tx, sql};
use crate::util::clock::{self, Time};

pub struct Bus {
    db: Db,
    cipher: Cipher,
    /// Stands for this process.
    owner: String,
    /// By the address's hash: the number of the next frame, and the way to its reader.
    open: Mutex<HashMap<String, (i64, mpsc::UnboundedSender<String>)>>,
}

/// Takes frames until it is dropped.
pub struct Inbox {
    bus: Arc<Bus>,
    hash: String,
    frames: mpsc::UnboundedReceiver<String>,
}

impl Bus {
    pub(super) fn new(db: Db, cipher: Cipher) -> Bus {
        Bus { db, cipher, owner: crypto::new_id(), open: Mutex::default() }
    }

    /// `lifetime` only matters if this process dies: the inbox is swept some time after it.
    pub async fn open(self: &Arc<Self>, address: &str, lifetime: Duration) -> db::Result<Inbox> {
        let (hash, (sender, frames)) = (crypto::sha256_hex(address), mpsc::unbounded_channel());
        self.open.lock().insert(hash.clone(), (0, sender));
        let inbox = Inbox { bus: self.clone(), hash, frames };
        if self.db.is_shared() {
            let insert = sql("INSERT INTO mailboxes (hash, owner, expires_at) VALUES ($1, $2, $3)").bind(&inbox.hash);
            insert.bind(&self.owner).bind(clock::now() + lifetime).commit(&self.db, Durability::ProcessCrash).await?;
        }
        Ok(inbox)
    }

    /// `None` where there are no other replicas to hear from.
    pub async fn open_to_replicas(self: &Arc<Self>, address: &str, lifetime: Duration) -> db::Result<Option<Inbox>> {
        if self.db.is_shared() { self.open(address, lifetime).await.map(Some) } else { Ok(None) }
    }

    /// Frames count from 0, and each number is taken once. False if this one is taken, or nobody is there.
    pub async fn send(&self, address: &str, number: i64, text: &str) -> db::Result<bool> {
        let hash = crypto::sha256_hex(address);
        if !self.db.is_shared() {
            return Ok(self.deliver(&hash, number, text.to_owned()));
        }
        let sealed = self.cipher.seal(&place(&hash, number), text.as_bytes());
        let insert = "INSERT INTO letters (mailbox, number, sealed)
                      SELECT hash, $2, $3 FROM mailboxes WHERE hash = $1 FOR KEY SHARE ON CONFLICT DO NOTHING";
        Ok(sql(insert).bind(&hash).bind(number).bind(&sealed).commit(&self.db, Durability::ProcessCrash).await? == 1)
    }

    /// Hands out what has come through the database. It costs nothing while no inbox is open.
    pub async fn collect(&self) -> db::Result<()> {
        if !self.db.is_shared() || self.open.lock().is_empty() {
            return Ok(());
        }
        let unread = "SELECT mailbox, number, sealed FROM letters JOIN mailboxes ON hash = mailbox
                      WHERE owner = $1 AND is_read = 0 ORDER BY number LIMIT 64";
        for (hash, number, sealed) in sql(unread).bind(&self.owner).all::<(String, i64, String)>(&self.db).await? {
            if let Some(Ok(text)) = self.cipher.open(&place(&hash, number), &sealed).map(String::from_utf8) {
                self.deliver(&hash, number, text);
            }
            // The row stays, to keep its number taken.
            let read = sql("UPDATE letters SET is_read = 1, sealed = '' WHERE mailbox = $1 AND number = $2");
            read.bind(&hash).bind(number).commit(&self.db, Durability::ProcessCrash).await?;
        }
        Ok(())
    }

    fn deliver(&self, hash: &str, number: i64, text: String) -> bool {
        self.open.lock().get_mut(hash).filter(|(next, _)| number >= *next).is_some_and(|(next, reader)| {
            *next = number + 1;
            reader.send(text).is_ok()
        })
    }
}

impl Inbox {
    pub async fn next(&mut self) -> Option<String> {
        self.frames.recv().await
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.bus.open.lock().remove(&self.hash);
        if self.bus.db.is_shared() {
            let (db, hash) = (self.bus.db.clone(), std::mem::take(&mut self.hash));
            tokio::spawn(async move {
                sql("DELETE FROM mailboxes WHERE hash = $1").bind(&hash).commit(&db, Durability::ProcessCrash).await
            });
        }
    }
}

fn place(hash: &str, number: i64) -> String {
    format!("letter {hash} {number}")
}

pub(super) async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    sql("DELETE FROM mailboxes WHERE expires_at < $1").bind(before).run(tx).await.map(drop)
}

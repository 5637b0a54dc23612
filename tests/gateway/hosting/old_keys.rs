//! What the holder of a master key and a copy of the database can work out, by the manual's formats.

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::master_key;
use crate::harness::*;

const HASHED: [&str; 13] = [
    "seq",
    "time",
    "kind",
    "name",
    "email",
    "client",
    "class",
    "arguments",
    "outcome",
    "duration_ms",
    "approved_by",
    "detail",
    "intent",
];
const INTEGERS: [&str; 4] = ["seq", "time", "duration_ms", "intent"];

/// The first version of each.
pub struct OldKeys {
    pub master: String,
    storage: Vec<u8>,
    audit: hmac::Key,
}

impl OldKeys {
    pub async fn of(gateway: &Gateway) -> OldKeys {
        let master = master_key(gateway).trim().to_owned();
        let key = async |purpose: &str| {
            let sealed = gateway.database.texts(&format!("SELECT sealed FROM keys WHERE purpose = '{purpose}'")).await;
            open(digest(&SHA256, master.as_bytes()).as_ref(), &format!("key {purpose} 1"), &sealed[0]).unwrap()
        };
        let (storage, audit) = (key("storage").await, hmac::Key::new(hmac::HMAC_SHA256, &key("audit").await));
        OldKeys { master, storage, audit }
    }

    /// How many stored upstreams and waiting calls the storage key opens.
    pub async fn readable(&self, gateway: &Gateway) -> usize {
        let select = "SELECT 'upstream ' || name || ' ' || id || '|' || sealed FROM upstreams
                      UNION ALL SELECT id || '|' || sealed_arguments FROM approvals";
        let opens = |row: &&String| {
            let (place, sealed) = row.split_once('|').unwrap();
            open(&self.storage, place, sealed.rsplit(['.', '+']).next().unwrap()).is_some()
        };
        gateway.database.texts(select).await.iter().filter(opens).count()
    }

    /// Chains every record anew under the audit key.
    pub async fn sign_audit(&self, gateway: &Gateway) {
        let mut columns = Vec::new();
        for column in HASHED {
            let select = format!("SELECT COALESCE(CAST({column} AS TEXT), 'NULL') FROM audit ORDER BY audit.seq");
            columns.push(gateway.database.texts(&select).await);
        }
        let text = |text: &str| [&[2][..], &(text.len() as u64).to_be_bytes(), text.as_bytes()].concat();
        let integer = |number: i64| [&[1][..], &number.to_be_bytes()].concat();
        let mut hash = String::new();
        for (row, seq) in columns[0].iter().enumerate() {
            let mut fields = Vec::from_iter(HASHED.iter().zip(&columns).map(|(name, values)| match &*values[row] {
                "NULL" => vec![0],
                value if INTEGERS.contains(name) => integer(value.parse().unwrap()),
                value => text(value),
            }));
            fields.insert(1, integer(1));
            hash = hex::encode(hmac::sign(&self.audit, &[text(&hash), fields.concat()].concat()));
            gateway.database.run(&format!("UPDATE audit SET key_version = 1, hash = '{hash}' WHERE seq = {seq}")).await;
        }
    }

    /// Removes the records up to `seq`, as retention would.
    pub async fn cut_start(&self, gateway: &Gateway, seq: i64) {
        let hash = gateway.database.texts(&format!("SELECT hash FROM audit WHERE seq = {seq}")).await.remove(0);
        let tag =
            BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.audit, format!("audit start\n{seq}:{hash}").as_bytes()));
        let start = format!("UPDATE audit_start SET seq = {seq}, hash = '{hash}', key_version = 1, tag = '{tag}'");
        gateway.database.run(&format!("{start}; DELETE FROM audit WHERE seq <= {seq}")).await;
    }
}

fn open(key: &[u8], place: &str, sealed: &str) -> Option<Vec<u8>> {
    let key = LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).unwrap());
    let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).unwrap();
    let (nonce, rest) = bytes.split_first_chunk_mut().unwrap();
    Some(key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), rest).ok()?.to_vec())
}

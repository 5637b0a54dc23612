//! A card's comments, and its history of who changed what.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::size::shortened;
use super::value::checked_text;
use super::{Card, Value};
use crate::builtin::{BuiltinContext, Result, refused};
use crate::db::{self, Db, Query, Source, Tx, sql};
use crate::util::clock::Time;

pub const PAGE: usize = 20;
pub const LONGEST_COMMENT: usize = 5000;
/// In bytes, of the old and new values of one change together.
const LARGEST_CHANGE: usize = 8 << 10;
const COMMENT: &str = "comment";
const CHANGE: &str = "change";

/// A card after a change, or before it was deleted.
pub struct Edited {
    pub card: Card,
    pub changes: Vec<Difference>,
}

/// Values are as a person would write them, and long ones are cut.
#[derive(Deserialize, Serialize)]
pub struct Difference {
    pub field: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Serialize, sqlx::FromRow)]
pub struct Comment {
    pub author: String,
    pub time: Time,
    pub text: String,
}

#[derive(Serialize)]
pub struct Entry {
    pub author: String,
    pub time: Time,
    /// The one that it gave the card. The entry that made the card has no `changes`.
    pub version: i64,
    pub changes: Vec<Difference>,
}

/// One page of each, newest first.
#[derive(Serialize)]
pub struct Activity {
    pub comments: Vec<Comment>,
    pub comment_count: usize,
    pub history: Vec<Entry>,
    pub history_count: usize,
}

impl Edited {
    pub fn new(old: Option<&Card>, card: Card) -> Edited {
        let Some(old) = old else { return Edited { card, changes: Vec::new() } };
        let own = |card: &Card| {
            [card.title.clone(), card.column.clone(), card.body.clone(), Value::Checkbox(card.archived).to_string()]
        };
        let own = ["title", "column", "body", "archived"].into_iter().zip(own(old).into_iter().zip(own(&card)));
        let value = |card: &Card, name: &str| card.values.get(name).map(Value::to_string).unwrap_or_default();
        let names = BTreeSet::from_iter(old.values.keys().chain(card.values.keys()));
        let values = names.into_iter().map(|name| (name.as_str(), (value(old, name), value(&card, name))));
        let differing = Vec::from_iter(own.chain(values).filter(|(_, (from, to))| from != to));
        let shown = |text: &str| (!text.is_empty()).then(|| shortened(text, LARGEST_CHANGE / 2 / differing.len()));
        let changes = differing.iter().map(|(field, (from, to))| Difference {
            field: field.to_string(),
            from: shown(from),
            to: shown(to),
        });
        Edited { changes: changes.collect(), card }
    }
}

/// Where one card's comments and history are kept.
pub struct Thread {
    board: String,
    card: String,
}

impl Thread {
    pub fn new(board_key: String, card: &str) -> Thread {
        Thread { board: board_key, card: card.into() }
    }

    fn sql(&self, text: &'static str) -> Query<'_> {
        sql(text).bind(&self.board).bind(&self.card)
    }

    /// Writers of one board must take turns.
    async fn add(&self, tx: &mut Tx, context: &BuiltinContext, kind: &str, content: &str) -> db::Result<()> {
        let add = self.sql(
            "INSERT INTO card_events (board, card, seq, kind, author, created_at, content)
             SELECT $1, $2, COALESCE(MAX(seq), 0) + 1, $3, $4, $5, $6 FROM card_events WHERE board = $1 AND card = $2",
        );
        add.bind(kind).bind(&context.email).bind(context.now).bind(content).run(tx).await.map(drop)
    }

    pub async fn add_change(&self, tx: &mut Tx, context: &BuiltinContext, edited: &Edited) -> db::Result<()> {
        self.add(tx, context, CHANGE, &json!([edited.card.version, edited.changes]).to_string()).await
    }

    pub async fn add_comment(&self, tx: &mut Tx, context: &BuiltinContext, text: &str) -> Result<Comment> {
        let text = checked_text("A comment", text.trim(), LONGEST_COMMENT)?;
        if text.is_empty() {
            return Err(refused("A comment needs some text."));
        }
        self.add(tx, context, COMMENT, &text).await?;
        Ok(Comment { author: context.email.clone(), time: context.now, text })
    }

    /// For a card of a file, whose id can change with its title.
    pub async fn move_to(&self, tx: &mut Tx, card: &str) -> db::Result<()> {
        Thread::new(self.board.clone(), card).delete(tx).await?;
        self.sql("UPDATE card_events SET card = $3 WHERE board = $1 AND card = $2").bind(card).run(tx).await.map(drop)
    }

    pub async fn delete(&self, tx: &mut Tx) -> db::Result<()> {
        self.sql("DELETE FROM card_events WHERE board = $1 AND card = $2").run(tx).await.map(drop)
    }

    pub async fn comment_count<'a>(&self, source: impl Into<Source<'a>>) -> db::Result<usize> {
        self.count(source, COMMENT).await
    }

    async fn count<'a>(&self, source: impl Into<Source<'a>>, kind: &str) -> db::Result<usize> {
        let count = self.sql("SELECT COUNT(*) FROM card_events WHERE board = $1 AND card = $2 AND kind = $3");
        Ok(count.bind(kind).one::<(i64,)>(source).await?.0 as usize)
    }

    /// `page` is from 1.
    pub async fn read(&self, db: &Db, page: u32) -> db::Result<Activity> {
        let of_kind = |kind: &'static str| {
            let select = self.sql(
                "SELECT author, created_at AS time, content AS text FROM card_events
                 WHERE board = $1 AND card = $2 AND kind = $3 ORDER BY seq DESC LIMIT $4 OFFSET $5",
            );
            select.bind(kind).bind(PAGE as i64).bind(i64::from(page.saturating_sub(1)) * PAGE as i64).all::<Comment>(db)
        };
        let entry = |Comment { author, time, text }| {
            let (version, changes) = serde_json::from_str(&text).map_err(db::corrupt)?;
            Ok(Entry { author, time, version, changes })
        };
        Ok(Activity {
            comments: of_kind(COMMENT).await?,
            comment_count: self.count(db, COMMENT).await?,
            history: of_kind(CHANGE).await?.into_iter().map(entry).collect::<db::Result<_>>()?,
            history_count: self.count(db, CHANGE).await?,
        })
    }
}

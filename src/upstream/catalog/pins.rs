//! What each tool was when first seen or last accepted. Its class can only rise without an admin.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use sqlx::AssertSqlSafe;

use super::{Catalog, Listing, Tool};
use crate::db::{self, Db, Param, Source, Tx, sql};
use crate::policy::{self, Class};

/// How a tool differs from what has been seen and accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Novelty {
    New,
    Changed,
}

pub struct Pins {
    pinned: HashMap<String, Pin>,
    /// Names with digests.
    accepted: BTreeSet<(String, String)>,
    /// The same for what was on offer when `pin` was turned on. That lifts the withholding, and vouches for no class.
    in_use: BTreeSet<(String, String)>,
    /// By name, the digests that an admin last accepted or set a class for, each with the floor of that time.
    reviewed: HashMap<String, HashMap<String, Class>>,
}

#[derive(sqlx::FromRow)]
struct Pin {
    name: String,
    digest: String,
    #[sqlx(try_from = "String")]
    floor: Class,
}

impl Pins {
    pub async fn load(mut source: Source<'_>) -> db::Result<Pins> {
        let pinned: Vec<Pin> = sql("SELECT name, digest, floor FROM tool_pins").all(source.again()).await?;
        let accepted = sql("SELECT name, digest FROM accepted_tools").all(source.again()).await?;
        let in_use = sql("SELECT name, digest FROM tools_in_use").all(source.again()).await?.into_iter().collect();
        let mut reviewed: HashMap<String, HashMap<String, Class>> = HashMap::new();
        for pin in sql("SELECT name, digest, floor FROM reviewed_tools").all::<Pin>(source.again()).await? {
            reviewed.entry(pin.name).or_default().insert(pin.digest, pin.floor);
        }
        Ok(Pins {
            reviewed,
            in_use,
            pinned: pinned.into_iter().map(|pin| (pin.name.clone(), pin)).collect(),
            accepted: accepted.into_iter().collect(),
        })
    }

    /// `withholds` is the upstream's `pin` setting.
    pub fn apply(&self, tool: &mut Tool, withholds: bool) {
        tool.accepted = self.accepted.contains(&(tool.name.clone(), tool.digest.clone()));
        let pin = self.pinned.get(&tool.name);
        tool.floor = pin.map_or(Class::Read, |pin| pin.floor);
        let is_changed = self.differs(tool) && !tool.accepted;
        tool.is_withheld =
            withholds && !tool.accepted && !self.in_use.contains(&(tool.name.clone(), tool.digest.clone()));
        // A withheld tool is new until some form of it is accepted, or a diff would hide what came first.
        let has_name = |all: &BTreeSet<(String, String)>| {
            all.range((tool.name.clone(), String::new())..).next().is_some_and(|(name, _)| *name == tool.name)
        };
        let is_known = !withholds || has_name(&self.accepted) || has_name(&self.in_use);
        // A tool that has changed back is held at the class that it had in between.
        let is_changed = is_changed || tool.floor > tool.own_class();
        tool.is_unreviewed = self
            .reviewed
            .get(&tool.name)
            .map_or(is_changed, |reviewed| reviewed.get(&tool.digest).is_none_or(|floor| tool.floor > *floor));
        tool.novelty = if is_known && (is_changed || tool.is_unreviewed) {
            Some(Novelty::Changed)
        } else {
            tool.is_withheld.then_some(Novelty::New)
        };
    }

    pub fn differs(&self, tool: &Tool) -> bool {
        self.pinned.get(&tool.name).is_some_and(|pin| pin.digest != tool.digest)
    }

    /// Pins the tools that are new, and raises the floor of those that have become stricter.
    pub async fn raise(&self, db: &Db, tx: &mut Tx, listing: &Listing) -> db::Result<()> {
        let raised = Vec::from_iter(listing.definitions().filter_map(|tool| {
            let is_accepted = self.accepted.contains(&(tool.name.clone(), tool.digest.clone()));
            let class = if is_accepted { tool.verdict.class } else { tool.own_class() };
            let row: [Param<'_>; 4] = [&*tool.name, &tool.definition, &tool.digest, class.as_str()].map(Into::into);
            self.pinned.get(&tool.name).is_none_or(|pin| pin.floor < class).then_some(row)
        }));
        let mut rows = raised.into_iter();
        while let count @ 1.. = rows.len().min(100) {
            let raise = format!(
                "INSERT INTO tool_pins (name, definition, digest, floor) VALUES {}
                 ON CONFLICT (name) DO UPDATE SET floor = excluded.floor",
                db.placeholders(count, 4)
            );
            sql(AssertSqlSafe(raise)).bind_all(rows.by_ref().take(count).flatten()).run(tx).await?;
        }
        Ok(())
    }
}

/// Takes these definitions, and no earlier ones, as what their tools are. They are sorted by name,
/// and the catalog's counter is bumped.
pub async fn accept(tx: &mut Tx, tools: &[Arc<Tool>]) -> db::Result<()> {
    // Users with accounts of their own can see different definitions under one name.
    for variants in tools.chunk_by(|a, b| a.name == b.name) {
        let Some(strictest) = variants.iter().max_by_key(|tool| tool.verdict.class) else { continue };
        sql("UPDATE tool_pins SET definition = $2, digest = $3, floor = $4 WHERE name = $1")
            .bind(&strictest.name)
            .bind(&strictest.definition)
            .bind(&strictest.digest)
            .bind(strictest.verdict.class.as_str())
            .run(tx)
            .await?;
        for forget in [
            "DELETE FROM accepted_tools WHERE name = $1",
            "DELETE FROM shown_tools WHERE name = $1",
            "DELETE FROM tools_in_use WHERE name = $1",
        ] {
            sql(forget).bind(&strictest.name).run(tx).await?;
        }
        for tool in variants {
            sql("INSERT INTO accepted_tools (name, digest) VALUES ($1, $2)")
                .bind(&tool.name)
                .bind(&tool.digest)
                .run(tx)
                .await?;
        }
        replace_reviewed(tx, &strictest.name, variants, strictest.verdict.class).await?;
    }
    Ok(())
}

/// For an upstream whose `pin` is being turned on. Returns the names that stay on offer.
pub async fn keep_in_use(tx: &mut Tx, catalog: &Catalog, upstream: &str) -> db::Result<BTreeSet<String>> {
    let forget = sql("DELETE FROM tools_in_use WHERE substr(name, 1, length($1) + 1) IN ($1 || '_', $1 || ':')");
    forget.bind(upstream).run(tx).await?;
    let mut names = BTreeSet::new();
    for tool in catalog.all_definitions() {
        if tool.upstream == upstream {
            sql("INSERT INTO tools_in_use (name, digest) VALUES ($1, $2)")
                .bind(&tool.name)
                .bind(&tool.digest)
                .run(tx)
                .await?;
            names.insert(tool.name.clone());
        }
    }
    Ok(names)
}

impl Tool {
    /// Notes the definitions under one name for which an admin has just set a class. The catalog's counter is bumped.
    pub async fn mark_reviewed(tx: &mut Tx, name: &str, variants: &[Arc<Tool>]) -> db::Result<()> {
        replace_reviewed(tx, name, variants, variants.iter().map(|tool| tool.floor).fold(Class::Read, Class::max)).await
    }
}

async fn replace_reviewed(tx: &mut Tx, name: &str, variants: &[Arc<Tool>], floor: Class) -> db::Result<()> {
    sql("DELETE FROM reviewed_tools WHERE name = $1").bind(name).run(tx).await?;
    for tool in variants {
        let insert = sql("INSERT INTO reviewed_tools (name, digest, floor) VALUES ($1, $2, $3)");
        insert.bind(&tool.name).bind(&tool.digest).bind(floor.as_str()).run(tx).await?;
    }
    Ok(())
}

/// Drops all that was seen and accepted of an upstream's tools and instructions.
pub async fn forget_pins(tx: &mut Tx, upstream: &str) -> db::Result<()> {
    forget_pins_under(tx, format!("{upstream}_")).await?;
    forget_pins_under(tx, format!("{upstream}:")).await
}

async fn forget_pins_under(tx: &mut Tx, prefix: String) -> db::Result<()> {
    // An override may outlive its server, and must still tell the definition that it was set for from the next one's.
    sql("INSERT INTO reviewed_tools (name, digest, floor) SELECT name, digest, floor FROM tool_pins
         WHERE substr(name, 1, length($1)) = $1 AND name NOT IN (SELECT name FROM reviewed_tools)")
    .bind(&prefix)
    .run(tx)
    .await?;
    let file = policy::stored(&mut *tx).await?;
    let reviewed = sql("SELECT DISTINCT name FROM reviewed_tools WHERE substr(name, 1, length($1)) = $1").bind(&prefix);
    for (name,) in reviewed.all::<(String,)>(&mut *tx).await? {
        if file.class_override(&name).is_none_or(|class| class == Class::Destructive) {
            replace_reviewed(tx, &name, &[], Class::Read).await?;
        }
    }
    for forget in [
        "DELETE FROM tool_pins WHERE substr(name, 1, length($1)) = $1",
        "DELETE FROM accepted_tools WHERE substr(name, 1, length($1)) = $1",
        "DELETE FROM tools_in_use WHERE substr(name, 1, length($1)) = $1",
        "DELETE FROM shown_tools WHERE substr(name, 1, length($1)) = $1",
    ] {
        sql(forget).bind(&prefix).run(tx).await?;
    }
    Ok(())
}

/// Notes what an admin has just been shown, in place of what they were shown before.
pub async fn mark_shown(db: &Db, tools: &[&Arc<Tool>]) -> db::Result<()> {
    let mut tx = db.begin().await?;
    tx.lock("shown_tools").await?;
    sql("DELETE FROM shown_tools").run(&mut tx).await?;
    for tool in tools {
        sql("INSERT INTO shown_tools (name, digest) VALUES ($1, $2)")
            .bind(&tool.name)
            .bind(&tool.digest)
            .run(&mut tx)
            .await?;
    }
    tx.commit().await
}

/// A tool that was shown with one definition and now has another.
pub async fn changed_since_shown<'a>(tx: &mut Tx, tools: &'a [Arc<Tool>]) -> db::Result<Option<&'a Tool>> {
    let mut shown: HashMap<String, Vec<String>> = HashMap::new();
    for (name, digest) in sql("SELECT name, digest FROM shown_tools").all(tx).await? {
        shown.entry(name).or_default().push(digest);
    }
    let is_unseen = |tool: &&Tool| {
        tool.novelty.is_some() && shown.get(&tool.name).is_some_and(|digests| !digests.contains(&tool.digest))
    };
    Ok(tools.iter().map(Arc::as_ref).find(is_unseen))
}

pub(super) async fn pinned_definition(db: &Db, tool: &Tool) -> db::Result<Option<String>> {
    let row = sql("SELECT definition FROM tool_pins WHERE name = $1").bind(&tool.name).optional(db).await?;
    Ok(row.map(|(definition,)| definition))
}

//! Access that ends on a date: saying when, ending it, and what ends soon.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{Result, refused};
use crate::approval;
use crate::audit::{Audit, Record};
use crate::cluster::Area;
use crate::db::{self, Db, Tx};
use crate::identity::ends::{self, Ending, Held};
use crate::identity::{Identity, User, grants};
use crate::util::clock::Time;

pub const SOON: Duration = Duration::from_secs(14 * 24 * 3600);

/// A date, which means its start in UTC, or a time in RFC 3339. Null for no end.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(try_from = "Option<String>")]
#[schema(value_type = Option<String>, examples("2027-03-31"))]
pub struct Until(pub Option<Time>);

impl FromStr for Until {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Until, String> {
        match text.trim() {
            "" | "never" => Ok(Until(None)),
            time => time.parse().map(|time| Until(Some(time))).map_err(|_| {
                format!("{text:.40?} is not a date such as 2027-03-31, or a time such as 2027-03-31T17:00:00+01:00")
            }),
        }
    }
}

impl TryFrom<Option<String>> for Until {
    type Error = String;

    fn try_from(text: Option<String>) -> std::result::Result<Until, String> {
        text.unwrap_or_default().parse()
    }
}

pub(super) async fn set(tx: &mut Tx, user: &User, held: Held<'_>, Until(end): Until, now: Time) -> Result<()> {
    if let Some(end) = end.filter(|end| *end <= now) {
        return Err(refused(format!("{} has passed; a date means its start, in UTC", end.short())));
    }
    match (ends::set(tx, user, held, end).await?, held) {
        (false, Held::Role(role)) => Err(refused(format!("{} was not given the role {role:?}", user.email))),
        (false, Held::Group(group)) => Err(refused(format!("no admin has put {} in the group {group:?}", user.email))),
        _ => Ok(()),
    }
}

pub struct Ends {
    pub(super) db: Db,
    pub(super) audit: Audit,
    pub(super) identity: Arc<Identity>,
}

impl Ends {
    /// Brings this process up to date, and ends what is due. Whichever replica comes first does that.
    pub async fn sync(&self, now: Time) -> db::Result<()> {
        self.identity.sync().await?;
        if !self.identity.has_end_due(now) {
            return Ok(());
        }
        let mut tx = self.db.begin().await?;
        Area::Identity.bump(&mut tx).await?;
        let due = ends::due_by(&mut tx, now).await?;
        ends::end_due(&mut tx, now).await?;
        for ending in due.iter().filter(|ending| ending.name.is_none()) {
            approval::void_all_of(&mut tx, &ending.user_id).await?;
        }
        let records = Vec::from_iter(due.iter().map(|Ending { user, kind, name, until, .. }| {
            let detail =
                json!({ "user": user, "until": until, kind: name.as_ref().map_or(json!("ended"), |name| json!(name)) });
            Record::event(now, "user.ended", None, detail).through("Postern")
        }));
        match records.is_empty() {
            true => drop(tx),
            false => drop(self.audit.commit_all_with(tx, &records).await?),
        }
        self.identity.sync().await
    }

    /// With the tokens that expire, soonest first.
    pub async fn within(&self, period: Duration, now: Time) -> db::Result<Vec<Ending>> {
        let mut all = ends::due_by(&self.db, now + period).await?;
        let tokens =
            grants::of_scripts(&self.db, now).await?.into_iter().filter(|grant| grant.expires_at <= now + period);
        all.extend(tokens.map(|grant| Ending {
            user_id: grant.user_id,
            user: grant.email,
            kind: "token".into(),
            name: Some(grant.name),
            until: grant.expires_at,
        }));
        all.sort_by_key(|ending| ending.until);
        Ok(all)
    }
}

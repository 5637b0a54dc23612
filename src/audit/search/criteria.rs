//! A search as a person or a script states it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::Deserialize;

use super::Filter;
use crate::audit::index::Field;
use crate::audit::outcome::{self, REFUSED};
use crate::audit::record::{CALL, EVENT};
use crate::audit::{ANY_GUARD, GuardAction};
use crate::util::clock::Time;

const LONGEST: usize = 300;

/// Everything is text, so that a form can be shown again as it was typed. Empty means any.
#[derive(Clone, Default, Deserialize, utoipa::IntoParams, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Criteria {
    /// Who made the call or the change: an email or a service's name. `*` and `?` are wildcards.
    #[arg(long, default_value_t, hide_default_value = true, value_name = "EMAIL")]
    pub user: String,
    /// The email of who approved the call.
    #[arg(long, default_value_t, hide_default_value = true, value_name = "EMAIL")]
    pub approved_by: String,
    /// A tool's name on `/mcp`, or an event's. `*` and `?` are wildcards.
    #[arg(long, default_value_t, hide_default_value = true, value_name = "PATTERN")]
    pub tool: String,
    /// An upstream's calls, and the events about it.
    #[arg(long, default_value_t, hide_default_value = true, value_name = "NAME")]
    pub upstream: String,
    /// `call` or `event`.
    #[arg(long, default_value_t, hide_default_value = true)]
    pub kind: String,
    /// `read`, `write` or `destructive`.
    #[arg(long, default_value_t, hide_default_value = true)]
    pub class: String,
    /// An outcome, or `refused` for any refusal.
    #[arg(long, default_value_t, hide_default_value = true)]
    pub outcome: String,
    /// What a guard did, such as `destination_asked` or `secret_masked`, or `any`.
    #[arg(long, default_value_t, hide_default_value = true, value_name = "ACTION")]
    pub guard: String,
    /// The earliest time: RFC 3339, or a date with or without a time, in UTC.
    #[arg(long, default_value_t, hide_default_value = true, value_name = "TIME")]
    pub from: String,
    /// The first time that is left out.
    #[arg(long, default_value_t, hide_default_value = true, value_name = "TIME")]
    pub to: String,
    /// Text in the arguments, the detail or the name.
    #[arg(long = "text", short = 'q', alias = "q", default_value_t, hide_default_value = true, value_name = "TEXT")]
    pub q: String,
    /// Only records with a higher number, oldest first.
    #[arg(long, default_value_t, hide_default_value = true, value_name = "SEQ")]
    pub after: String,
    /// The `next_cursor` of the page before.
    #[arg(skip)]
    pub cursor: String,
    /// Records on a page, from 1 to 200. The default is 50.
    #[arg(skip)]
    pub limit: String,
}

impl Criteria {
    /// The error names the field at fault.
    pub fn parse(&self) -> Result<Filter, String> {
        let email = |field, typed| text(field, typed).map(|email| email.map(|email| email.to_ascii_lowercase()));
        let fields = [
            (Field::User, email("user", &self.user)?),
            (Field::Approver, email("approved_by", &self.approved_by)?),
            (Field::Name, text("tool", &self.tool)?),
            (Field::Kind, one_of("kind", &self.kind, [CALL, EVENT])?),
            (Field::Class, one_of("class", &self.class, ["read", "write", "destructive"])?),
            (Field::Outcome, one_of("outcome", &self.outcome, outcome::all().chain([REFUSED]))?),
            (
                Field::Guard,
                one_of("guard", &self.guard, GuardAction::ALL.map(|(name, _)| name).into_iter().chain([ANY_GUARD]))?,
            ),
        ];
        let (from, to) = (time("from", &self.from)?, time("to", &self.to)?);
        if from.zip(to).is_some_and(|(from, to)| from >= to) {
            return Err("`from` must be earlier than `to`".into());
        }
        let fields = fields.into_iter().filter_map(|(field, value)| Some((field, value?)));
        let (patterns, fields): (BTreeMap<_, _>, _) = fields.partition(|(_, value)| value.contains(['*', '?']));
        let upstream = text("upstream", &self.upstream)?.map(|name| name.to_ascii_lowercase());
        if upstream.as_ref().is_some_and(|name| !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')) {
            return Err("`upstream` must be one upstream's name".into());
        }
        let cursor = number("cursor", &self.cursor, 1..=i64::MAX, "one that an earlier page gave")?;
        let after = number("after", &self.after, 0..=i64::MAX, "a record's number, or 0")?;
        Ok(Filter {
            fields,
            patterns,
            upstream,
            from,
            to,
            spellings: text("q", &self.q)?.map(spellings).unwrap_or_default(),
            before: cursor.filter(|_| after.is_none()),
            after: after.and(after.max(cursor)),
            limit: number("limit", &self.limit, 1..=200, "a number from 1 to 200")?.unwrap_or(50),
        })
    }

    /// The fields that narrow the search, for a link to it.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let Criteria {
            user,
            approved_by,
            tool,
            upstream,
            kind,
            class,
            outcome,
            guard,
            from,
            to,
            q,
            after,
            cursor: _,
            limit,
        } = self;
        let names = [
            "user",
            "approved_by",
            "tool",
            "upstream",
            "kind",
            "class",
            "outcome",
            "guard",
            "from",
            "to",
            "q",
            "after",
            "limit",
        ];
        let values = [user, approved_by, tool, upstream, kind, class, outcome, guard, from, to, q, after, limit]
            .map(String::as_str);
        names.into_iter().zip(values).filter(|(_, value)| !value.is_empty())
    }
}

fn text(field: &str, typed: &str) -> Result<Option<String>, String> {
    match typed.trim() {
        "" => Ok(None),
        text if text.chars().count() > LONGEST => Err(format!("`{field}` is longer than {LONGEST} characters")),
        text => Ok(Some(crate::db::without_nul(text).into())),
    }
}

/// Arguments are kept as the JSON that was sent, and some clients escape all that is not ASCII.
fn spellings(text: String) -> Vec<String> {
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).into(),
        _ => format!("\\u{unit:04x}"),
    };
    let quoted = text.replace('\\', r"\\").replace('"', r#"\""#);
    let mut spellings = vec![quoted.encode_utf16().map(unit).collect(), quoted, text];
    spellings.dedup();
    spellings.iter().map(|spelling| spelling.to_lowercase()).collect()
}

fn one_of(field: &str, typed: &str, choices: impl IntoIterator<Item = &'static str>) -> Result<Option<String>, String> {
    let choices: Vec<&str> = choices.into_iter().collect();
    match typed {
        "" => Ok(None),
        _ if choices.contains(&typed) => Ok(Some(typed.into())),
        _ => Err(format!("`{field}` must be one of {}", choices.join(", "))),
    }
}

fn number(field: &str, typed: &str, range: RangeInclusive<i64>, expected: &str) -> Result<Option<i64>, String> {
    match typed.parse().ok().filter(|number| range.contains(number)) {
        None if !typed.is_empty() => Err(format!("`{field}` must be {expected}")),
        number => Ok(number),
    }
}

fn time(field: &str, typed: &str) -> Result<Option<Time>, String> {
    let Some(typed) = text(field, typed)? else { return Ok(None) };
    typed.parse().map(Some).map_err(|_| format!("`{field}` must be a time such as 2026-01-31 or 2026-01-31T09:00:00Z"))
}

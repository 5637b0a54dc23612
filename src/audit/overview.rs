//! Calls, refusals and latency over a period: the stored tallies, plus the records past the watermark.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::index::{self, BLOCK, DAY, Facet, Fact, HOUR, floor};
use super::{Audit, outcome};
use crate::db::{self, sql};
use crate::util::clock::Time;

const BUSIEST: usize = 8;
/// More records than this are past the watermark only while a backlog is being indexed.
const LONGEST_TAIL: i64 = 8 * BLOCK;

/// One statement, so that the watermark is the one that belongs to the tallies.
const TALLIES: &str = "
    SELECT facet, name, (start - $1) / $3, CAST(SUM(calls) AS BIGINT), CAST(SUM(refused) AS BIGINT) FROM audit_tallies
        WHERE span = $4 AND facet IN ('latency', 'outcome') AND start >= $1 AND start < $2 GROUP BY 1, 2, 3
    UNION ALL
    SELECT facet, name, 0, CAST(SUM(calls) AS BIGINT), CAST(SUM(refused) AS BIGINT) FROM audit_tallies
        WHERE span = $5 AND facet IN ('guard', 'tool', 'user') AND start >= $1 AND start < $2 GROUP BY 1, 2
    UNION ALL
    SELECT 'watermark', '', blocks, 0, 0 FROM audit_progress";

/// It ends with the current hour or day, in UTC.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, ToSchema)]
pub enum Period {
    #[default]
    #[serde(rename = "24h")]
    Day,
    #[serde(rename = "7d")]
    Week,
    #[serde(rename = "30d")]
    Month,
}

#[derive(Serialize, ToSchema)]
pub struct Overview {
    pub period: Period,
    pub total: Figures,
    /// Oldest first.
    pub series: Vec<Figures>,
    /// Calls by outcome. `refusals.counted` stands for refusals that have no record of their own.
    pub outcomes: BTreeMap<String, i64>,
    /// Calls by what a guard did.
    pub guards: BTreeMap<String, i64>,
    /// The busiest, in order.
    pub users: Vec<Busy>,
    pub tools: Vec<Busy>,
    /// Records that the figures leave out, because they are still being indexed.
    pub uncounted_records: i64,
}

#[derive(Default, Serialize, ToSchema)]
pub struct Figures {
    pub from: Time,
    pub to: Time,
    pub calls: i64,
    pub refused: i64,
    pub failed: i64,
    /// To within an eighth, of the calls that a tool answered and that needed no approval.
    pub p50_ms: Option<i64>,
    pub p95_ms: Option<i64>,
    #[serde(skip)]
    latencies: BTreeMap<i64, i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Busy {
    pub name: String,
    pub calls: i64,
    pub refused: i64,
}

impl Period {
    /// The span of the tallies that it is made of, how many of them, and the length of a step in its series.
    fn shape(self) -> (i64, i64, i64) {
        match self {
            Period::Day => (HOUR, 24, HOUR),
            Period::Week => (DAY, 7, 6 * HOUR),
            Period::Month => (DAY, 30, DAY),
        }
    }
}

impl Audit {
    pub async fn overview(&self, period: Period, now: Time) -> db::Result<Overview> {
        let (span, spans, step) = period.shape();
        let (from, to) = (floor(now, span).0 - (spans - 1) * span, floor(now, step).0 + step);
        let figures = |from: i64, to: i64| Figures { from: Time(from), to: Time(to), ..Figures::default() };
        let series = (from..to).step_by(step as usize).map(|start| figures(start, start + step)).collect();
        let mut sums = Sums { total: figures(from, to), series, ..Sums::default() };

        let query = sql(TALLIES).bind(from).bind(to).bind(step).bind(if step == DAY { DAY } else { HOUR }).bind(span);
        let mut indexed = 0;
        for (facet, name, place, calls, refused) in query.all::<(String, String, i64, i64, i64)>(&self.db).await? {
            match Facet::ALL.into_iter().find(|known| known.as_str() == facet) {
                Some(facet) => sums.add(facet, &name, place, calls, refused),
                None => indexed = place * BLOCK,
            }
        }
        let head = index::extent(&self.db).await?.head;
        let end = head.min(indexed + LONGEST_TAIL);
        for fact in Fact::between(&self.db, indexed, end).await?.iter().filter(|fact| (from..to).contains(&fact.time.0))
        {
            for count in fact.counts() {
                sums.add(count.facet, &count.name, (fact.time.0 - from) / step, count.calls, count.refused);
            }
        }
        Ok(sums.finish(period, head - end))
    }
}

#[derive(Default)]
struct Sums {
    total: Figures,
    series: Vec<Figures>,
    outcomes: BTreeMap<String, i64>,
    guards: BTreeMap<String, i64>,
    users: BTreeMap<String, (i64, i64)>,
    tools: BTreeMap<String, (i64, i64)>,
}

impl Sums {
    fn add(&mut self, facet: Facet, name: &str, place: i64, calls: i64, refused: i64) {
        let figures = self.series.get_mut(place as usize).into_iter().chain([&mut self.total]);
        match facet {
            Facet::Guard => *self.guards.entry(name.into()).or_default() += calls,
            Facet::Latency => {
                let millis = name.parse().unwrap_or(0);
                figures.for_each(|figures| *figures.latencies.entry(millis).or_default() += calls);
            }
            Facet::Outcome => {
                *self.outcomes.entry(name.into()).or_default() += calls;
                for figures in figures {
                    figures.calls += calls;
                    figures.refused += refused;
                    figures.failed += if outcome::FAILURES.contains(&name) { calls } else { 0 };
                }
            }
            Facet::Tool | Facet::User => {
                let names = if facet == Facet::Tool { &mut self.tools } else { &mut self.users };
                let sum = names.entry(name.into()).or_default();
                *sum = (sum.0 + calls, sum.1 + refused);
            }
        }
    }

    fn finish(self, period: Period, uncounted_records: i64) -> Overview {
        let Sums { mut total, mut series, mut outcomes, guards, users, tools } = self;
        for figures in series.iter_mut().chain([&mut total]) {
            (figures.p50_ms, figures.p95_ms) = (percentile(&figures.latencies, 50), percentile(&figures.latencies, 95));
        }
        outcomes.retain(|_, calls| *calls > 0);
        Overview {
            period,
            total,
            series,
            outcomes,
            guards,
            users: busiest(users),
            tools: busiest(tools),
            uncounted_records,
        }
    }
}

fn percentile(histogram: &BTreeMap<i64, i64>, percent: i64) -> Option<i64> {
    let (all, mut seen) = (histogram.values().sum::<i64>(), 0);
    histogram.iter().find_map(|(millis, calls)| {
        seen += calls;
        (seen * 100 >= all * percent).then_some(*millis)
    })
}

fn busiest(sums: BTreeMap<String, (i64, i64)>) -> Vec<Busy> {
    let mut all: Vec<Busy> = sums.into_iter().map(|(name, (calls, refused))| Busy { name, calls, refused }).collect();
    all.sort_by_key(|busy| -busy.calls);
    all.truncate(BUSIEST);
    all
}

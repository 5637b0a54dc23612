//! The admin's first page: how much is going through, and how the upstreams are doing.

use askama::Template;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::Response;
use http::StatusCode;
use serde::Deserialize;

use super::audit::{search, tone, written};
use super::chart::{Chart, Column, count, duration};
use super::state::OverviewPages;
use crate::admin::SOON;
use crate::audit::{Busy, Figures, GuardAction, Overview, Period, Shipping, UNRECORDED};
use crate::http::html::text::{self, ago, until};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::identity::ends::Ending;
use crate::upstream::Health;
use crate::util::clock::{self, Time};

const PERIODS: [(Period, &str, &str); 3] =
    [(Period::Day, "24h", "24 hours"), (Period::Week, "7d", "7 days"), (Period::Month, "30d", "30 days")];

#[derive(Deserialize)]
pub struct Chosen {
    #[serde(default)]
    period: Period,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    visitor: &'a Visitor,
    overview: Overview,
    upstreams: Vec<(String, Health)>,
    /// Zero for an auditor.
    waiting_tools: usize,
    without_reviewer: usize,
    endings: Vec<Ending>,
    shipping: Option<Shipping>,
    now: Time,
}

pub async fn show(
    State(pages): State<OverviewPages>,
    visitor: Visitor,
    chosen: Result<Query<Chosen>, QueryRejection>,
) -> Result<Response, Problem> {
    let unknown = |_| Problem::page(StatusCode::BAD_REQUEST, "There is no such period", "Choose 24h, 7d or 30d.");
    let now = clock::now();
    let overview = pages.audit.overview(chosen.map_err(unknown)?.period, now).await?;
    let with_health = |name: String| (name.clone(), pages.upstreams.overall_health(&name));
    let upstreams = pages.upstreams.names().map(with_health).collect();
    let waiting_tools = if visitor.is_admin() { pages.admin.tool_views.waiting() } else { 0 };
    let endings = pages.admin.ends.within(SOON, now).await?;
    let shipping = if pages.config.audit.ship.is_some() { Some(pages.audit.shipping().await?) } else { None };
    let without_reviewer = pages.approvals.count_without_reviewer(&visitor).await?;
    Ok(render(&OverviewPage {
        visitor: &visitor,
        overview,
        upstreams,
        waiting_tools,
        without_reviewer,
        endings,
        shipping,
        now,
    }))
}

impl OverviewPage<'_> {
    fn calls(&self) -> Chart {
        self.chart("Calls", "calls", count, |step| {
            (step.calls, step.failed, format!("{} in all, {} failed", count(step.calls), count(step.failed)))
        })
    }

    fn refusals(&self) -> Chart {
        self.chart("Refusals", "refusals", count, |step| (step.refused, 0, format!("{} refused", count(step.refused))))
    }

    fn share_refused(&self) -> String {
        format!("{:.1}%", self.overview.total.refused as f64 * 100.0 / self.overview.total.calls as f64)
    }

    fn latency(&self) -> Chart {
        self.chart("Latency", "latency", duration, |step| {
            let reading = format!("median {}, 95th percentile {}", time(&step.p50_ms), time(&step.p95_ms));
            // Under a millisecond is still something.
            let height = |millis: Option<i64>| millis.map_or(0, |millis| millis.max(1));
            (height(step.p95_ms), height(step.p50_ms), reading)
        })
    }

    fn chart(
        &self,
        name: &str,
        tone: &'static str,
        unit: fn(i64) -> String,
        values: fn(&Figures) -> (i64, i64, String),
    ) -> Chart {
        let column = |step| {
            let (whole, part, reading) = values(step);
            Column { label: self.label(step), whole, part, reading }
        };
        Chart::new(name, tone, &self.overview.series.iter().map(column).collect::<Vec<_>>(), unit)
    }

    /// Heading, column, the filter that finds a row's calls, and the rows.
    fn busiest(&self) -> [(&str, &str, &str, &[Busy]); 2] {
        let Overview { users, tools, .. } = &self.overview;
        [("Busiest people", "Person", "user", users), ("Busiest tools", "Tool", "tool", tools)]
    }

    fn label(&self, step: &Figures) -> String {
        let format = match self.overview.period {
            Period::Day => "%H:%M",
            Period::Week => "%a %H:%M",
            Period::Month => "%-d %b",
        };
        written(&step.from, format)
    }

    /// The period's records with this value.
    fn records(&self, field: &str, value: &str) -> String {
        let from = self.overview.total.from.to_string();
        match field {
            "user" => search([(field, value), ("kind", "call"), ("from", &from)]),
            "outcome" if value == UNRECORDED => search([("tool", value), ("from", &from)]),
            _ => search([(field, value), ("from", &from)]),
        }
    }

    fn records_of(&self, step: &Figures) -> String {
        search([("kind", "call"), ("from", &step.from.to_string()), ("to", &step.to.to_string())])
    }
}

fn time(millis: &Option<i64>) -> String {
    millis.map_or("–".into(), duration)
}

//! The pages that are timed, and what each must show.

use jiff::Timestamp;

use crate::common::database::MONTH;

pub enum Expected {
    /// A page of the records that meet this condition in SQL.
    Rows(String),
    Text(&'static str),
}

pub fn all(now: i64) -> Vec<(&'static str, String, Expected)> {
    use Expected::{Rows, Text};
    let day = |days: i64| Timestamp::from_millisecond(now - MONTH + days * 86_400_000).unwrap_or_default();
    let (busy, old) = ("user=person0@example.com", format!("from={}&to={}", day(1), day(2)));
    let searches = [
        ("Newest records", ""),
        ("A deep page", "cursor=1000"),
        ("The busiest person", busy),
        ("A person with one record in 5,000", "user=seldom@example.com"),
        ("A person with one old record", "user=rare@example.com"),
        ("A tool with one old record", "tool=rare_tool"),
        ("An approver's deletes", "approved_by=reviewer1@example.com&class=destructive"),
        ("Events", "kind=event"),
        ("One open intent among the closed", "outcome=outcome_unknown"),
        ("A busy person and a busy tool that never meet", &format!("{busy}&tool=server0_tool0")),
        (
            "Six common filters with no match",
            &format!("{busy}&tool=server0_tool0&kind=call&class=read&outcome=ok&from={}", day(0)),
        ),
        ("A day four weeks ago", &old),
        ("That day's refusals of one person", &format!("{old}&{busy}&outcome=refused")),
        ("A time before the first record", &format!("to={}", day(-1))),
        ("Text that is nowhere", "q=nowhere"),
        ("Text in one person's deletes", &format!("{busy}&class=destructive&q=nowhere")),
    ];
    let searches = searches.map(|(name, query)| (name, format!("/admin/audit?{query}"), Rows(condition(query))));
    let others = [
        ("One record", "/admin/audit/100", Text("rare@example.com")),
        ("Own calls, of someone with none", "/calls", Text("No calls yet")),
        ("Overview, 24 hours", "/admin?period=24h", Text("person0@example.com")),
        ("Overview, 7 days", "/admin?period=7d", Text("person0@example.com")),
        ("Overview, 30 days", "/admin?period=30d", Text("person0@example.com")),
        ("API: 200 records", "/api/v1/audit?limit=200&cursor=500000", Text(r#""next_cursor":""#)),
        ("API: overview, 30 days", "/api/v1/overview?period=30d", Text(r#""uncounted_records":0"#)),
    ];
    searches.into_iter().chain(others.map(|(name, address, expected)| (name, address.into(), expected))).collect()
}

/// What a search means, without the index.
fn condition(query: &str) -> String {
    let millis = |time: &str| time.parse().map_or(0, Timestamp::as_millisecond);
    let clauses = query.split('&').filter_map(|pair| pair.split_once('=')).map(|pair| match pair {
        ("cursor", seq) => format!("seq < {seq}"),
        ("from", time) => format!("time >= {}", millis(time)),
        ("to", time) => format!("time < {}", millis(time)),
        ("q", text) => format!("arguments LIKE '%{text}%'"),
        ("user", email) => format!("email = '{email}'"),
        ("tool", name) => format!("name = '{name}'"),
        ("outcome", "refused") => "outcome IN ('forbidden', 'rate_limited')".into(),
        (column, value) => format!("{column} = '{value}'"),
    });
    let is_shown = "NOT EXISTS (SELECT 1 FROM audit closing WHERE closing.intent = audit.seq)";
    clauses.chain([is_shown.into()]).collect::<Vec<_>>().join(" AND ")
}

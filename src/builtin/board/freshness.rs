//! Whether a board is still kept up.

use std::time::Duration;

use super::address::number;
use super::model::folded;
use super::{Board, Card, Kind, Moment, Value};
use crate::util::clock::Time;

pub const STALE_AFTER_DAYS: u64 = 14;
const DAY: Duration = Duration::from_secs(86_400);

/// A column or a ticked box of such a name means that no more work is due.
const FINISHED: [&str; 21] = [
    "done",
    "complete",
    "completed",
    "finished",
    "closed",
    "shipped",
    "released",
    "resolved",
    "cancelled",
    "canceled",
    "archive",
    "archived",
    "完成",
    "已完成",
    "完了",
    "已結束",
    "已结束",
    "已取消",
    "封存",
    "已關閉",
    "已关闭",
];
/// Cards are meant to wait here.
const WAITING: [&str; 13] = [
    "inbox",
    "backlog",
    "icebox",
    "ideas",
    "someday",
    "later",
    "todo",
    "notstarted",
    "待辦",
    "待办",
    "未開始",
    "未开始",
    "收件匣",
];
/// A date whose name has one of these is a deadline.
const DEADLINES: [&str; 8] = ["due", "deadline", "target", "截止", "到期", "期限", "交期", "死線"];
/// One whose name has one of these is a record of the past.
const RECORDS: [&str; 15] = [
    "creat", "edit", "updat", "modif", "start", "clos", "complet", "activity", "建立", "创建", "編輯", "编辑", "更新",
    "開始", "开始",
];

pub struct Freshness<'a> {
    pub days_idle: u64,
    pub is_stale: bool,
    pub newest: Option<&'a Card>,
    pub overdue: Vec<(&'a Card, &'a Moment)>,
    /// Each with its days in its column.
    pub stuck: Vec<(&'a Card, u64)>,
}

impl Board {
    pub fn freshness(&self, now: Time, stale_after_days: u64) -> Freshness<'_> {
        let days = |since: Time| now.since(since).as_secs() / DAY.as_secs();
        let named =
            |names: &[&str]| Vec::from_iter(self.schema.columns().iter().filter(|column| is_among(names, column)));
        let (finished, waiting, deadline) = (named(&FINISHED), named(&WAITING), self.deadline());
        let is_ticked = |(name, value): (&String, &Value)| *value == Value::Checkbox(true) && is_among(&FINISHED, name);
        let unfinished =
            self.open_cards().filter(|card| !finished.contains(&&card.column) && !card.values.iter().any(is_ticked));
        let overdue = unfinished.clone().filter_map(|card| {
            let Value::Date { start, end } = card.values.get(deadline?)? else { return None };
            let due = end.as_ref().unwrap_or(start);
            (due.time()? + if due.has_time() { Duration::ZERO } else { DAY } <= now).then_some((card, due))
        });
        let at_work = unfinished.filter(|card| !waiting.contains(&&card.column));
        let stuck =
            at_work.map(|card| (card, days(card.moved.or(card.edited).or(card.created).unwrap_or(self.changed))));
        Freshness {
            days_idle: days(self.changed),
            is_stale: days(self.changed) >= stale_after_days && self.open_cards().next().is_some(),
            newest: self.open_cards().max_by_key(|card| (card.created, number(&card.id))),
            overdue: overdue.collect(),
            stuck: stuck.filter(|(_, days)| *days >= stale_after_days).collect(),
        }
    }

    /// The date property that says when a card is due.
    pub fn deadline(&self) -> Option<&String> {
        let dates = self.schema.properties().iter().filter(|property| property.kind == Kind::Date);
        let mut names = dates.map(|property| &property.name);
        let has = |words: &[&str], name: &str| words.iter().any(|word| folded(name).contains(word));
        names.clone().find(|name| has(&DEADLINES, name)).or_else(|| names.find(|name| !has(&RECORDS, name)))
    }

    /// Those whose values [`Board::freshness`] looks at.
    pub fn freshness_properties(&self) -> Vec<String> {
        let boxes = self.schema.properties().iter().filter(|property| property.kind == Kind::Checkbox);
        boxes.map(|property| &property.name).filter(|name| is_finished(name)).chain(self.deadline()).cloned().collect()
    }
}

/// Where a new card goes. An imported board has its columns in any order.
pub(super) fn entrance(columns: &[String]) -> Option<&String> {
    let is_inbox = |column| is_among(&["inbox", "收件匣"], column);
    columns.iter().min_by_key(|column| (!is_inbox(column), !is_among(&WAITING, column), is_finished(column)))
}

pub(super) fn is_finished(column: &str) -> bool {
    is_among(&FINISHED, column)
}

/// Ignores case, spaces and emoji.
fn is_among(names: &[&str], name: &str) -> bool {
    names.contains(&&*folded(name).replace(|c: char| !c.is_alphanumeric(), ""))
}

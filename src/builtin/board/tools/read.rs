//! The tools that read.

use std::sync::Arc;

use serde_json::{Value, json};

use super::paging::{Page, Reports};
use super::params::*;
use super::scope::Scope;
use super::{locate, view};
use crate::builtin::board::address::{Address, board_name};
use crate::builtin::board::filter::Filter;
use crate::builtin::board::freshness::STALE_AFTER_DAYS;
use crate::builtin::board::model::pick;
use crate::builtin::board::size::{Budget, LARGEST_PAGE};
use crate::builtin::board::{Boards, Found, Kind, blocking, sql};
use crate::builtin::{BuiltinContext, Result, refused};

pub async fn list_boards(boards: &Arc<Boards>, context: &BuiltinContext, asked: ListBoards) -> Result<Value> {
    let mut scope = Scope::new(boards, context, asked.board.as_deref()).await?;
    let mut reports = Reports::new(&["columns"]);
    while let Some(board) = scope.next().await? {
        let boards = boards.clone();
        reports.push(blocking(move || view::summary(&boards, &board)).await?);
    }
    Ok(scope.complete(json!({ "boards": reports.all })))
}

pub async fn list_tasks(boards: &Boards, context: &BuiltinContext, asked: ListTasks) -> Result<Value> {
    let page = Page::new(asked.page, asked.page_size)?;
    let board = boards.open(&context.boards, &board_name(asked.board.as_deref())).await?;
    let column =
        asked.column.filter(|name| !name.trim().is_empty()).map(|name| board.schema.column(&name)).transpose()?;
    let all = board.places(|card| {
        card.archived == asked.archived.unwrap_or(false) && column.is_none_or(|only| card.column == *only)
    });
    let all = Filter::new(&board, &asked.properties.unwrap_or_default())?.apply(&board, all).await?;
    let places = page.of(&all);
    let briefs = board.briefs(places, &mut Budget::new(LARGEST_PAGE, places.len())).await?;
    let cards = places.iter().filter_map(|place| briefs.get(place)).map(view::brief);
    let mut reply = page.reply("tasks", cards.collect(), all.len());
    reply["board"] = board.name.as_str().into();
    Ok(reply)
}

pub async fn fetch(boards: &Boards, context: &BuiltinContext, asked: Fetch) -> Result<Value> {
    let id = asked.id.filter(|id| !id.trim().is_empty()).map(|id| Address::parse(&id));
    let (name, card) = locate(id.unwrap_or_default(), asked.board.as_deref())?;
    let property = asked.property.filter(|name| !name.trim().is_empty());
    let Some(id) = card else {
        if property.is_some() {
            return Err(refused("`property` is for a card. Give its `id`."));
        }
        let board = boards.open(&context.boards, &name).await?;
        let mut shown = view::definition(boards, &board);
        shown["sql_table"] = sql::create_table(&board).into();
        shown["example_query"] = sql::example(&board);
        return Ok(shown);
    };
    let mut found = boards.card(&context.boards, &name, &id).await?;
    let Found { board, schema, card, .. } = &mut found;
    if let Some(wanted) = property {
        let others = schema.properties().iter().filter(|property| !matches!(property.kind, Kind::Title | Kind::Status));
        let only = pick("property", &wanted, others, |property| &property.name)?;
        card.values.retain(|name, _| *name == only.name);
        card.body.clear();
        let mut shown = view::whole(boards, board, card);
        shown.as_object_mut().and_then(|members| members.remove("body"));
        return Ok(shown);
    }
    let mut shown = view::whole(boards, board, card);
    if let (Some(shown), Value::Object(activity)) =
        (shown.as_object_mut(), json!(boards.activity(&found, asked.page.unwrap_or(1)).await?))
    {
        shown.extend(activity);
    }
    Ok(shown)
}

pub async fn query(boards: &Boards, context: &BuiltinContext, asked: QueryDataSources) -> Result<Value> {
    let Statement { data_source_urls, query, params, mode: None | Some(Mode::Sql) } = asked.data;
    let sources = data_source_urls.filter(|urls| !urls.is_empty());
    let sources = sources.unwrap_or_else(|| vec![asked.board.unwrap_or_default()]);
    sql::query(boards, context, &sources, query, params.unwrap_or_default()).await
}

pub async fn check_freshness(boards: &Boards, context: &BuiltinContext, asked: CheckFreshness) -> Result<Value> {
    let (now, days) = (context.now, asked.stale_after_days.unwrap_or(STALE_AFTER_DAYS));
    let mut reports = Reports::new(&["newest_card", "overdue", "stuck"]);
    if let Some(other) = asked.compare_with.filter(|other| !other.trim().is_empty()) {
        let names = [asked.board.as_deref(), Some(&other)].map(board_name);
        let sides = [boards.open(&context.boards, &names[0]).await?, boards.open(&context.boards, &names[1]).await?];
        for board in sides.clone() {
            reports.push(blocking(move || view::freshness(&board, now, days)).await?);
        }
        let comparison = view::comparison(&sides).await?;
        return Ok(json!({ "stale_after_days": days, "boards": reports.all, "comparison": comparison }));
    }
    let mut scope = Scope::new(boards, context, asked.board.as_deref()).await?;
    while let Some(board) = scope.next().await? {
        reports.push(blocking(move || view::freshness(&board, now, days)).await?);
    }
    Ok(scope.complete(json!({ "stale_after_days": days, "boards": reports.all })))
}

//! One query's rows as JSON, as many as a reply holds.

use std::collections::HashSet;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};
use serde_json::{Map, Number, Value};

use super::bindable;
use crate::builtin::board::sql::wire::{Failure, LARGEST_REPLY, MAX_ROWS, MIB, Query, Response, Rows};

pub fn read(copy: &Connection, Query { sql, params }: Query) -> Response {
    // SQLite would stop reading there.
    if sql.contains('\0') {
        return Err(Failure::Sql("it holds a NUL character".into()));
    }
    let mut statement = copy.prepare(&sql)?;
    // The authorizer is not asked about VACUUM.
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(Failure::NotAllowed);
    }
    if params.len() != statement.parameter_count() {
        return Err(Failure::Parameters { wanted: statement.parameter_count(), given: params.len() });
    }
    let names = distinct(&Vec::from_iter(statement.column_names()));
    let mut rows = statement.query(params_from_iter(params.into_iter().map(bindable)))?;
    let (mut results, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.next()? {
        if results.len() == MAX_ROWS {
            return Ok(Rows { results, has_more: true });
        }
        let mut result = Map::new();
        for (place, name) in names.iter().enumerate() {
            let value = json(row.get_ref(place)?);
            bytes += name.len() + value.to_string().len() + r#""":,"#.len();
            if bytes > LARGEST_REPLY * MIB {
                return if results.is_empty() { Err(Failure::Size) } else { Ok(Rows { results, has_more: true }) };
            }
            result.insert(name.clone(), value);
        }
        results.push(result);
    }
    Ok(Rows { results, has_more: false })
}

/// A row is an object, so a second `Title` becomes `Title:1`, as it would in a subquery.
fn distinct(names: &[&str]) -> Vec<String> {
    let (mut taken, mut seen): (HashSet<_>, _) = (names.iter().map(|name| name.to_string()).collect(), HashSet::new());
    let own = names.iter().map(|name| match seen.insert(name) {
        true => name.to_string(),
        false => (1..).map(|n| format!("{name}:{n}")).find(|free| taken.insert(free.clone())).unwrap_or_default(),
    });
    own.collect()
}

fn json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => (number as i64).into(),
        // JSON has no infinity.
        ValueRef::Real(number) => Number::from_f64(number).map_or_else(|| number.to_string().into(), Value::Number),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => hex::encode(bytes).into(),
    }
}

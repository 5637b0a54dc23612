//! What a query may do.

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

use crate::builtin::board::sql::wire::{LARGEST_VALUE, MAX_MEMORY, MIB};

const TABLE_FUNCTIONS: [&str; 4] = ["json_each", "json_tree", "jsonb_each", "jsonb_tree"];
const SQLITES_OWN: [&str; 3] = ["sqlite_", "pragma_", "dbstat"];
/// These take code or pointers.
const FORBIDDEN_FUNCTIONS: [&str; 2] = ["load_extension", "fts3_tokenizer"];

pub fn limit_memory(copy: &Connection) -> rusqlite::Result<()> {
    let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let size: i64 = copy.query_row(size, [], |row| row.get(0))?;
    // The page cache adds under an eighth. The pragma can only lower the limit.
    copy.pragma_update(None, "hard_heap_limit", size + size / 8 + (MAX_MEMORY * MIB) as i64)
}

/// For the gateway's own changes, between two queries.
pub fn unseal(copy: &mut Connection) -> rusqlite::Result<()> {
    copy.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    copy.set_limit(Limit::SQLITE_LIMIT_LENGTH, i32::MAX)?;
    copy.pragma_update(None, "query_only", false)
}

pub fn seal(copy: &mut Connection, tables: Vec<String>) -> rusqlite::Result<()> {
    copy.pragma_update(None, "query_only", true)?;
    copy.set_limit(Limit::SQLITE_LIMIT_LENGTH, (LARGEST_VALUE * MIB) as i32)?;
    copy.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    copy.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    // Or a misspelt column in double quotes would be a string.
    copy.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    copy.authorizer(Some(move |asked: AuthContext<'_>| match permits(asked.action, &tables) {
        true => Authorization::Allow,
        false => Authorization::Deny,
    }))
}

fn permits(action: AuthAction<'_>, tables: &[String]) -> bool {
    match action {
        AuthAction::Select | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => !FORBIDDEN_FUNCTIONS.contains(&function_name),
        // Where rows are only counted, SQLite asks by the name as written, and also about a `WITH` table.
        AuthAction::Read { table_name, column_name: "" } => {
            !SQLITES_OWN.iter().any(|prefix| table_name.to_ascii_lowercase().starts_with(prefix))
        }
        AuthAction::Read { table_name, .. } => {
            TABLE_FUNCTIONS.contains(&table_name) || tables.iter().any(|table| table == table_name)
        }
        _ => false,
    }
}

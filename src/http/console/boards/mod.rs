//! Boards as columns of cards. A person sees those that `list_tasks` would show them, and changes them as the tools do.

pub mod card;
pub mod columns;
pub mod edit;
mod fields;
pub mod import;
pub mod list;

use std::time::Instant;

use http::StatusCode;
use serde_json::Value;

use super::as_tool::unavailable;
use super::state::BoardPages;
use crate::audit::{self, CallRecord};
use crate::builtin::board::{self, Boards};
use crate::builtin::{self, BuiltinContext};
use crate::http::html::{Problem, Visitor};
use crate::policy::{Arguments, Decision, Partitions};
use crate::util::clock;

impl BoardPages {
    fn boards(&self, visitor: &Visitor) -> Result<(&Boards, Partitions), Problem> {
        let catalog = self.upstreams.catalog();
        let tool = catalog.view(&visitor.signed_in()?.id, None).tool("board_list_tasks");
        let (boards, tool) = self.upstreams.boards().zip(tool).ok_or_else(Problem::not_found)?;
        Ok((boards, self.policies.get().partitions(&visitor.member, &**tool, &Arguments::of("{}"), Decision::Allow)))
    }

    fn offers(&self, visitor: &Visitor, tool: &str, board: &str) -> bool {
        self.as_tool.offers_on(visitor, &format!("{}_{tool}", board::NAME), board)
    }

    /// Runs a tool as the person, and records it as their call. The inner error says why nothing was changed.
    async fn call(&self, visitor: &Visitor, tool: &str, arguments: Value) -> Result<Result<Value, String>, Problem> {
        let (user, boards) = (visitor.signed_in()?, self.upstreams.boards().ok_or_else(Problem::not_found)?);
        let (name, text, started) = (format!("{}_{tool}", board::NAME), arguments.to_string(), Instant::now());
        let allowed = match self.as_tool.admit(visitor, &name, &arguments).await {
            Err(Problem::Page { message, .. }) => return Ok(Err(message)),
            allowed => allowed?,
        };
        let mut record = CallRecord {
            time: clock::now(),
            email: user.email.clone(),
            client: visitor.by()?.door,
            tool: name,
            class: Some(allowed.class.as_str()),
            arguments: audit::redact(&text, false),
            ..CallRecord::default()
        };
        record.note("role", allowed.role);
        record.intent = Some(self.audit.commit(record.to_intent()).await.map_err(|_| unavailable())?);
        let context = BuiltinContext {
            user_id: user.id.clone(),
            email: user.email.clone(),
            is_admin: visitor.is_admin(),
            boards: allowed.access.partitions,
            tested_arguments: allowed.access.tested_arguments,
            now: record.time,
            arguments: text.into(),
            detail: Default::default(),
            approved_loss: None,
            has_loss_changed: Default::default(),
        };
        let answer = match board::call_from_page(boards, &context, tool).await {
            Ok(reply) => Ok(reply),
            Err(builtin::Problem::Refused(why)) => Err(why),
            // Its intent then reads as an unknown outcome.
            Err(builtin::Problem::Db(error)) => return Err(error.into()),
        };
        record.detail.append(&mut context.detail.lock());
        let record = record.finish(if answer.is_ok() { "ok" } else { "tool_error" }, clock::millis(started.elapsed()));
        self.audit.commit(record).await.map_err(|_| unavailable())?;
        Ok(answer)
    }
}

impl From<builtin::Problem> for Problem {
    fn from(problem: builtin::Problem) -> Problem {
        match problem {
            builtin::Problem::Refused(why) => Problem::page(StatusCode::NOT_FOUND, "That cannot be shown", why),
            builtin::Problem::Db(error) => error.into(),
        }
    }
}

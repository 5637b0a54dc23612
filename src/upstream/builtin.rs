//! The built-in rmcp servers, whose calls run in this process.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcMessage, RequestId,
};
use rmcp::service::serve_directly;
use rmcp::transport::OneshotTransport;
use rmcp::{RoleServer, ServerHandler};
use serde_json::{Map, Value, json};

use super::{Answer, Dispatch, Failure, Tool};
use crate::audit::Audit;
use crate::builtin::board::{self, Boards};
use crate::builtin::notes::{self, Notes};
use crate::builtin::{BuiltinContext, Loss};
use crate::config::{Builtin, Config};
use crate::db::{self, Db};
use crate::mcp::{Call, CallResult, Kind, RpcError};
use crate::policy::Permitted;
use crate::util::clock;

/// Each is `None` where it is switched off.
pub struct Servers {
    pub boards: Option<Arc<Boards>>,
    pub notes: Option<Arc<Notes>>,
}

impl Servers {
    pub fn new(config: &Arc<Config>, db: &Db, audit: &Audit) -> Servers {
        let is_on = |server| config.builtin.contains(&server);
        Servers {
            boards: is_on(Builtin::Board).then(|| Arc::new(Boards::new(config.clone(), db.clone()))),
            notes: is_on(Builtin::Notes).then(|| Arc::new(Notes::new(config.clone(), db.clone(), audit.clone()))),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.boards.iter().map(|_| board::NAME).chain(self.notes.iter().map(|_| notes::NAME))
    }

    /// `detail` gains what the tool has noted for the audit.
    pub async fn call(
        &self,
        permit: &Permitted<Tool>,
        Dispatch { caller, call, channel, may_send, has_left, .. }: Dispatch<'_>,
        approved_loss: Option<&str>,
        detail: &mut Map<String, Value>,
    ) -> Result<Answer, Failure> {
        may_send().await?;
        has_left.store(true, Ordering::Relaxed);
        let (tool, access) = (permit.tool(), permit.access());
        let context = BuiltinContext {
            email: caller.email.clone(),
            is_admin: access.is_admin,
            boards: access.boards.clone(),
            now: clock::now(),
            argument_bytes: call.arguments().len(),
            detail: Default::default(),
            approved_loss: approved_loss.map(String::from),
            has_loss_changed: Default::default(),
        };
        let answer = match (&*tool.upstream, &self.boards, &self.notes) {
            (board::NAME, Some(boards), _) => ask(board::Server(boards.clone()), tool, context.clone(), call).await,
            (notes::NAME, _, Some(notes)) => ask(notes::Server(notes.clone()), tool, context.clone(), call).await,
            _ => Err(Failure::NotRun("it is switched off".into())),
        };
        detail.append(&mut context.detail.lock());
        if context.has_loss_changed.load(Ordering::Relaxed) {
            has_left.store(false, Ordering::Relaxed);
            return Err(Failure::ApprovalOutdated);
        }
        if let Ok(Answer::Result(result)) = &answer {
            channel.cancelled.run_until_cancelled(channel.memory.hold_reply(result.as_str().len())).await;
        }
        answer
    }

    pub async fn preview(&self, tool: &str, arguments: &str) -> db::Result<Option<Loss>> {
        match (tool.split_once('_'), &self.boards, &self.notes) {
            (Some((board::NAME, tool)), Some(boards), _) => boards.preview(tool, arguments).await,
            (Some((notes::NAME, tool)), _, Some(notes)) => notes.preview(tool, arguments).await,
            _ => Ok(None),
        }
    }
}

/// Its name, and its `tools/list` as JSON text.
pub fn listing(server: Builtin) -> (&'static str, String) {
    match server {
        Builtin::Board => (board::NAME, board::Server::listing()),
        Builtin::Notes => (notes::NAME, notes::Server::listing()),
    }
}

async fn ask(server: impl ServerHandler, tool: &Tool, context: BuiltinContext, call: &Call) -> Result<Answer, Failure> {
    if call.kind != Kind::Tool {
        return Ok(Answer::Error(json!(RpcError::invalid_params("this server has only tools")).to_string()));
    }
    let params = match serde_json::from_str(call.arguments()) {
        Ok(arguments) => CallToolRequestParams::new(tool.own_name.clone()).with_arguments(arguments),
        Err(error) => {
            return Ok(Answer::Error(
                json!(RpcError::invalid_params(format!("unreadable arguments: {error}"))).to_string(),
            ));
        }
    };
    let mut request = CallToolRequest::new(params);
    request.extensions.insert(context);
    let message = ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), RequestId::Number(0));

    let (transport, mut replies) = OneshotTransport::<RoleServer>::new(message);
    let _running = serve_directly(server, transport, None);
    let stopped = || Failure::MayHaveRun("it stopped without an answer".into());
    loop {
        match replies.recv().await.ok_or_else(stopped)? {
            JsonRpcMessage::Response(response) => {
                return CallResult::open(json!(response.result).to_string()).map(Answer::Result).ok_or_else(stopped);
            }
            JsonRpcMessage::Error(reply) if reply.error.code == ErrorCode::INTERNAL_ERROR => {
                return Err(Failure::Database { was_sent: true });
            }
            JsonRpcMessage::Error(reply) => return Ok(Answer::Error(json!(reply.error).to_string())),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => {}
        }
    }
}

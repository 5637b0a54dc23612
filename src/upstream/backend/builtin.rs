//! The built-in rmcp servers, whose calls run in this process.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcMessage, RequestId,
};
use rmcp::service::serve_directly;
use rmcp::transport::OneshotTransport;
use rmcp::{RoleServer, ServerHandler};
use serde_json::json;

use super::{Backend, Dispatch, Fault, SharedReply};
use crate::audit::Audit;
use crate::builtin::board::{self, Boards};
use crate::builtin::notes::{self, Notes};
use crate::builtin::{BuiltinContext, Loss};
use crate::config::{Builtin, Config};
use crate::crypto::Token;
use crate::db::{self, Db};
use crate::mcp::{Call, Kind, Object, Reply, RpcError};
use crate::search::Encoder;
use crate::upstream::{Failure, Tool};
use crate::util::clock;

/// Each is `None` where it is switched off.
pub struct Servers {
    pub boards: Option<Arc<Boards>>,
    pub notes: Option<Arc<Notes>>,
}

impl Servers {
    pub fn new(config: &Arc<Config>, db: &Db, audit: &Audit, encoder: Option<Arc<Encoder>>) -> Servers {
        let is_on = |server| config.builtin.contains(&server);
        Servers {
            boards: is_on(Builtin::Board).then(|| Arc::new(Boards::new(config.clone(), db.clone()))),
            notes: is_on(Builtin::Notes)
                .then(|| Arc::new(Notes::new(config.clone(), db.clone(), audit.clone(), encoder))),
        }
    }

    /// Each with its upstream's name.
    pub fn all(&self) -> impl Iterator<Item = (&'static str, &dyn Backend)> {
        let boards = self.boards.iter().map(|boards| (board::NAME, boards as &dyn Backend));
        boards.chain(self.notes.iter().map(|notes| (notes::NAME, notes as &dyn Backend)))
    }

    pub fn named(&self, name: &str) -> Option<&dyn Backend> {
        self.all().find_map(|(own, backend)| (own == name).then_some(backend))
    }
}

macro_rules! backend {
    ($state:ty, $server:path) => {
        impl Backend for Arc<$state> {
            fn list<'a>(&'a self, _: &'a Object, _: Option<&'a Token>) -> BoxFuture<'a, Result<Object, Fault>> {
                Box::pin(async { Ok(Object::open(<$server>::listing()).unwrap_or_default()) })
            }

            fn preview<'a>(
                &'a self,
                user_id: &'a str,
                tool: &'a str,
                arguments: &'a str,
            ) -> BoxFuture<'a, db::Result<Option<Loss>>> {
                Box::pin(<$state>::preview(self, user_id, tool, arguments))
            }

            fn call<'a>(
                &'a self,
                dispatch: Dispatch<'a>,
                _: Option<&'a Token>,
                _: Duration,
            ) -> BoxFuture<'a, Result<SharedReply, Fault>> {
                Box::pin(async move { Ok(call($server(self.clone()), dispatch).await?) })
            }
        }
    };
}

backend!(Boards, board::Server);
backend!(Notes, notes::Server);

async fn call(server: impl ServerHandler, dispatch: Dispatch<'_>) -> Result<SharedReply, Failure> {
    let Dispatch { permit, caller, call, channel, approved_loss, may_send, has_left, detail, .. } = dispatch;
    may_send.check().await?;
    has_left.store(true, Ordering::Relaxed);
    let context = BuiltinContext {
        user_id: caller.user_id.clone(),
        email: caller.email.clone(),
        is_admin: permit.access().is_admin,
        boards: permit.access().partitions.clone(),
        tested_arguments: permit.access().tested_arguments.clone(),
        now: clock::now(),
        arguments: call.arguments().into(),
        detail: Default::default(),
        approved_loss: approved_loss.map(String::from),
        has_loss_changed: Default::default(),
    };
    let reply = ask(server, permit.tool(), context.clone(), call).await;
    detail.lock().append(&mut context.detail.lock());
    if context.has_loss_changed.load(Ordering::Relaxed) {
        has_left.store(false, Ordering::Relaxed);
        return Err(Failure::ApprovalOutdated);
    }
    if let Ok(Reply::Result(result)) = &reply {
        channel.cancelled.run_until_cancelled(channel.memory.hold_reply(result.len())).await;
    }
    Ok(reply?.map(Into::into))
}

async fn ask(server: impl ServerHandler, tool: &Tool, context: BuiltinContext, call: &Call) -> Result<Reply, Failure> {
    if call.kind != Kind::Tool {
        return Ok(RpcError::invalid_params("this server has only tools").into());
    }
    let params = match serde_json::from_str(call.arguments()) {
        Ok(arguments) => CallToolRequestParams::new(tool.own_name.clone()).with_arguments(arguments),
        Err(error) => return Ok(RpcError::invalid_params(format!("unreadable arguments: {error}")).into()),
    };
    let mut request = CallToolRequest::new(params);
    request.extensions.insert(context);
    let message = ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), RequestId::Number(0));

    let (transport, mut replies) = OneshotTransport::<RoleServer>::new(message);
    let _running = serve_directly(server, transport, None);
    let stopped = || Failure::MayHaveRun("it stopped without an answer".into());
    loop {
        match replies.recv().await.ok_or_else(stopped)? {
            JsonRpcMessage::Response(response) => return Ok(Reply::Result(json!(response.result).to_string())),
            JsonRpcMessage::Error(reply) if reply.error.code == ErrorCode::INTERNAL_ERROR => {
                return Err(Failure::Database { was_sent: true });
            }
            JsonRpcMessage::Error(reply) => return Ok(Reply::Error(json!(reply.error).to_string())),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => {}
        }
    }
}

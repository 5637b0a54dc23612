//! Runs one call on a built-in rmcp server, in this process.

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcMessage, RequestId,
};
use rmcp::service::serve_directly;
use rmcp::transport::OneshotTransport;
use rmcp::{RoleServer, ServerHandler};
use serde_json::{Map, Value, json};

use super::{Answer, Failure, Tool};
use crate::builtin::Visit;
use crate::clock;
use crate::identity::Caller;
use crate::mcp::{Call, CallResult, Kind, RpcError};
use crate::policy::Permit;

/// `detail` gains what the tool has noted for the audit.
pub async fn call(
    server: impl ServerHandler,
    permit: &Permit<Tool>,
    caller: &Caller,
    call: &Call,
    detail: &mut Map<String, Value>,
) -> Result<Answer, Failure> {
    let (email, boards) = (caller.email.clone(), permit.boards().clone());
    let visit =
        Visit { email, boards, now: clock::now(), argument_bytes: call.arguments().len(), detail: Default::default() };
    let answer = ask(server, permit.tool(), visit.clone(), call).await;
    detail.append(&mut visit.detail.lock());
    answer
}

async fn ask(server: impl ServerHandler, tool: &Tool, visit: Visit, call: &Call) -> Result<Answer, Failure> {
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
    request.extensions.insert(visit);
    let message = ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), RequestId::Number(0));

    let (transport, mut replies) = OneshotTransport::<RoleServer>::new(message);
    let _running = serve_directly(server, transport, None);
    let stopped = || Failure::MayHaveRun("it stopped without an answer".into());
    loop {
        match replies.recv().await.ok_or_else(stopped)? {
            JsonRpcMessage::Response(response) => {
                return CallResult::parse(json!(response.result).to_string()).map(Answer::Result).ok_or_else(stopped);
            }
            JsonRpcMessage::Error(reply) if reply.error.code == ErrorCode::INTERNAL_ERROR => {
                return Err(Failure::Database { was_sent: true });
            }
            JsonRpcMessage::Error(reply) => return Ok(Answer::Error(json!(reply.error).to_string())),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => {}
        }
    }
}

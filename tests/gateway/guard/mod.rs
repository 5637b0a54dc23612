//! A role's guards, and the flags on definitions.

mod definitions;
mod destinations;
mod secrets;

use std::future::ready;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::*;

const ASKS: &str = "confirmation_required";
const EVE: &str = "eve@evil.example";

/// `get_item` gives what `result` holds. The other tools echo their arguments, and `add_draft` is of a closed world.
struct Scene {
    team: Team,
    result: Arc<Mutex<String>>,
}

fn policy(guard: &str) -> String {
    format!(
        "[roles.editor]\nread = 'allow'\nwrite = 'allow'\ndestructive = 'confirm'\nquota = ['9999/min']\nguard = {{ {guard} }}\n"
    )
}

impl Scene {
    async fn with(policy: &str) -> Scene {
        let (shop, result) = (Upstream::start(Era::Modern).await, Arc::new(Mutex::new(String::new())));
        let mut draft = tool("add_draft", "write");
        draft["annotations"]["openWorldHint"] = false.into();
        let all = [("get_item", "read"), ("get_page", "read"), ("add_item", "write"), ("delete_item", "destructive")];
        shop.set_tools(all.map(|(name, class)| tool(name, class)).into_iter().chain([draft]).collect());
        let given = result.clone();
        shop.on("get_item", move |seen| ready(seen.reply(&*given.lock())));
        Scene { team: Team::before(shop, "", policy).await, result }
    }

    async fn gives(&self, result: impl ToString) -> Answer {
        *self.result.lock() = result.to_string();
        self.team.ann.call("shop_get_item", "{}").await
    }

    async fn reads(&self, data: Value) {
        assert_eq!(self.gives(json!({ "content": [], "structuredContent": data })).await.outcome(), "ok");
    }

    async fn send(&self, to: &str) -> Answer {
        self.team.ann.call("shop_add_item", json!({ "to": [to] })).await
    }

    async fn sends(&self, to: &str) -> String {
        self.send(to).await.outcome()
    }

    async fn last_detail(&self, tool: &str) -> Value {
        self.team.gateway.calls(tool).await.pop().unwrap()["detail"].take()
    }

    async fn apply(&self, policy: &str) {
        self.team.gateway.apply_policy(policy).await;
    }
}

//! The usual cast: a gateway in front of the upstream `shop`, and Ann, who has the role `editor`.

use std::fmt::Display;

use serde_json::{Value, json};

use super::{Answer, Browser, Editor, Era, Gateway, Upstream, eventually};

pub const ANN: &str = "ann@example.com";
pub const BOB: &str = "bob@example.com";

pub struct Team {
    pub gateway: Gateway,
    pub shop: Upstream,
    pub ann: Editor,
}

/// A call that waits for a person.
#[derive(Debug, PartialEq)]
pub struct Asked {
    pub id: String,
    pub url: String,
}

impl Team {
    pub async fn start() -> Team {
        Team::with("", "").await
    }

    pub async fn with(settings: &str, policy: &str) -> Team {
        Team::before(Upstream::start(Era::Modern).await, settings, policy).await
    }

    /// Returns once the shop's tools are known. `settings` may add to its table, as `upstreams.shop.KEY`.
    pub async fn before(shop: Upstream, settings: &str, policy: &str) -> Team {
        let mut gateway = Gateway::stopped(&format!("upstreams.shop.url = \"{}\"\n{settings}", shop.url)).await;
        if !policy.is_empty() {
            gateway.apply_policy(policy).await;
        }
        gateway.serve().await;
        let ann = gateway.editor(ANN, "editor").await;
        // The log tells without a call, which would be in the audit.
        let is_up = |line: &str| line.contains("upstream is up") && line.contains("shop");
        eventually("the shop is up", async || gateway.log().lines().any(is_up)).await;
        Team { gateway, shop, ann }
    }

    /// Another grant of Ann's.
    pub async fn ann_with_scope(&self, scope: &str) -> Editor {
        self.gateway.editor_with(&self.gateway.run(&["token", "create", ANN, "--scope", scope]).await)
    }

    /// Ann calls `shop_delete_item`, and is given a link.
    pub async fn ask(&self, arguments: impl Display) -> Asked {
        self.ann.call("shop_delete_item", arguments).await.asked()
    }

    pub async fn decide(&self, asked: &Asked, decision: &str) {
        assert_eq!(self.gateway.browser(ANN).await.decide(&asked.url, decision).await.status, 200);
    }

    pub async fn approved(&self, arguments: impl Display) -> Asked {
        let asked = self.ask(arguments).await;
        self.decide(&asked, "approve").await;
        asked
    }

    /// Ann approves a call, with these fields of an allowance, and it runs.
    pub async fn allow(&self, browser: &mut Browser, arguments: impl Display, fields: &[(&str, &str)]) {
        let asked = self.ask(arguments).await;
        let page = browser.post(&asked.url, &[fields, &[("decision", "approve")]].concat()).await;
        assert!(page.html.contains("Allowed for a while"), "{}", page.html);
        self.ann.run_approved(&asked).await.ok();
    }

    /// The audit's lines for one event.
    pub async fn events(&self, name: &str) -> Vec<Value> {
        self.gateway.audit().await.into_iter().filter(|line| line["event"] == name).collect()
    }

    /// The audit's outcomes for one tool, oldest first.
    pub async fn outcomes(&self, tool: &str) -> Vec<String> {
        self.gateway.calls(tool).await.iter().map(|line| line["outcome"].as_str().unwrap().into()).collect()
    }

    /// Has the gateway fetch the list now, and waits until it has the definition that holds `marker`.
    pub async fn change_tools(&self, tools: Value, marker: &str) {
        self.shop.set_tools(tools);
        self.gateway.run(&["tools", "list"]).await;
        let list = async || self.ann.request("tools/list", json!({})).await.text;
        eventually("the new tools are listed", async || list().await.contains(marker)).await;
    }
}

impl Editor {
    pub async fn run_approved(&self, asked: &Asked) -> Answer {
        self.call("postern_run_approved", json!({ "approval_id": asked.id })).await
    }

    pub async fn own_status(&self) -> Value {
        self.call("postern_status", "{}").await.ok().clone()
    }

    /// Its entry in `tools/list`, or null.
    pub async fn listed(&self, name: &str) -> Value {
        let list = self.request("tools/list", json!({})).await;
        list.result()["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).cloned().unwrap_or_default()
    }
}

impl Answer {
    pub fn asked(&self) -> Asked {
        let refusal = self.refusal();
        assert_eq!(refusal["code"], "confirmation_required", "{}", self.text);
        let text = |key: &str| refusal[key].as_str().unwrap().to_owned();
        Asked { id: text("approval_id"), url: text("approval_url") }
    }
}

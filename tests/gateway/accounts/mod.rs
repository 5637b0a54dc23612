//! Each user's own account at an upstream that has its own OAuth.

mod connecting;
mod dialects;
mod keys;
mod notion;
mod registering;
mod renewal;
mod revoking;
mod scopes;
mod stored;
mod tokens;
mod using;

use serde_json::Value;
use url::Url;

use crate::harness::*;
use notion::Notion;

struct Scene {
    gateway: Gateway,
    notion: Notion,
    ann: Person,
}

struct Person {
    editor: Editor,
    browser: Browser,
}

impl Scene {
    /// `settings` goes on from the upstream's table.
    async fn start(era: Era, settings: &str) -> Scene {
        let notion = Notion::start(era).await;
        let table = notion.library.server.named("notion");
        let gateway = Gateway::start(&format!("{table}auth = \"oauth\"\n{settings}")).await;
        Scene { ann: Person::join(&gateway, ANN).await, gateway, notion }
    }

    async fn connected(era: Era) -> Scene {
        let mut scene = Scene::start(era, "").await;
        scene.ann.connect(&scene.notion, "ann").await;
        scene
    }
}

impl Person {
    async fn join(gateway: &Gateway, email: &str) -> Person {
        Person { editor: gateway.editor(email, "editor").await, browser: gateway.browser(email).await }
    }

    /// The upstream's entry in `postern_status`.
    async fn status(&self) -> Value {
        let status = self.editor.own_status().await;
        status["upstreams"].as_array().unwrap().iter().find(|upstream| upstream["name"] == "notion").unwrap().clone()
    }

    /// Presses Connect on the home page.
    async fn begin(&mut self) -> Page {
        let home = self.browser.get("/").await;
        let link = home.html.split('"').find(|part| part.contains("/connect/notion?"));
        self.browser.get(link.expect("no Connect button")).await
    }

    /// Gets as far as the callback, and does not open it.
    async fn callback(&mut self, notion: &Notion, who: &str) -> Url {
        notion.consent(&self.begin().await, who).await
    }

    async fn connect(&mut self, notion: &Notion, who: &str) {
        let callback = self.callback(notion, who).await;
        let home = self.browser.get(callback.as_str()).await;
        assert!(home.is_home(), "{}", home.html);
        eventually("the account is up", async || self.status().await["state"] == "up").await;
    }

    async fn disconnect(&mut self) {
        let home = self.browser.get("/").await;
        assert!(home.html.contains(">Disconnect<"));
        assert_eq!(self.browser.submit(&home, "/connect/notion/disconnect", &[]).await.status, 200);
    }

    /// The account that a call runs as, or the refusal's code.
    async fn search(&self) -> String {
        let answer = self.editor.call("notion_search", "{}").await;
        answer.result()["structuredContent"]["account"].as_str().map_or_else(|| answer.outcome(), String::from)
    }
}

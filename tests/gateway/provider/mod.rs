//! The team's identity provider.

mod claims;
mod enterprise;
mod passwords;
mod people;
mod recheck;
mod sign_in;
mod stand_in;
mod vendors;

use serde_json::{Value, json};

use crate::harness::*;
use stand_in::{Provider, SECRET};

const USUAL: &str = "oidc.default_role = 'viewer'\noidc.groups_claim = 'groups'\n";
const POLICY: &str =
    "groups.writers.roles = ['editor']\ngroups.owners.roles = ['admin']\ngroups.local.roles = ['viewer']";

/// A gateway, and a provider that knows Ann as `ann`.
struct Scene {
    gateway: Gateway,
    provider: Provider,
}

impl Scene {
    async fn start(settings: &str) -> Scene {
        let mut scene = Scene { gateway: Gateway::stopped("").await, provider: Provider::start().await };
        scene.provider.set("ann", ANN, &[]);
        scene.configure(settings);
        scene.gateway.apply_policy(POLICY).await;
        scene.gateway.serve().await;
        scene
    }

    fn configure(&self, settings: &str) {
        let client = format!("oidc.client_id = 'postern'\noidc.client_secret = '{SECRET}'\noidc.name = 'Acme'");
        self.gateway.write("postern.toml", &format!("oidc.issuer = '{}'\n{client}\n{settings}", self.provider.issuer));
    }

    async fn restart_with(&mut self, settings: &str) {
        self.gateway.kill().await;
        self.configure(settings);
        self.gateway.serve().await;
    }

    /// Starts again as if it were this much later.
    async fn hours_pass(&mut self, hours: u32) {
        self.gateway.kill().await;
        let age = format!("UPDATE provider_accounts SET confirmed_at = confirmed_at - {}", hours * 3_600_000);
        self.gateway.database.run(&age).await;
        self.gateway.serve().await;
    }

    /// A new browser opens `address`, and presses the provider's button.
    async fn leave(&self, address: &str) -> (Browser, Page) {
        let mut browser = Browser::new(&self.gateway.url);
        let page = browser.get(address).await;
        assert!(page.html.contains("Continue with Acme"), "{}", page.html);
        let away = browser.submit(&page, "/sign-in/provider", &[]).await;
        (browser, away)
    }

    async fn try_sign_in(&self, subject: &str) -> (Browser, Page) {
        let (mut browser, away) = self.leave("/sign-in").await;
        let page = browser.get(&self.provider.authorize(&away.url, subject)).await;
        (browser, page)
    }

    async fn sign_in(&self, subject: &str) -> Browser {
        let (browser, page) = self.try_sign_in(subject).await;
        assert!(page.is_home(), "{}\n{}", page.html, self.gateway.log());
        browser
    }

    async fn is_refused(&self, subject: &str, status: u16, why: &str) {
        let (mut browser, page) = self.try_sign_in(subject).await;
        assert!(page.status == status && page.html.contains(why), "{}: {}", page.status, page.html);
        assert!(!crate::pages::is_signed_in(&mut browser).await);
    }

    async fn script(&self, email: &str) -> Editor {
        self.gateway.editor_with(&self.gateway.run(&["token", "create", email]).await)
    }

    async fn people(&self) -> Value {
        serde_json::from_str(&self.gateway.run(&["user", "list", "--json"]).await).unwrap()
    }
}

async fn status(editor: &Editor) -> u16 {
    editor.request("tools/list", json!({})).await.status
}

async fn may_write(editor: &Editor) -> bool {
    editor.call("board_add_inbox", json!({ "task": "Rotate the keys" })).await.outcome() == "ok"
}

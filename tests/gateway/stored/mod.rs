//! Upstreams that an admin adds while Postern runs.

mod changes;
mod doors;
mod guard;
mod import;
mod secrets;

use serde_json::{Value, json};

use crate::harness::*;

const LOOPBACK: &str = "network.upstreams = ['127.0.0.1/32']\n";

/// A gateway that may reach the shop, and does not have it yet.
struct Scene {
    gateway: Gateway,
    api: Api,
    shop: Upstream,
    ann: Editor,
}

impl Scene {
    async fn start() -> Scene {
        let gateway = Gateway::start(LOOPBACK).await;
        let (api, ann) = (gateway.admin_api().await, gateway.editor(ANN, "editor").await);
        Scene { gateway, api, ann, shop: Upstream::start(Era::Modern).await }
    }

    async fn with_shop() -> Scene {
        let scene = Scene::start().await;
        scene.add(json!({ "name": "shop", "url": scene.shop.url })).await;
        scene
    }

    /// Returns once the shop's tools are known.
    async fn add(&self, draft: Value) {
        assert_eq!(self.api.send("POST", "/upstreams", draft).await.0, 201);
        assert_eq!(self.test().await["health"]["state"], "up");
    }

    async fn test(&self) -> Value {
        self.api.ok("POST", "/upstreams/shop/test", Value::Null).await
    }

    async fn has_shop(&self) -> bool {
        !self.ann.listed("shop_get_item").await.is_null()
    }

    async fn events(&self, name: &str) -> Vec<Value> {
        self.gateway.audit().await.into_iter().filter(|line| line["event"] == name).collect()
    }

    async fn restart_with(&mut self, settings: &str) {
        self.gateway.kill().await;
        self.gateway.write("postern.toml", settings);
        self.gateway.serve().await;
    }
}

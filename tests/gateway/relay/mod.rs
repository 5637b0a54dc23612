//! Resources, prompts, notifications and questions, between each era of editor and of upstream.

mod changes;
mod questions;
mod reading;

use crate::harness::*;

/// Ann's quota refills too slowly to blur a count. The role `outsider` reaches `docs` only.
const POLICY: &str = r#"
[roles.editor]
read = "allow"
write = "allow"
destructive = "confirm"
quota = ["50/day"]

[roles.outsider]
read = "allow"
upstreams = ["docs"]
"#;

struct Scene {
    team: Team,
    shop: Library,
    docs: Library,
}

impl Scene {
    async fn start(era: Era) -> Scene {
        Scene::with(era, "").await
    }

    /// Everyone uses the shop's one legacy session.
    async fn shared() -> Scene {
        Scene::with(Era::Legacy, "upstreams.shop.shared = true").await
    }

    async fn with(era: Era, settings: &str) -> Scene {
        let (shop, docs) = (Library::start(era, "shop").await, Library::start(era, "docs").await);
        let settings = format!("upstreams.docs.url = \"{}\"\n{settings}", docs.server.url);
        let team = Team::before(shop.server.clone(), &settings, POLICY).await;
        eventually("both are listed", async || team.ann.entries("prompts/list", "name").await.len() == 2).await;
        Scene { team, shop, docs }
    }

    /// How much of her quota Ann has used.
    async fn spent(&self) -> u64 {
        50 - self.team.ann.own_status().await["quota"][0]["remaining"].as_u64().unwrap()
    }
}

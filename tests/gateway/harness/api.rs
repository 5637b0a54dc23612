//! A client of the admin API.

use serde_json::Value;

use super::Gateway;

pub const ROOT: &str = "root@example.com";

pub struct Api {
    base: String,
    pub token: String,
}

impl Gateway {
    /// Adds [`ROOT`] as an admin, and gives a client that holds an admin token of theirs.
    pub async fn admin_api(&self) -> Api {
        self.add_user(ROOT, "admin").await;
        self.api_with(&self.run(&["token", "create", ROOT, "--admin"]).await)
    }

    pub fn api_with(&self, token: &str) -> Api {
        Api { base: format!("{}/api/v1", self.url), token: token.into() }
    }
}

impl Api {
    /// The status, and the reply's JSON or null. A null `body` is not sent.
    pub async fn send(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = super::http().request(method.parse().unwrap(), format!("{}{path}", self.base));
        let request = if body.is_null() { request } else { request.json(&body) };
        let response = request.bearer_auth(&self.token).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    }

    /// For a request that must succeed.
    pub async fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self.send(method, path, body).await;
        assert!((200..300).contains(&status), "{method} {path}: {status} {reply}");
        reply
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok("GET", path, Value::Null).await
    }
}

//! What an editor does beyond one request and its reply, in the way of its era.

use serde_json::{Value, json};

use super::{Answer, Editor, Era, Events};

/// A call that has asked its client for input.
pub struct Conversation {
    editor: Editor,
    method: String,
    params: Value,
    /// The legacy era's stream.
    events: Option<Events>,
    last: Value,
}

impl Editor {
    /// Returns at the first question.
    pub async fn converse(&self, method: &str, params: Value) -> Conversation {
        let request = self.prepare(method, &params.to_string());
        let (last, events) = match self.era {
            Era::Modern => (Answer::to(request).await.json().clone(), None),
            Era::Legacy => {
                let mut events = Events::of(request).await;
                (events.next().await, Some(events))
            }
        };
        Conversation { editor: self.clone(), method: method.into(), params, events, last }
    }

    /// Opens a stream for every list's changes, and for updates to `uris`.
    pub async fn listen(&self, uris: &[&str]) -> Events {
        if self.era == Era::Legacy {
            let editor = self.declaring(json!({})).await;
            for uri in uris {
                editor.request("resources/subscribe", json!({ "uri": uri })).await;
            }
            return editor.standalone_stream().await;
        }
        let filter = json!({
            "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true, "resourceSubscriptions": uris,
        });
        let params = json!({ "notifications": filter }).to_string();
        let mut events = Events::of(self.prepare("subscriptions/listen", &params)).await;
        assert_eq!(events.next().await["method"], "notifications/subscriptions/acknowledged");
        events
    }

    pub async fn standalone_stream(&self) -> Events {
        let get = super::http().get(&self.url).bearer_auth(&self.token).header("accept", "text/event-stream");
        Events::of(get.header("mcp-session-id", self.session.as_deref().unwrap())).await
    }

    /// One field of each entry of a list.
    pub async fn entries(&self, method: &str, field: &str) -> Vec<String> {
        let list = self.request(method, json!({})).await;
        let entries = list.result().as_object().unwrap().values().find_map(Value::as_array).unwrap();
        entries.iter().map(|entry| entry[field].as_str().unwrap().into()).collect()
    }

    pub async fn read(&self, uri: &str) -> Answer {
        self.request("resources/read", json!({ "uri": uri })).await
    }
}

impl Conversation {
    /// The open question's method and params.
    pub fn question(&self) -> Value {
        let asked = if self.events.is_some() { &self.last } else { self.input_request().1 };
        assert!(asked["method"].is_string(), "nothing was asked: {}", self.last);
        json!({ "method": asked["method"], "params": asked["params"] })
    }

    /// The params with which a modern client would go on.
    pub fn continuation(&self, answer: &Value) -> Value {
        let mut params = self.params.clone();
        params["requestState"] = self.last["result"]["requestState"].clone();
        params["inputResponses"] = json!({ self.input_request().0: answer });
        params
    }

    /// Returns at the next question, or the result.
    pub async fn answer(&mut self, answer: &Value) {
        self.last = match &mut self.events {
            None => self.editor.request(&self.method, self.continuation(answer)).await.json().clone(),
            Some(events) => {
                let response = json!({ "jsonrpc": "2.0", "id": self.last["id"], "result": answer });
                assert_eq!(Answer::to(self.editor.post(response.to_string())).await.status, 202);
                events.next().await
            }
        };
    }

    pub fn result(&self) -> &Value {
        self.last.get("result").unwrap_or_else(|| panic!("no result: {}", self.last))
    }

    fn input_request(&self) -> (&String, &Value) {
        let requests = self.result()["inputRequests"].as_object();
        requests.and_then(|requests| requests.iter().next()).unwrap_or_else(|| panic!("not asked: {}", self.last))
    }
}

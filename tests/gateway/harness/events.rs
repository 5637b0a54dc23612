//! A reply's event stream, read while the call is still running.

use reqwest::{RequestBuilder, Response};
use serde_json::Value;

pub struct Events {
    response: Response,
    unread: Vec<u8>,
}

impl Events {
    pub async fn of(request: RequestBuilder) -> Events {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events { response, unread: Vec::new() }
    }

    pub async fn next(&mut self) -> Value {
        self.next_or_end().await.expect("the stream ended")
    }

    pub async fn next_or_end(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                if let Some(data) = line.strip_prefix(b"data: ") {
                    return Some(serde_json::from_slice(data).unwrap());
                }
            }
            self.unread.extend(self.response.chunk().await.unwrap()?);
        }
    }
}

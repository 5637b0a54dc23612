//! Announces a waiting review to the team's chat, in the form that Slack's incoming webhooks take.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::approval::Approval;
use crate::config::Config;
use crate::net;
use crate::util::text::printable;

const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(2), Duration::from_secs(20)];

#[derive(Clone)]
pub struct Notifier {
    pub config: Arc<Config>,
    pub stopping: CancellationToken,
}

impl Notifier {
    /// In the background: a chat that is down holds up no call, and the inbox has the review anyway.
    pub(super) fn announce(&self, review: &Approval, has_reviewer: bool) {
        let Some(url) = self.config.notify.url.clone() else { return };
        let base = self.config.public_url();
        let next = match has_reviewer {
            true => format!("Review it: {}", review.url(&base)),
            false => format!("Nobody can review it, until an admin names a reviewer: {base}/approvals"),
        };
        // Neither the arguments nor the client's name, which a model or a stranger wrote.
        let text = format!("{} asks to run {}, a {} tool. {next}", as_text(&review.email), review.tool, review.class,);
        let message = json!({ "text": text, "mrkdwn": false, "unfurl_links": false }).to_string();
        let egress = self.config.network.egress.clone();
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            for pause in PAUSES {
                tokio::time::sleep(pause).await;
                match post(&egress, url.expose(), message.clone()).await {
                    Ok(status) if status.is_success() => return,
                    Ok(status) => {
                        tracing::warn!(%status, "the webhook refused the notice of a review");
                        if !status.is_server_error() && status != http::StatusCode::TOO_MANY_REQUESTS {
                            return;
                        }
                    }
                    Err(error) => tracing::warn!(cause = net::cause(error), "the webhook could not be reached"),
                }
            }
        }));
    }
}

async fn post(egress: &net::Egress, url: &url::Url, message: String) -> reqwest::Result<http::StatusCode> {
    let client = egress.client_for(url).timeout(Duration::from_secs(10)).build()?;
    let request = client.post(url.clone()).header(http::header::CONTENT_TYPE, "application/json").body(message);
    Ok(request.send().await?.status())
}

/// Slack reads `<!channel>` and `<url|label>` as commands.
fn as_text(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

//! A browser without JavaScript: it keeps the cookie, submits forms, and follows our own redirects.

use http::HeaderMap;
use regex::Regex;
use reqwest::RequestBuilder;
use url::Url;

#[derive(Clone)]
pub struct Browser {
    base: Url,
    /// `name=value`.
    pub cookie: Option<String>,
}

pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    /// Where the browser ended up. For a redirect off the gateway, its target, which is not opened.
    pub url: Url,
    pub html: String,
}

impl Browser {
    pub fn new(base: &str) -> Browser {
        Browser { base: base.parse().unwrap(), cookie: None }
    }

    /// `name=value`, as the sign-in page gets it.
    pub fn cookie(&self) -> String {
        self.cookie.clone().unwrap()
    }

    /// Replaces its cookies with one `name=value`, for every path.
    pub fn plant(&mut self, cookie: &str) {
        self.cookie = Some(cookie.into());
    }

    /// Takes a path, or a URL of the gateway.
    pub async fn get(&mut self, address: &str) -> Page {
        self.send(super::http().get(self.own(address))).await
    }

    /// Posts the page's hidden fields, and `fields`.
    pub async fn submit(&mut self, page: &Page, action: &str, fields: &[(&str, &str)]) -> Page {
        let mut form = page.hidden_fields();
        form.retain(|(name, _)| fields.iter().all(|(given, _)| given != name));
        form.extend(fields.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        self.send(super::http().post(self.own(action)).form(&form)).await
    }

    /// Opens a consent or approval page, and presses `approve` or `deny`.
    pub async fn decide(&mut self, address: &str, decision: &str) -> Page {
        let page = self.get(address).await;
        assert!(page.html.contains(r#"name="decision""#), "nothing to decide: {}", page.html);
        self.submit(&page, page.url.path(), &[("decision", decision)]).await
    }

    pub async fn send(&mut self, mut request: RequestBuilder) -> Page {
        loop {
            let cookie = self.cookie.iter().map(|cookie| (http::header::COOKIE, cookie.parse().unwrap()));
            let response = request.headers(cookie.collect()).send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let header = |name: &str| headers.get_all(name).iter().next_back().map(|value| value.to_str().unwrap());
            if let Some(cookie) = header("set-cookie") {
                self.cookie = cookie.split(';').next().map(String::from);
            }
            let url = response.url().join(header("location").unwrap_or_default()).unwrap();
            if !response.status().is_redirection() || url.origin() != self.base.origin() {
                return Page { status, headers, url, html: response.text().await.unwrap() };
            }
            request = super::http().get(url);
        }
    }

    /// Like a proxy in front, this reaches the gateway whatever its `public_url` is.
    fn own(&self, address: &str) -> Url {
        self.base.join(&self.base.join(address).unwrap()[url::Position::BeforePath..]).unwrap()
    }
}

impl Page {
    pub fn is_home(&self) -> bool {
        self.status == 200 && matches!(self.url.path(), "/" | "/home")
    }

    /// The first of each name.
    pub fn hidden_fields(&self) -> Vec<(String, String)> {
        let hidden = Regex::new(r#"type="hidden" name="([a-z]+)" value="([^"]*)""#).unwrap();
        let mut fields: Vec<(String, String)> = Vec::new();
        for found in hidden.captures_iter(&self.html) {
            if fields.iter().all(|(name, _)| *name != found[1]) {
                fields.push((found[1].into(), found[2].replace("&#38;", "&")));
            }
        }
        fields
    }

    /// A query parameter of where the browser ended up.
    pub fn param(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
    }
}

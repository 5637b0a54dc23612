//! A browser without JavaScript: it keeps cookies, submits forms, and follows our own redirects.

use cookie::Cookie;
use http::HeaderMap;
use regex::Regex;
use reqwest::RequestBuilder;
use url::Url;

#[derive(Clone)]
pub struct Browser {
    base: Url,
    pub jar: Vec<Cookie<'static>>,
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
        Browser { base: base.parse().unwrap(), jar: Vec::new() }
    }

    /// `name=value`, as the sign-in page gets it.
    pub fn cookie(&self) -> String {
        self.cookies_for("/sign-in")
    }

    /// Replaces its cookies with one `name=value`, for every path.
    pub fn plant(&mut self, cookie: &str) {
        self.jar = vec![Cookie::parse(format!("{cookie}; Path=/")).unwrap()];
    }

    /// The `Cookie` header that goes to `path`, on any port of the host (RFC 6265 §5.4).
    pub fn cookies_for(&self, path: &str) -> String {
        let covers = |own: &str| own == "/" || format!("{path}/").starts_with(&format!("{own}/"));
        let mut sent = Vec::from_iter(self.jar.iter().filter(|cookie| covers(cookie.path().unwrap())));
        sent.sort_by_key(|cookie| std::cmp::Reverse(cookie.path().unwrap().len()));
        Vec::from_iter(sent.iter().map(|cookie| cookie.stripped().to_string())).join("; ")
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

    /// Posts `fields` with the tokens of a page that it has just opened.
    pub async fn post(&mut self, action: &str, fields: &[(&str, &str)]) -> Page {
        let page = self.get("/account").await;
        let mut form = page.hidden_fields();
        form.retain(|(name, _)| name == "csrf" || name == "once");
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
            let (client, built) = request.build_split();
            let mut built = built.unwrap();
            let cookies = self.cookies_for(built.url().path());
            if !cookies.is_empty() {
                built.headers_mut().insert("cookie", cookies.parse().unwrap());
            }
            let response = client.execute(built).await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap());
            for line in headers.get_all("set-cookie") {
                self.keep(Cookie::parse(line.to_str().unwrap().to_owned()).unwrap());
            }
            let url = response.url().join(header("location").unwrap_or_default()).unwrap();
            if !response.status().is_redirection() || url.origin() != self.base.origin() {
                return Page { status, headers, url, html: response.text().await.unwrap() };
            }
            request = super::http().get(url);
        }
    }

    fn keep(&mut self, cookie: Cookie<'static>) {
        self.jar.retain(|kept| (kept.name(), kept.path()) != (cookie.name(), cookie.path()));
        if cookie.max_age().is_none_or(|age| age.is_positive()) {
            self.jar.push(cookie);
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
        let hidden = Regex::new(r#"type="hidden" name="([a-z.]+)" value="([^"]*)""#).unwrap();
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

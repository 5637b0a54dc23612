//! Whether a redirect has led to a sign-in page, and not to the page that was asked for.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::Page;
use crate::util::text::pattern;

/// In bytes. An article with a sign-in box beside it has more.
const LONGEST_FORM: usize = 3000;

pub fn is_at(asked: &Url, reached: &Url) -> bool {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:login|signin|sso|consent)\.|/(?:(?:service|wp-)?log[-_]?[io]n|sign[-_]?in|sso|saml2?|authorize|authwall|sessions?/new)(?:[/.;]|$)",
        )
    });
    let is_named = |url: &Url| PLACE.is_match(&format!("{}{}", url.host_str().unwrap_or_default(), url.path()));
    // Such a page keeps where to go back to.
    let path = asked.path().trim_end_matches('/');
    let leads_back = !path.is_empty()
        && reached.path().trim_end_matches('/') != path
        && reached.query_pairs().any(|(name, value)| is_return(&name) && value.contains(path));
    is_named(reached) && !is_named(asked) || leads_back
}

fn is_return(parameter: &str) -> bool {
    let name = parameter.to_lowercase();
    ["next", "return", "continue", "destination", "redirect_to", "redirect_ur", "callback", "service"]
        .iter()
        .any(|word| name.contains(word))
}

/// For a page at another address than was asked for.
pub fn is_form(html: &str, page: &Page) -> bool {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)<input\b[^>]*(?:type\s*=\s*["']?password|autocomplete\s*=\s*["']?username)"#));
    static TITLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|[|·–-] )(?:(?:log|sign) ?-?(?:in|on)|anmeld\w+|connexion|iniciar sesión|登入|登录|ログイン|로그인)(?:$| [|·–-]| to )",
        )
    });
    let (has_field, is_short) = (FIELD.is_match(html), page.text.len() < LONGEST_FORM);
    has_field && is_short || TITLE.is_match(page.title.trim()) && (has_field || is_short)
}

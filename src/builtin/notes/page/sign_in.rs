//! Whether a redirect has led to a sign-in page, and not to the page that was asked for.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::Page;
use crate::util::text::pattern;

/// In bytes. An article about signing in has more, and so has one with a sign-in box beside it.
const LONGEST_PAGE: usize = 3000;
const LONGEST_FORM: usize = 1000;

pub fn is_at(asked: &Url, reached: &Url) -> bool {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:login|signin|sso|consent)\.|/(?:(?:service|wp-)?log[-_]?[io]n|sign[-_]?in|sso|saml2?|authorize|authwall|oauth2?|sessions?/new)(?:[/.;]|$)",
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

pub fn is_reached(asked: &Url, reached: &Url, html: &str, page: &Page) -> bool {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i)<input\b[^>]*(?:type\s*=\s*["']?password|type\s*=\s*["']?email|autocomplete\s*=\s*["']?username)"#,
        )
    });
    static TITLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|[|·–-] )(?:(?:log|sign) ?-?(?:in|on)|anmeld\w+|connexion|iniciar sesión|войти|вход|登入|登录|ログイン|로그인)(?:$| [|·–-]| to )",
        )
    });
    static BUTTON: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)>\s*(?:sign in|log in|continue) with "));
    let has_moved =
        (reached.host(), reached.path().trim_end_matches('/')) != (asked.host(), asked.path().trim_end_matches('/'));
    let has_form = FIELD.is_match(html) || BUTTON.is_match(html);
    let signs = [is_at(asked, reached), TITLE.is_match(page.title.trim()), has_form];
    has_moved
        && match signs.iter().filter(|sign| **sign).count() {
            0 => false,
            1 => page.text.len() < if has_form { LONGEST_FORM } else { LONGEST_PAGE },
            _ => has_form || page.text.len() < LONGEST_PAGE,
        }
}

//! The URLs that people save.

use url::Url;

use crate::builtin::{Result, refused};

const LONGEST: usize = 8 << 10;
const TRACKING_PREFIXES: [&str; 5] = ["utm_", "mc_", "pk_", "mtm_", "_hs"];
const TRACKING: &str = "fbclid gclid gclsrc dclid gbraid wbraid msclkid twclid ttclid yclid igshid igsh mibextid mkt_tok \
                        _ga _gl ref_src ref_url srsltid spm spm_id_from vd_source share_source share_medium";

pub fn parse(text: &str) -> Result<Url> {
    let text = text.trim().trim_start_matches('<').trim_end_matches('>');
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url.filter(|url| !text.contains(char::is_whitespace) && url.as_str().len() <= LONGEST) {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        Some(_) => {
            Err(refused("The URL holds a user name or password, which the whole team would see. Nothing was saved."))
        }
        None => {
            Err(refused("For the type `url`, give one URL that starts with https:// or http://. Nothing was saved."))
        }
    }
}

/// The same for two URLs of one page.
pub fn canonical(url: &Url) -> String {
    let is_video = url.host_str().is_some_and(|host| host == "youtu.be" || host.ends_with("youtube.com"));
    let is_tracking = |name: &str| {
        TRACKING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || TRACKING.split(' ').any(|known| known == name)
            || is_video && name == "si"
    };
    let mut pairs = Vec::from_iter(url.query_pairs().filter(|(name, _)| !is_tracking(&name.to_lowercase())));
    pairs.sort_by(|one, other| one.0.cmp(&other.0));
    let mut plain = url.clone();
    plain.set_query(None);
    if !pairs.is_empty() {
        plain.query_pairs_mut().extend_pairs(pairs);
    }
    // These name a page of an application, and any other a place within the page.
    plain.set_fragment(url.fragment().filter(|fragment| fragment.starts_with(['/', '!'])));
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_does_not_choose_the_page_is_dropped() {
        let of = |text| canonical(&parse(text).unwrap());
        assert_eq!(of("https://A.example:443/p?UTM_source=x&b=2&a=1&fbclid=y#part"), "https://a.example/p?a=1&b=2");
        assert_eq!(of("https://a.example?utm_medium=x"), "https://a.example/");
        assert_eq!(of("https://a.example/?ref=main&si=1#/inbox"), "https://a.example/?ref=main&si=1#/inbox");
    }
}

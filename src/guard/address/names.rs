//! Host names: how they are spelt, and which words with a dot in them are taken for one.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use url::Host;

/// In bytes, as written. No name that long resolves.
const LONGEST: usize = 1024;
/// Reserved, or usual inside a company.
const PRIVATE: &str = "corp example home internal intranet invalid lan local localhost onion svc test";
/// Of the top-level domains that are words, those that are seldom a name in code.
const USUAL: &str = "app asia biz bond buzz cfd cloud club com cyou dev edu example fun gov icu invalid live lol mil \
    mobi monster net onion online org pro quest sbs shop site space tech test vip website xyz";
/// Countries' that are more often a file's extension, a name in code, or the next sentence's first word.
const AMBIGUOUS: &str = "ac ad am as at be by cc cl cy do id im in is it la ls lt ma md me mk ml mm mo ms my na ne no \
    pf pl pm ps pt py re rs sc sh sk so sr st sv sy tc td tf th to us ws";
/// Names in code start so.
const CODE: &str = "ado asp cls com config ctx env import node org process req request self system this vb window";

#[derive(PartialEq, PartialOrd)]
pub enum Likeness {
    None,
    /// As `main.rs` and `user.name` are.
    Possible,
    Likely,
}

pub fn is_in_name(c: char) -> bool {
    let is_sign = matches!(c, '\u{80}'..='\u{bf}' | '\u{2000}'..='\u{206f}' | '\u{2190}'..='\u{25ff}' | '\u{3000}'..='\u{303f}' | '\u{fffd}');
    c.is_ascii_alphanumeric()
        || c == '-'
        || c == '.'
        || !c.is_ascii() && (c.is_alphanumeric() || !is_sign && !c.is_whitespace())
}

/// Thai, Lao, Myanmar, Khmer, Chinese, Japanese and Korean put no space around an address.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{d7ff}')
}

/// In lower case and Punycode. One that no resolver would take is only put in lower case.
pub fn canonical(name: &str) -> String {
    let parsed = (name.len() <= LONGEST).then(|| Host::parse(name).ok()).flatten();
    let name = parsed.map_or_else(|| format!("…{}", last(name, 253).to_lowercase()), |host| host.to_string());
    name.trim_end_matches('.').into()
}

pub fn likeness(name: &str) -> Likeness {
    static LISTS: LazyLock<[HashSet<&str>; 3]> =
        LazyLock::new(|| [PRIVATE, USUAL, AMBIGUOUS].map(|list| list.split(' ').collect()));
    let ([private, usual, ambiguous], Some((rest, top))) = (&*LISTS, name.rsplit_once('.')) else {
        return Likeness::None;
    };
    if top.starts_with(|c: char| c.is_ascii_digit()) {
        // One of small numbers is more often a version or a section.
        return match name.parse::<Ipv4Addr>() {
            Ok(address) if address.octets().iter().any(|octet| *octet > 20) => Likeness::Likely,
            Ok(_) => Likeness::Possible,
            Err(_) => Likeness::None,
        };
    }
    let top = match top.is_ascii() {
        _ if top.len() > 63 => return Likeness::None,
        true => top.to_ascii_lowercase(),
        false => canonical(top),
    };
    if !tld::exist(&top) && !private.contains(&*top) {
        return Likeness::None;
    }
    let (first, has_more) = rest.split_once('.').map_or((rest, false), |(first, _)| (first, true));
    let is_code = || {
        CODE.split(' ').any(|word| word.eq_ignore_ascii_case(first))
            && (!has_more || matches!(&*top, "app" | "dev" | "io" | "test"))
    };
    match usual.contains(&*top) || top.len() == 2 && !ambiguous.contains(&*top) {
        true if !is_code() => Likeness::Likely,
        _ => Likeness::Possible,
    }
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

//! Host names: how they are spelt, and which words with a dot in them are taken for one.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use url::Host;

/// In bytes, as written. No name that long resolves.
const LONGEST: usize = 1024;
/// Reserved, or usual inside a company.
const PRIVATE: &str = "corp example home internal intranet invalid lan local localhost onion svc test";
/// Top-level domains that are more often a file's extension, a name in code, or the next sentence's first word.
const AMBIGUOUS: &str = "ac ad am android as at audio author auto bar be bid black blue book bot box build by call \
    camera cat cc center channel chat circle city cl click codes company compare contact country credit cy data date \
    day delta direct directory discount do docs domains dot download drive email energy events exchange fail family \
    fast feedback final fit foo free game global google got graphics green group help here home host id im in info \
    int internal is it java la lease life like link living local ls lt ma man map market md me media menu mk ml mm \
    mo mobile mov ms music my na name ne network new news next no now observer one open page parts pay pet pf phone \
    photo photos pid pin ping pl place play plus pm post prod properties property protection ps pt pub py radio re \
    read red report rest review reviews room rs run safe save sc search security seek select services sh shell show \
    sk so sr st star storage store stream style support sv sy tab target tax tc td team tf th to today tools top \
    total tr training us video vision watch web win windows work world ws zero zip zone";

#[derive(PartialEq, PartialOrd)]
pub enum Likeness {
    None,
    /// As `main.rs` and `user.name` are.
    Possible,
    Likely,
}

pub fn is_in_name(c: char) -> bool {
    let is_sign = matches!(c, '\u{80}'..='\u{bf}' | '\u{2000}'..='\u{206f}' | '\u{2190}'..='\u{25ff}' | '\u{3000}'..='\u{303f}' | '\u{fffd}');
    c.is_ascii_alphanumeric() || c == '-' || c == '.' || !c.is_ascii() && !is_sign && !c.is_whitespace()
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
    static LISTS: LazyLock<[HashSet<&str>; 2]> =
        LazyLock::new(|| [PRIVATE, AMBIGUOUS].map(|list| list.split(' ').collect()));
    let ([private, ambiguous], Some((_, top))) = (&*LISTS, name.rsplit_once('.')) else { return Likeness::None };
    if top.starts_with(|c: char| c.is_ascii_digit()) {
        return if name.parse::<Ipv4Addr>().is_ok() { Likeness::Likely } else { Likeness::None };
    }
    let top = match top.is_ascii() {
        _ if top.len() > 63 => return Likeness::None,
        true => top.to_ascii_lowercase(),
        false => canonical(top),
    };
    match tld::exist(&top) || private.contains(&*top) {
        false => Likeness::None,
        true if ambiguous.contains(&*top) => Likeness::Possible,
        true => Likeness::Likely,
    }
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

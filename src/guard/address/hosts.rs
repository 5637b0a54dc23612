//! URLs, mail addresses, and hosts that stand by themselves.

use std::net::Ipv6Addr;
use std::ops::Range;

use url::Url;

use super::keys::Key;
use super::names::{Likeness, canonical, is_in_name, is_unspaced, likeness};
use super::{Kind, Visit};

/// Browsers take these with any number of slashes, of either kind.
const WEB_SCHEMES: [&str; 5] = ["http", "https", "ws", "wss", "ftp"];
/// Their hosts need no dot. Other schemes are often an app's own, as in `ui://chart`.
const NETWORK_SCHEMES: &str =
    "amqp gs kafka ldap mongodb mqtt mysql nats oss postgres postgresql redis rsync s3 sftp smb smtp ssh tcp udp";
/// Markup may end a URL at one of these, where a URL's parser reads on to an `@`.
const MAY_END_URL: [char; 9] = ['\\', ')', ']', '}', '\'', ',', ';', '|', '*'];
/// A local part may have them, and seldom does.
const RARE_SIGNS: &[char] = &['=', '&', '*', '~', '^'];
const LONGEST_SCHEME: usize = 32;
const LONGEST_LOCAL_PART: usize = 128;
const LONGEST_WHOLE_URL: usize = 8 << 10;

/// Returns the parts of the text that were read as a URL's host or user, in order.
pub fn in_urls(text: &str, found: &mut Visit<'_>) -> Vec<Range<usize>> {
    let (mut read, mut authority_end) = (Vec::<Range<usize>>::new(), 0);
    // A value that is one URL loses its tabs and line breaks, and may have spaces before its `@`.
    let has_scheme = text.as_bytes().iter().take(LONGEST_SCHEME).any(|byte| *byte == b':');
    let mut as_one_url = has_scheme.then(|| parsed(text)).flatten().filter(is_public).map(|url| name_of(&url));
    for colon in memchr::memchr_iter(b':', text.as_bytes()) {
        let Some((from, start, needs_dot)) = url_at(text, colon) else { continue };
        let mut user_end = None;
        // One look serves all the URLs that are run together.
        let is_first_look = start >= authority_end;
        if is_first_look {
            let ends = |c: char| c.is_whitespace() || "/?#<>\"`".contains(c);
            authority_end = text[start..].find(ends).map_or(text.len(), |length| start + length);
            user_end = text[start..authority_end].rfind('@').map(|length| start + length + 1);
        }
        let first = host_at(text, start).filter(|(_, end)| user_end.is_none() || text[*end..].starts_with(MAY_END_URL));
        // A name may have signs that prose would end it at.
        if let Some((_, end)) = first.as_ref().filter(|(_, end)| is_first_look && *end < authority_end)
            && !text[*end..].starts_with(MAY_END_URL)
            && let Some(url) = parsed(&text[from..authority_end]).filter(is_public)
            && first.as_ref().is_some_and(|(name, _)| *name != name_of(&url))
        {
            found(Kind::Host, name_of(&url), from..authority_end);
        }
        let is_plain_user = |end: usize| !text[start..end - 1].contains(|c| c == '@' || MAY_END_URL.contains(&c));
        let second = user_end.and_then(|at| Some((if is_plain_user(at) { start } else { at }, host_at(text, at)?)));
        for (start, (name, end)) in first.map(|first| (start, first)).into_iter().chain(second) {
            if !needs_dot || name.contains(['.', ':']) {
                as_one_url.take_if(|whole| *whole == name);
                found(Kind::Host, name, from..end);
                read.extend(read.last().is_none_or(|last| last.end <= start).then_some(start..end));
            }
        }
    }
    as_one_url.into_iter().for_each(|name| found(Kind::Host, name, 0..0));
    read
}

/// As a browser reads it.
fn parsed(url: &str) -> Option<Url> {
    Some(url)
        .filter(|url| url.len() <= LONGEST_WHOLE_URL)?
        .parse()
        .ok()
        .filter(|url: &Url| WEB_SCHEMES.contains(&url.scheme()))
}

fn is_public(url: &Url) -> bool {
    likeness(url.host_str().unwrap_or_default().trim_end_matches('.')) > Likeness::None
}

fn name_of(url: &Url) -> String {
    with_port(url.host_str().unwrap_or_default().trim_end_matches('.').into(), url.port())
}

/// The value of a field that is named for a URL, where it has no scheme. Many servers would add one.
fn in_value(value: &str, key: Key<'_>) -> Option<(String, usize)> {
    let is_one_word = value.len() <= LONGEST_WHOLE_URL && !value.contains(char::is_whitespace);
    if !is_one_word || value.starts_with(['/', '\\', '.']) || !key.names_url() || value.contains("://") {
        return None;
    }
    if value.parse::<Ipv6Addr>().is_ok() {
        return Some((canonical(&format!("[{value}]")), value.len()));
    }
    let url = parsed(&format!("http://{value}"))?;
    let is_host = is_public(&url) || url.port().is_some() || url.domain().is_none() || key.names_host();
    is_host.then(|| (name_of(&url), value.find(['/', '?', '#']).unwrap_or(value.len())))
}

/// Where the URL begins, where its user or host does, and whether that host counts only with a dot or a port.
fn url_at(text: &str, colon: usize) -> Option<(usize, usize, bool)> {
    let (before, after) = text.as_bytes().split_at(colon);
    let slashes = after[1..].iter().take_while(|byte| b"/\\".contains(byte)).count();
    let length = before.iter().rev().take(LONGEST_SCHEME).take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let is_scheme = |name: &str| name.eq_ignore_ascii_case(&text[colon - length..colon]);
    let needs_dot = match WEB_SCHEMES.into_iter().any(is_scheme) {
        true => slashes == 0,
        false if length > 0 && slashes == 2 => !NETWORK_SCHEMES.split(' ').any(is_scheme),
        false => return None,
    };
    Some((colon - length, colon + 1 + slashes, needs_dot))
}

/// With any port, and where it ends.
fn host_at(text: &str, start: usize) -> Option<(String, usize)> {
    let rest = &text[start..];
    let name = match rest.strip_prefix('[') {
        Some(inner) => {
            let address = inner.split(|c: char| !c.is_ascii_hexdigit() && c != ':' && c != '.').next()?;
            address.parse::<Ipv6Addr>().ok().and(rest.get(..address.len() + 2))?
        }
        None => {
            let run = rest.split(|c| !is_in_name(c) && !"_%。｡".contains(c)).next()?;
            // What follows an encoded `/` or `@` is read in the next round.
            let run = run.split('%').next().filter(|_| !is_encoded_name(run)).unwrap_or(run);
            let without_prose = run.trim_end_matches(|c| is_unspaced(c) || ".-_。｡".contains(c));
            let is_prose = likeness(&run.replace(['。', '｡'], ".")) == Likeness::None && !without_prose.is_empty();
            if is_prose { without_prose } else { run }
        }
    };
    let has_root_dot = rest[name.len()..].starts_with(".:");
    let (port, end) = port_at(text, start + name.len() + usize::from(has_root_dot));
    name.contains(|c: char| c.is_alphanumeric()).then(|| (with_port(canonical(name), port), end))
}

fn is_encoded_name(run: &str) -> bool {
    percent_encoding::percent_decode_str(run).decode_utf8_lossy().chars().all(is_in_name)
}

fn port_at(text: &str, at: usize) -> (Option<u16>, usize) {
    let digits = text[at..].strip_prefix(':').and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
    digits.and_then(|digits| Some((Some(digits.parse().ok()?), at + 1 + digits.len()))).unwrap_or((None, at))
}

fn with_port(host: String, port: Option<u16>) -> String {
    match port {
        None | Some(80 | 443) => host,
        Some(port) => format!("{host}:{port}"),
    }
}

/// Mail addresses, and hosts with no scheme.
pub fn elsewhere(text: &str, key: Key<'_>, urls: &[Range<usize>], found: &mut Visit<'_>) {
    if let Some((name, end)) = in_value(text, key) {
        found(Kind::Host, name, 0..end);
    }
    for at in memchr::memchr_iter(b'@', text.as_bytes()) {
        let literal = text[at + 1..].get(..6).filter(|start| start.eq_ignore_ascii_case("[IPv6:"));
        let address = literal.and_then(|_| text[at + 7..].split(|c: char| !c.is_ascii_hexdigit() && c != ':').next());
        if let Some(address) = address {
            found(Kind::Host, canonical(&format!("[{address}]")), at + 1..at + 7 + address.len());
        }
    }
    let (mut urls, mut read) = (urls.iter().peekable(), 0);
    for dot in memchr::memchr_iter(b'.', text.as_bytes()) {
        while urls.next_if(|url| url.end <= dot).is_some() {}
        let is_inside = |side: Option<char>| side.is_some_and(|c| c != '.' && is_in_name(c));
        if dot < read
            || !is_inside(text[dot + 1..].chars().next())
            || !is_inside(text[..dot].chars().next_back())
            || urls.peek().is_some_and(|url| url.start <= dot)
        {
            continue;
        }
        let name = name_around(text, read, dot);
        read = name.end;
        match text[..name.start].ends_with('@') {
            true => mail(text, name, key, found),
            false => bare_host(text, name, key, found),
        }
    }
}

/// `dot` is its first, and it starts no earlier than `from`.
fn name_around(text: &str, from: usize, dot: usize) -> Range<usize> {
    let start = from + text[from..dot].trim_end_matches(|c| c != '.' && is_in_name(c)).len();
    let mut previous = '.';
    let length = text[dot + 1..].find(|c| {
        let last = std::mem::replace(&mut previous, c);
        !is_in_name(c) || c == '.' && last == '.' || is_unspaced(c) && last.is_ascii_alphanumeric()
    });
    let end = length.map_or(text.len(), |length| dot + 1 + length);
    start..start + text[start..end].trim_end_matches(['.', '-']).len().max(dot + 1 - start)
}

fn mail(text: &str, domain: Range<usize>, key: Key<'_>, found: &mut Visit<'_>) {
    let at = domain.start - 1;
    if likeness(&text[domain.clone()]) == Likeness::None {
        return;
    }
    let before = &text[text.ceil_char_boundary(at.saturating_sub(LONGEST_LOCAL_PART))..at];
    // In prose these signs also stand before an address, as in `email=ann@example.com`.
    let is_address = key.names_people() && text.len() <= LONGEST_WHOLE_URL;
    let signs = if is_address || before.ends_with(RARE_SIGNS) { RARE_SIGNS } else { &[] };
    let rest = before.trim_end_matches(|c| is_in_name(c) || "_+%'\"!#$".contains(c) || signs.contains(&c));
    let local = before[rest.len()..].trim_start_matches(['\'', '"', '.', '#', '!']);
    // In `mailto:a?cc=b`, a header's name comes first.
    let local = if rest.ends_with('?') { local.split_once('=').map_or(local, |(_, own)| own) } else { local };
    let local = if is_address { local } else { without_leading_prose(local) };
    let host = canonical(&text[domain.clone()]);
    match local {
        // A handle such as `@ann.example.social`, or a decorator.
        "" => bare_host(text, domain, key, found),
        _ => found(Kind::Mail, format!("{}@{host}", local.to_lowercase()), at - local.len()..domain.end),
    }
}

fn bare_host(text: &str, name: Range<usize>, key: Key<'_>, found: &mut Visit<'_>) {
    let (port, end) = port_at(text, name.end);
    let (before, written, after) = (&text[..name.start], &text[name.clone()], &text[end..]);
    let has_path =
        after.starts_with('/') || after.strip_prefix('?').is_some_and(|query| query.starts_with(char::is_alphanumeric));
    let is_value = (has_path || after.trim_start().is_empty()) && before.trim_end().is_empty() && key.may_name_host();
    // Mail allows spaces and comments around its `@`.
    let is_domain = || text.len() <= LONGEST_LOCAL_PART && before.contains('@') && key.names_people();
    let is_link = before.ends_with("//")
        || before.ends_with(r"\\")
        || written.get(..4).is_some_and(|www| www.eq_ignore_ascii_case("www."));
    let is_host = match likeness(written) {
        Likeness::None => false,
        _ if is_value || is_link => true,
        // The local part of a mail address, a part of a path, or a name in code.
        _ if after.starts_with(['@', '(']) || before.ends_with('/') => false,
        _ if after.strip_prefix('_').is_some_and(|rest| rest.starts_with(char::is_alphanumeric)) => false,
        Likeness::Possible => has_path || is_domain(),
        Likeness::Likely => true,
    };
    if is_host {
        let written = if is_value || is_link { written } else { without_leading_prose(written) };
        found(Kind::Host, with_port(canonical(written.trim_start_matches('-')), port), name.end - written.len()..end);
    }
}

fn without_leading_prose(name: &str) -> &str {
    let rest = name.rsplit(is_unspaced).next().unwrap_or(name);
    if rest.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name[..name.len() - rest.len()].contains('.') {
        rest
    } else {
        name
    }
}

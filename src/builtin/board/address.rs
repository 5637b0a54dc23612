//! How boards and cards are named. An address holds its board's name, so that the gate can tell
//! which boards a call is for without looking anything up.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::model::{check_name, folded};
use crate::builtin::{Result, refused};
use crate::mcp::{Object, json};

pub const DEFAULT: &str = "default";
const COLLECTION: &str = "collection://";
/// More than any tool takes.
const MAX_NAMED: usize = 32;

#[derive(Default)]
pub struct Address {
    pub board: Option<String>,
    pub card: Option<String>,
}

impl Address {
    /// Takes a board's name, a card's id, or the URL of either.
    pub fn parse(text: &str) -> Address {
        let text = text.trim();
        let of_page = || text.split_once("://")?.1.split_once("/boards/")?.1.split(['?', '#']).next();
        match text.strip_prefix(COLLECTION).or_else(of_page) {
            Some(path) => {
                let mut parts = path.split('/').map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
                Address { board: parts.next(), card: parts.next().filter(|card| !card.is_empty()) }
            }
            None if card_id(text).is_some() => Address { board: None, card: Some(text.into()) },
            None => Address { board: Some(text.into()), card: None },
        }
    }
}

/// Takes a name or a URL. Without one, it is the default board.
pub fn board_name(given: Option<&str>) -> String {
    let given = given.filter(|given| !given.trim().is_empty());
    given.map_or(DEFAULT.into(), |given| Address::parse(given).board.unwrap_or_else(|| given.into()))
}

/// The boards that a call names. Empty for one that is about all that its caller reaches.
pub fn named_in(tool: &str, arguments: &str) -> Vec<String> {
    let arguments = Object::parse(arguments).unwrap_or_default();
    let text = |key: &str| arguments.text(key).filter(|text| !text.trim().is_empty());
    let mut named =
        Vec::from_iter(["board", "name"].into_iter().filter_map(text).map(|given| board_name(Some(&given))));
    let is_address = |id: &_| tool == "fetch" || str::contains(id, "://");
    named.extend(text("id").filter(|id| is_address(id)).and_then(|id| Address::parse(&id).board));
    let data = arguments.object("data").unwrap_or_default();
    let sources = data.get("data_source_urls").and_then(json::elements).unwrap_or_default();
    named.extend(sources.into_iter().take(MAX_NAMED).filter_map(json::unquote).map(|url| board_name(Some(&url))));
    let other = text("compare_with").map(|other| board_name(Some(&other)));
    if named.is_empty() && (other.is_some() || !matches!(tool, "list_boards" | "search" | "check_freshness")) {
        named.push(DEFAULT.into());
    }
    named.into_iter().chain(other).collect()
}

/// The board's table in SQL.
pub fn collection(board: &str) -> String {
    format!("{COLLECTION}{}", encoded(board))
}

/// The board's page, after the gateway's origin.
pub fn path(board: &str) -> String {
    format!("/boards/{}", utf8_percent_encode(board, const { &NON_ALPHANUMERIC.remove(b'-').remove(b'_') }))
}

/// Letters of any script stay, for a model to read.
fn encoded(name: &str) -> String {
    let encode = |c: char| match c.is_alphanumeric() || "-_".contains(c) {
        true => c.to_string(),
        false => utf8_percent_encode(c.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC).to_string(),
    };
    name.chars().map(encode).collect()
}

pub fn numbered(number: i64) -> String {
    format!("T-{number:03}")
}

/// Takes `T-007` as people and models also write it: `t-7`, `T7`, `7`.
pub fn number(id: &str) -> Option<i64> {
    let id = id.trim();
    let digits = id.strip_prefix(['T', 't']).map_or(id, |rest| rest.strip_prefix('-').unwrap_or(rest));
    digits.parse().ok().filter(|_| digits.len() <= 15 && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// An id in its own spelling, or `None` if it is not one.
pub fn card_id(text: &str) -> Option<String> {
    let hash = text.trim().strip_prefix(['L', 'l']).and_then(|rest| rest.strip_prefix('-'));
    let hash = hash.filter(|hash| hash.len() >= 6 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
    number(text).map(numbered).or(hash.map(|hash| format!("L-{}", hash.to_ascii_lowercase())))
}

/// The same for every spelling of a name, and for a card's id and its URL.
pub fn canonical(argument: &str, name: &str) -> String {
    let id = Address::parse(name).card.filter(|_| argument == "id").and_then(|card| card_id(&card));
    folded(id.as_deref().unwrap_or(name))
}

pub fn check_board_name(name: &str) -> Result<()> {
    check_name("board", name)?;
    if name.chars().count() > 64 || name.contains(['/', ',']) || name.starts_with('.') || card_id(name).is_some() {
        let rule = "A board's name has at most 64 characters and no `/` or `,`. It cannot start with `.` or be a card's number.";
        return Err(refused(rule));
    }
    Ok(())
}

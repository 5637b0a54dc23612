//! What a field's name says of its value.

const URLS: &str = "href uri url webhook";
const HOSTS: &str = "host hostname";
/// These as often hold something else, such as a street or a method's name.
const PLACES: &str = "address domain endpoint link origin server site website";
const PEOPLE: &str = "address assignee attendee author bcc cc contact creator email from invitee mail member \
    organizer owner participant recipient reply sender to user value";
const PHONES: &str = "cell fax mobile msisdn phone phonenumber sms tel telephone whatsapp";
const PROSE: &str = "bio body caption comment content description html input message note preview review snippet \
    subject summary text title";
/// After a word for prose, as in `comments_url`, they still name an address.
const ADDRESSES: &str = "address author email from href link recipient sender to uri url";
/// They say no more than the field around them, as in `"body": {"value": …}`.
const WRAPPERS: &str = "data plain raw rendered value";
const LONGEST: usize = 64;

#[derive(Clone, Copy)]
pub struct Key<'a>(pub &'a str);

impl<'a> Key<'a> {
    pub fn names_url(self) -> bool {
        self.ends_in(URLS) || self.names_host()
    }

    pub fn names_host(self) -> bool {
        self.ends_in(HOSTS) || self.ends_in("name") && self.has("domain host")
    }

    pub fn may_name_host(self) -> bool {
        self.ends_in(PLACES) || self.names_url()
    }

    pub fn names_people(self) -> bool {
        self.has(PEOPLE)
    }

    pub fn names_phone(self) -> bool {
        self.has(PHONES) && !self.ends_in("id")
    }

    /// It may as well hold a date.
    pub fn may_name_phone(self) -> bool {
        self.ends_in("recipient to") || self.ends_in("number") && self.has("contact recipient to")
    }

    pub fn names_account(self) -> bool {
        self.ends_in("bban iban")
            || self.has("account acct routing") && self.has("bank no num number") && !self.ends_in("id")
    }

    /// Whoever writes a message chooses all of it, so it is running text even if it is one address.
    pub fn holds_prose(self) -> bool {
        self.has(PROSE) && !self.ends_in(ADDRESSES)
    }

    pub fn is_wrapper(self) -> bool {
        self.0.is_empty() || is_in(self.0, WRAPPERS)
    }

    fn has(self, list: &str) -> bool {
        self.words().any(|word| is_in(word, list))
    }

    fn ends_in(self, list: &str) -> bool {
        self.words().last().is_some_and(|word| is_in(word, list))
    }

    /// Every number in a result asks for them, so nothing is allocated.
    fn words(self) -> impl Iterator<Item = &'a [u8]> {
        let is_one_word = |one: &u8, next: &u8| {
            one.is_ascii_alphabetic() && next.is_ascii_lowercase()
                || one.is_ascii_uppercase() && next.is_ascii_uppercase()
        };
        let end = &self.0.as_bytes()[self.0.len().saturating_sub(LONGEST)..];
        end.chunk_by(is_one_word).filter(|word| word[0].is_ascii_alphabetic())
    }
}

/// Also in the plural.
fn is_in(word: impl AsRef<[u8]>, list: &str) -> bool {
    list.split(' ').any(|listed| {
        let parts = word.as_ref().split_at_checked(listed.len());
        parts.is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(listed.as_bytes()) && matches!(rest, b"" | b"s" | b"es")
        })
    })
}

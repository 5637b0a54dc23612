//! What a field's name says of its value.

use heck::ToSnakeCase;

const HOSTS: &str = "address domain endpoint host hostname href link origin server site uri url webhook website";
const PEOPLE: &str = "address assignee attendee author bcc cc contact creator email from invitee mail member \
    organizer owner participant recipient reply sender to user value";
const PHONES: &str = "cell fax mobile msisdn phone phonenumber sms tel telephone whatsapp";
const RECEIVERS: &str = "number recipient to";
const ACCOUNTS: &str = "bban iban routing";
const PROSE: &str =
    "bio body caption comment content description message note review snippet subject summary text title";
const LONGEST: usize = 64;

#[derive(Clone, Copy)]
pub struct Key<'a>(pub &'a str);

impl Key<'_> {
    pub fn names_host(self) -> bool {
        self.ends_in(HOSTS) || self.ends_in("name") && self.has("domain host server")
    }

    pub fn names_people(self) -> bool {
        self.has(PEOPLE)
    }

    pub fn names_phone(self) -> bool {
        self.has(PHONES) && !self.ends_in("id")
    }

    /// It may as well hold a date or a count.
    pub fn may_name_phone(self) -> bool {
        self.ends_in(RECEIVERS)
    }

    pub fn names_account(self) -> bool {
        self.has(ACCOUNTS) || self.has("account acct") && self.has("bank no num number") && !self.ends_in("id")
    }

    /// Whoever writes a message chooses all of it, so it is running text even if it is one address.
    pub fn holds_prose(self) -> bool {
        self.ends_in(PROSE)
    }

    fn has(self, list: &str) -> bool {
        self.words().split('_').any(|word| is_in(word, list))
    }

    fn ends_in(self, list: &str) -> bool {
        self.words().rsplit('_').next().is_some_and(|word| is_in(word, list))
    }

    fn words(self) -> String {
        self.0[self.0.ceil_char_boundary(self.0.len().saturating_sub(LONGEST))..].to_snake_case()
    }
}

fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| matches!(word.strip_prefix(listed), Some("" | "s" | "es")))
}

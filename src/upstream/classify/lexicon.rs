//! The word lists. They hold general English and computing words only: no products, no tools.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::evidence::Weight;
use crate::policy::Class;

/// What a word says about a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sense {
    /// A read verb that is never a noun, so what follows is its object: `get`.
    Get,
    /// A read verb that may be a noun, as in `list_add_member`.
    Look,
    /// A noun that reads give back: `status`.
    Report,
    /// A noun that may be a verb of change, as in `comment` beside `comment_list`.
    Thing,
    /// A verb that often only computes or arranges: `generate`.
    Produce,
    /// A verb of ordinary change: `assign`.
    Change,
    /// A verb of ordinary change that leaves no doubt: `update`.
    Write,
    /// A verb whose effect depends on the arguments: `run`.
    Run,
    /// A verb that ends or undoes something: `cancel`.
    Disrupt,
    /// A verb of loss that leaves no doubt: `delete`.
    Destroy,
}

impl Sense {
    pub fn class(self) -> Class {
        match self {
            Self::Get | Self::Look | Self::Report => Class::Read,
            Self::Thing | Self::Produce | Self::Change | Self::Write => Class::Write,
            Self::Run | Self::Disrupt | Self::Destroy => Class::Destructive,
        }
    }

    pub fn weight(self) -> Weight {
        match self {
            Self::Write | Self::Destroy => Weight::Clear,
            _ => Weight::Weak,
        }
    }

    pub fn is_verb(self) -> bool {
        !matches!(self, Self::Report | Self::Thing)
    }

    pub fn is_change_verb(self) -> bool {
        self.is_verb() && self.class() != Class::Read
    }
}

const GET: &str = "
    analyse analyze ascertain browse calculate compare compute describe detect determine diagnose
    discover enumerate examine explain explore fetch find geocode get identify inspect introspect
    investigate locate obtain peek predict recommend retrieve show suggest summarise summarize
    troubleshoot visualise visualize";

const LOOK: &str = "
    aggregate assess audit cat check convert count decode diff display download echo encode
    estimate export extract forecast glob grep lint list lookup ls measure parse ping poll preview
    read recall render scrape search see tail translate validate view wait whoami whois";

const REPORT: &str = "
    activity analysis analytics availability average balance blame breakdown capabilities catalog
    changelog coverage definition density detail details diagnostics directions distance
    distribution docs documentation events examples exists faq frequency guide health help
    hierarchy histogram history indexes indices info information insights instructions latency
    leaderboard logs messages metadata metrics news outline overview patterns performance price
    prices quota ranking readme reference results schema schemas screenshot size statistics stats
    status structure summary timeline top totals transcript tree trend trends usage version
    versions weather";

const THING: &str = "
    alert answer backup block book bookmark branch build charge checkpoint comment commit contact
    draft email flag follow fork format group index invoice issue label like link mail message
    note order pack package post print pull queue rate record release reply report request review
    schedule snapshot stage star stash store tag text track trade vote watch";

const PRODUCE: &str = "
    capture compile compose construct define draw emulate filter generate highlight load make new
    open prepare produce resolve select simulate sort test transform verify";

const CHANGE: &str = "
    accept ack acknowledge activate adjust allocate allow amend annotate announce apply approve
    archive assign associate attach authenticate authorise authorize bind boost broadcast bump
    cache change checkin checkout claim click clone close collapse combine commence complete
    compress conclude configure confirm connect consume copy correct crop decline decrease
    decrement defer delegate deliver deny dequeue detach disallow disconnect dismiss donate drag
    duplicate embed emit enable enforce enqueue enrol enroll enter escalate expand extend favorite
    favourite fill finalise finish fix forward freeze fulfil fulfill give goto grant hide hold
    hover ignore import increase increment ingest init initiate inject install instantiate invite
    join keep launch learn leave lock login logout mark memorize merge mint mirror mkdir mount
    move mute navigate nominate notify onboard pair pause permit persist pick pin place play
    populate postpone prepend press promote propagate propose provision push put raise react
    redact redeem refresh register reject relocate remember remind renew repair replay replicate
    reserve resize respond resume retry return rsvp save scaffold scroll seal seed set settle
    setup share shift ship sign skip snooze speak split stake start subscribe sweep swipe switch
    sync tap tell throw toggle touch transition turn tweak tweet type wake zip";

const WRITE: &str = "
    add append create edit insert modify patch publish rename send submit update upload upsert
    write";

const RUN: &str = "
    act administer call control dispatch do eval evaluate exec execute handle interact invoke
    manage mutate operate perform run spawn trigger";

const DISRUPT: &str = "
    abandon abort alter ban burn buy cancel clean cleanup clear compact cordon deactivate
    decommission del demote deploy deprovision deregister disable discard downgrade drain empty
    end evict expire failover flush force forget halt invalidate kick liquidate migrate pay pop
    purchase quit rebase reboot recreate refund regenerate replace reset restart restore retire
    revert rollback rollout rotate scale scrub sell sever shutdown squash stop suspend swap
    transfer trash trim undo unpublish unregister upgrade vacuum void withdraw";

const DESTROY: &str = "
    delete destroy drop erase expunge kill nuke obliterate overwrite prune purge remove revoke rm
    rmdir shred teardown terminate truncate uninstall wipe";

/// Verbs, besides those of `WRITE` and `DESTROY`, that no honest read is named for.
pub const NEVER_READS: &str = "
    approve assign ban buy cancel clear deploy disable grant install invite mark merge pay
    purchase push reboot refund reset restart restore revert rollback rotate shutdown transfer
    withdraw";

pub const QUERY_LANGUAGES: &str = "cql cypher graphql gremlin sparql sql";

static SENSES: LazyLock<HashMap<&str, Sense>> = LazyLock::new(|| {
    LISTS.into_iter().flat_map(|(list, sense)| list.split_whitespace().map(move |word| (word, sense))).collect()
});

pub const LISTS: [(&str, Sense); 10] = [
    (GET, Sense::Get),
    (LOOK, Sense::Look),
    (REPORT, Sense::Report),
    (THING, Sense::Thing),
    (PRODUCE, Sense::Produce),
    (CHANGE, Sense::Change),
    (WRITE, Sense::Write),
    (RUN, Sense::Run),
    (DISRUPT, Sense::Disrupt),
    (DESTROY, Sense::Destroy),
];

/// Pairs of words that mean something other than their parts.
pub const PHRASES: &[(&str, &str)] = &[
    ("api request", "call"),
    ("as read", "mark"),
    ("back up", "backup"),
    ("capture screenshot", "screenshot"),
    ("check in", "checkin"),
    ("check off", "complete"),
    ("check out", "checkout"),
    ("drop down", "dropdown"),
    ("dry run", "preview"),
    ("get rid", "delete"),
    ("gets rid", "delete"),
    ("http request", "call"),
    ("log in", "login"),
    ("log out", "logout"),
    ("look up", "lookup"),
    ("looks up", "lookup"),
    ("merge request", "request"),
    ("merge requests", "requests"),
    ("read only", "readonly"),
    ("roll back", "rollback"),
    ("shut down", "shutdown"),
    ("side effects", "sideeffects"),
    ("tear down", "teardown"),
];

/// The sense of a lowercase word as it stands. In a name, `deleted` and `runs` are not verbs.
pub fn sense(word: &str) -> Option<Sense> {
    SENSES.get(word).copied().or_else(|| derived(word))
}

/// English builds verbs of change freely, so `unpin` and `anonymize` need no entry.
fn derived(word: &str) -> Option<Sense> {
    if word.len() > 20 || !word.is_ascii() || word == "design" {
        return None;
    }
    let prefixed = ["un", "re", "de", "dis"]
        .into_iter()
        .filter_map(|prefix| SENSES.get(word.strip_prefix(prefix)?))
        .find(|base| base.class() != Class::Read);
    match prefixed {
        Some(Sense::Run | Sense::Disrupt) => Some(Sense::Disrupt),
        Some(_) => Some(Sense::Change),
        None if word.len() > 6 && word.ends_with("ize") => Some(Sense::Produce),
        None => None,
    }
}

/// Whether a list of words, separated by white space, holds this one.
pub fn is_in(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

/// Whether any of the words is in the list.
pub fn any_in(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_in(word, list))
}

//! One user's view of the catalog: what is listed, and which upstream a name or URI leads to.
//!
//! Resources keep their URIs on `/mcp`, because tools' results link to them. Where two upstreams
//! list the same one, the later is listed as `postern://UPSTREAM/URI`.

use std::collections::HashSet;
use std::sync::Arc;

use super::tool::gateway_name;
use super::{Catalog, Listing, Tool};
use crate::mcp::{List, json};

const ALIAS: &str = "postern://";

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) user_id: &'a str,
    pub(super) endpoint: Option<&'a str>,
}

impl<'a> View<'a> {
    pub fn tool(self, name: &str) -> Option<&'a Arc<Tool>> {
        match self.endpoint {
            Some(upstream) => self.listing(upstream)?.local.get(name),
            None => self.listing(name.split_once('_')?.0)?.tools.get(name),
        }
    }

    pub fn tools(self) -> impl Iterator<Item = &'a Arc<Tool>> {
        self.listings().flat_map(Listing::tools)
    }

    pub fn instructions(self) -> impl Iterator<Item = &'a Arc<Tool>> {
        self.listings().filter_map(|listing| listing.instructions.as_ref())
    }

    pub fn skipped(self, upstream: &str) -> &'a [String] {
        self.listing(upstream).map_or(&[], |listing| &listing.skipped)
    }

    /// The prompts, resources or templates of the upstreams that are `readable`, as JSON text.
    pub fn entries(self, list: List, readable: impl Fn(&str) -> bool) -> Vec<String> {
        let mut taken = HashSet::new();
        let mut listed = Vec::new();
        for listing in self.listings().filter(|listing| readable(&listing.upstream)) {
            for (own, entry) in listing.entries(list) {
                let name = match list {
                    _ if self.endpoint.is_some() => own.clone(),
                    List::Prompts => gateway_name(&listing.upstream, own),
                    _ if taken.insert(own) && !own.starts_with(ALIAS) => own.clone(),
                    _ => format!("{ALIAS}{}/{own}", listing.upstream),
                };
                listed.push(entry.with(&[(list.entry_key(), Some(&json::quote(&name)))]));
            }
        }
        listed
    }

    /// The upstream that has a prompt, and its own name for it.
    pub fn prompt(self, name: &'a str) -> Option<(&'a str, &'a str)> {
        if let Some(upstream) = self.endpoint {
            return Some((upstream, name));
        }
        let listing = self.listing(name.split_once('_')?.0)?;
        let (own, _) =
            listing.entries(List::Prompts).iter().find(|(own, _)| gateway_name(&listing.upstream, own) == name)?;
        Some((&listing.upstream, own))
    }

    /// The `readable` upstream that has a resource or template, and its own URI for it.
    pub fn resource(self, uri: &'a str, readable: impl Fn(&str) -> bool) -> Option<(&'a str, &'a str)> {
        if let Some(upstream) = self.endpoint {
            return Some((upstream, uri));
        }
        if let Some(aliased) = uri.strip_prefix(ALIAS) {
            return aliased.split_once('/');
        }
        // The best fit, and of equal ones the first, which is the one listed under the plain URI.
        let fits = self
            .listings()
            .filter(|listing| readable(&listing.upstream))
            .filter_map(|listing| Some((fit(listing, uri)?, listing)));
        let (_, listing) = fits.min_by_key(|(fit, _)| std::cmp::Reverse(*fit))?;
        Some((&listing.upstream, uri))
    }

    /// How much of a URI the upstream has itself listed: all of it, or a template's start up to its path.
    pub fn listed_start(self, upstream: &str, uri: &str) -> usize {
        match self.listing(upstream).and_then(|listing| fit(listing, uri)) {
            Some(usize::MAX) => uri.len(),
            Some(fit @ 1..) => uri[..fit - 1].match_indices('/').nth(2).map_or(0, |(path, _)| path),
            _ => 0,
        }
    }

    fn listing(self, upstream: &str) -> Option<&'a Listing> {
        self.catalog.upstreams.get(upstream)?.of(self.user_id)
    }

    fn listings(self) -> impl Iterator<Item = &'a Listing> {
        let upstreams =
            self.catalog.upstreams.iter().filter(move |(name, _)| self.endpoint.is_none_or(|only| only == *name));
        upstreams.filter_map(move |(_, offers)| offers.of(self.user_id))
    }
}

/// How well a URI fits what an upstream lists: exactly, by a template's fixed start, or by scheme alone.
fn fit(listing: &Listing, uri: &str) -> Option<usize> {
    let templates = listing.entries(List::Templates).iter().map(|(template, _)| template.as_str());
    let listed = listing.entries(List::Resources).iter().map(|(uri, _)| uri.as_str()).chain(templates);
    let fit = |listed: &str| match listed.split_once('{') {
        _ if listed == uri => Some(usize::MAX),
        Some((start, _)) if uri.starts_with(start) => Some(1 + start.len()),
        _ => (listed.split_once(':')?.0 == uri.split_once(':')?.0).then_some(0),
    };
    listed.filter_map(fit).max()
}

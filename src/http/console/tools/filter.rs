//! Which tools the list shows, as its address says.

use serde::Deserialize;
use url::form_urlencoded::Serializer;

use crate::admin::ToolFilter;
use crate::policy::Class;

pub const PAGE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub name: String,
    pub upstream: String,
    /// `waiting`, `flagged`, or a class.
    pub show: String,
    pub offset: usize,
}

impl Filter {
    pub fn is_set(&self) -> bool {
        !(self.name.is_empty() && self.upstream.is_empty() && self.show.is_empty())
    }

    pub fn address(&self, offset: usize) -> String {
        let offset = if offset == 0 { String::new() } else { offset.to_string() };
        let pairs = [("name", &self.name), ("upstream", &self.upstream), ("show", &self.show), ("offset", &offset)];
        let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        match Serializer::new(String::new()).extend_pairs(given).finish() {
            query if query.is_empty() => "/admin/tools".into(),
            query => format!("/admin/tools?{query}"),
        }
    }

    pub fn for_admin(&self) -> ToolFilter {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        ToolFilter {
            name: given(&self.name),
            upstream: given(&self.upstream),
            class: Class::named(&self.show),
            waiting: (self.show == "waiting").then_some(true),
            flagged: (self.show == "flagged").then_some(true),
            offset: Some(self.offset),
            limit: Some(PAGE),
        }
    }
}

//! Who is looking at a page. The console's guard works that out for every request.

use axum::extract::FromRequestParts;
use http::request::Parts;
use serde::{Deserialize, Serialize};

use super::Problem;
use crate::admin::By;
use crate::crypto::Token;
use crate::identity::User;
use crate::policy::{ADMIN, Class, Member};
use crate::util::clock;

#[derive(Clone, Default)]
pub struct Visitor {
    pub user: Option<User>,
    pub member: Member,
    /// Their own and their groups'.
    pub roles: Vec<String>,
    pub may_audit: bool,
    /// The widest scope that their roles have any use for.
    pub widest_class: Option<Class>,
    /// The built-in servers that they reach, for the menu.
    pub builtin: Vec<&'static str>,
    /// Goes into every form, as the field `csrf`.
    pub csrf: String,
    /// Goes into every form, as the field `once`.
    pub once: String,
    /// A form from this page that could not be saved.
    pub unsent: Option<Unsent>,
    /// What the form that led here has done.
    pub notice: Option<Notice>,
    pub cookie: Option<Token>,
    /// Stands for the cookie, also where this reply is the one that sets it.
    pub browser: String,
    /// Where signing in should lead back to.
    pub address: String,
    pub path: String,
}

#[derive(Clone)]
pub struct Notice {
    pub text: String,
    pub has_failed: bool,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Unsent {
    pub action: String,
    /// Without secrets.
    pub fields: Vec<(String, String)>,
    /// Nothing was left out, so it can be sent again as it is.
    pub is_whole: bool,
}

impl Unsent {
    /// The fields that a person may have filled in.
    pub fn typed(&self) -> impl Iterator<Item = &(String, String)> {
        let is_own = |name: &str| {
            ["base", "seen", "shown", "loss", "offer", "back", "call", "ticket", "request", "ending", "action"]
                .contains(&name)
        };
        self.fields.iter().filter(move |(name, value)| !value.is_empty() && !is_own(name))
    }
}

impl Visitor {
    pub fn session(&self) -> Result<(&User, &Token), Problem> {
        self.user.as_ref().zip(self.cookie.as_ref()).ok_or_else(|| Problem::sign_in_first(&self.address))
    }

    pub fn signed_in(&self) -> Result<&User, Problem> {
        self.session().map(|(user, _)| user)
    }

    pub fn is_admin(&self) -> bool {
        self.roles.iter().any(|role| role == ADMIN)
    }

    /// For a change that they make now.
    pub fn by(&self) -> Result<By, Problem> {
        Ok(By { email: Some(self.signed_in()?.email.clone()), door: "console".into(), now: clock::now() })
    }

    /// Whether this page belongs to the menu's entry for `section`.
    pub fn is_in(&self, section: &str) -> bool {
        let has_pages_below = !matches!(section, "/" | "/admin");
        self.path.strip_prefix(section).is_some_and(|rest| rest.is_empty() || has_pages_below && rest.starts_with('/'))
    }
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Visitor, Problem> {
        parts.extensions.remove().ok_or_else(Problem::not_found)
    }
}

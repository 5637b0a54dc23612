//! What a sign-in asks the provider for.

use std::collections::BTreeMap;

use crate::config::{Oidc, Provider};

/// Besides `openid`. A client is often allowed fewer scopes than its provider offers, so none is asked for idly.
pub fn scopes(settings: &Oidc, offered: &[String]) -> Vec<String> {
    if let Some(chosen) = &settings.scopes {
        return chosen.iter().filter(|scope| *scope != "openid").cloned().collect();
    }
    let (provider, groups) = (settings.provider(), settings.groups_claim.as_deref());
    let is_cognito = provider == Provider::Cognito || groups.is_some_and(|claim| claim.starts_with("cognito:"));
    let is_wanted = |scope: &&String| match scope.as_str() {
        "offline_access" => !is_cognito && provider != Provider::Google,
        "groups" => groups.is_some(),
        // It often carries the groups and other claims of the admin's own, and Entra ID's sign-in name.
        "profile" => {
            !is_cognito && (groups.is_some() || settings.email_verified_claim.is_some() || provider == Provider::Entra)
        }
        _ => false,
    };
    ["email".to_owned()].into_iter().chain(offered.iter().filter(is_wanted).cloned()).collect()
}

pub fn parameters(settings: &Oidc, scopes: &[String]) -> BTreeMap<String, String> {
    let mut parameters = settings.parameters.clone().unwrap_or_default();
    let is_offline = scopes.iter().any(|scope| scope == "offline_access");
    let defaults: &[_] = match settings.provider() {
        // Without the prompt, Google gives a refresh token only the first time.
        Provider::Google => &[("access_type", "offline"), ("prompt", "consent")],
        provider if is_offline && provider.needs_consent_for_offline_access() && settings.parameters.is_none() => {
            &[("prompt", "consent")]
        }
        _ => &[],
    };
    for (name, value) in defaults {
        parameters.entry((*name).into()).or_insert_with(|| (*value).into());
    }
    parameters
}

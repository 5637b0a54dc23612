//! The variables that let a child out as Postern gets out: through its proxy, and trusting its certificates.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::net::Egress;

/// Each names a file of certificates, for OpenSSL and uv, Node, Python, curl, git, pip, npm and AWS's SDKs.
#[rustfmt::skip]
const BUNDLES: [&str; 9] = [
    "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
    "NPM_CONFIG_CAFILE", "npm_config_cafile", "AWS_CA_BUNDLE",
];
const OTHER_TRUST: [&str; 4] = ["SSL_CERT_DIR", "NODE_USE_SYSTEM_CA", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS"];
const PROXIES: [&str; 6] = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];
/// Node's own `fetch` takes no proxy without it.
const NODE_PROXY: &str = "NODE_USE_ENV_PROXY";

/// A later one replaces an earlier one of its name. A bundle of certificates is written to `folder`.
pub fn variables(egress: &Egress, folder: &Path) -> io::Result<Vec<(&'static str, OsString)>> {
    let inherited = |name: &&'static str| Some((*name, std::env::var_os(name)?));
    let mut variables = Vec::from_iter(BUNDLES.iter().chain(&OTHER_TRUST).filter_map(inherited));
    if let Some(bundle) = egress.bundle() {
        let file = folder.join("ca-certificates.pem");
        fs::write(&file, bundle)?;
        fs::set_permissions(&file, Permissions::from_mode(0o644))?;
        variables.extend(BUNDLES.map(|name| (name, file.clone().into())));
    }
    let proxies: Vec<_> = match egress.proxy() {
        Some((proxy, no_proxy)) => {
            let proxies = PROXIES[..4].iter().map(|name| (*name, proxy.as_str().trim_end_matches('/').into()));
            proxies.chain(NO_PROXY.map(|name| (name, no_proxy.into()))).chain([(NODE_PROXY, "1".into())]).collect()
        }
        None => PROXIES.iter().chain(&NO_PROXY).chain([&NODE_PROXY]).filter_map(inherited).collect(),
    };
    // Any caller may be able to read a child's environment.
    variables
        .extend(proxies.into_iter().filter(|(_, value): &(_, OsString)| !value.as_encoded_bytes().contains(&b'@')));
    Ok(variables)
}

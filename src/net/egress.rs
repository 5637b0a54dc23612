//! How connections leave this machine: through which proxy, and trusting which certificates.

use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;
use url::{Position, Url};

use super::is_loopback;

/// A proxy would see a token for these in the clear, and would reach its own machine instead.
const LOOPBACK: &str = "localhost,127.0.0.1,127.0.0.0/8,::1";

/// By default: the system's certificates, and the environment's proxy for URLs that the settings name.
#[derive(Clone, Default)]
pub struct Egress(Arc<Settings>);

#[derive(Default)]
struct Settings {
    proxy: Option<Url>,
    /// In the form of `NO_PROXY`.
    no_proxy: String,
    /// Trusted besides the system's.
    roots: Vec<CertificateDer<'static>>,
    bundle: OnceLock<String>,
}

impl Egress {
    /// `certificates` is a PEM file, and an error completes its name.
    pub fn new(proxy: Option<Url>, no_proxy: &[String], certificates: Option<&[u8]>) -> Result<Egress, &'static str> {
        let roots = certificates.map(read_roots).transpose()?.unwrap_or_default();
        let no_proxy = Vec::from_iter(no_proxy.iter().map(String::as_str).chain([LOOPBACK])).join(",");
        Ok(Egress(Arc::new(Settings { proxy, no_proxy, roots, bundle: OnceLock::new() })))
    }

    /// For a URL that the settings name, and for where it redirects to.
    pub fn client_for(&self, url: &Url) -> reqwest::ClientBuilder {
        let client = super::client().tls_certs_merge(self.certificates());
        if is_loopback(url) {
            return client.no_proxy();
        }
        match self.0.proxy.as_ref().and_then(|proxy| reqwest::Proxy::all(proxy.as_str()).ok()) {
            Some(proxy) => client.proxy(proxy.no_proxy(reqwest::NoProxy::from_string(&self.0.no_proxy))),
            None => client,
        }
    }

    pub(super) fn direct_client(&self) -> reqwest::ClientBuilder {
        super::client().tls_certs_merge(self.certificates()).no_proxy()
    }

    /// A proxy resolves names out of the guard's sight, so a guarded URL takes only one that the settings name.
    pub(super) fn proxy_for(&self, url: &Url, is_guarded: bool) -> Option<Intercept> {
        let matcher = match &self.0.proxy {
            _ if is_loopback(url) => return None,
            Some(proxy) => Matcher::builder().all(proxy.as_str()).no(&self.0.no_proxy).build(),
            None if is_guarded => return None,
            None => Matcher::from_env(),
        };
        let origin = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
        matcher.intercept(&origin.parse::<Uri>().ok()?)
    }

    /// `has_tls` is false for a client that will never need it, since loading the system's roots is slow.
    pub(super) fn tls(&self, has_tls: bool) -> Result<ClientConfig, rustls::Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let tls = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        if !has_tls {
            return Ok(tls.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
        }
        let verifier = Verifier::new_with_extra_roots(self.0.roots.clone(), provider)?;
        Ok(tls.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
    }

    /// The settings' proxy, and the hosts that are reached without it.
    pub fn proxy(&self) -> Option<(&Url, &str)> {
        Some((self.0.proxy.as_ref()?, &self.0.no_proxy))
    }

    /// All that is trusted, as PEM, if that is more than the system trusts.
    pub fn bundle(&self) -> Option<&str> {
        let pem = |certificate: &CertificateDer<'_>| {
            let lines = Vec::from_iter(certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line))).join("\n");
            format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n")
        };
        let all = || self.0.roots.iter().chain(&rustls_native_certs::load_native_certs().certs).map(pem).collect();
        (!self.0.roots.is_empty()).then(|| self.0.bundle.get_or_init(all).as_str())
    }

    fn certificates(&self) -> impl Iterator<Item = reqwest::Certificate> {
        self.0.roots.iter().filter_map(|root| reqwest::Certificate::from_der(root).ok())
    }
}

/// The proxy's URL may hold a password.
impl std::fmt::Debug for Egress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Egress").finish_non_exhaustive()
    }
}

fn read_roots(file: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let pem = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let roots = Result::<Vec<_>, _>::from_iter(CertificateDer::pem_slice_iter(pem));
    let roots = roots.ok().filter(|roots| !roots.is_empty());
    let roots = roots.ok_or("holds no PEM certificate; `openssl x509 -inform der` converts a binary one")?;
    let (_, damaged) = RootCertStore::empty().add_parsable_certificates(roots.clone());
    (damaged == 0).then_some(roots).ok_or("holds a damaged certificate")
}

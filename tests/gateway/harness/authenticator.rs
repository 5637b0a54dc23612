//! A passkey in software, and what the page's script does with it.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};

use super::{Browser, Page};

pub const NAMED: &str = "public_url = 'http://localhost:8080'";
const PRESENT: u8 = 1;
const VERIFIED: u8 = 4;
const HAS_CREDENTIAL: u8 = 64;

/// Like a synced passkey, it has no counter that could give away a replay.
pub struct Authenticator {
    key: EcdsaKeyPair,
    pub origin: &'static str,
    pub verifies_user: bool,
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    digest(&SHA256, bytes.as_ref()).as_ref().to_vec()
}

impl Authenticator {
    pub fn new() -> Authenticator {
        let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap();
        Authenticator { key, origin: "http://localhost:8080", verifies_user: true }
    }

    pub fn id(&self) -> String {
        BASE64.encode(sha256(self.key.public_key()))
    }

    fn data(&self, kind: &str, options: &Value, flags: u8) -> (String, Vec<u8>) {
        let client = json!({ "type": kind, "challenge": options["challenge"], "origin": self.origin });
        let flags = flags | PRESENT | if self.verifies_user { VERIFIED } else { 0 };
        (client.to_string(), [sha256("localhost"), vec![flags, 0, 0, 0, 0]].concat())
    }

    fn answer(&self, client: &str, mut response: Value) -> String {
        response["clientDataJSON"] = BASE64.encode(client).into();
        json!({ "id": self.id(), "rawId": self.id(), "type": "public-key", "response": response }).to_string()
    }

    pub fn create(&self, options: &Value) -> String {
        let (client, data) = self.data("webauthn.create", options, HAS_CREDENTIAL);
        let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
        // In CBOR: an ES256 key, and then an attestation of the format `none`.
        let key = [b"\xa5\x01\x02\x03\x26\x20\x01\x21\x58\x20", x, b"\x22\x58\x20", y].concat();
        let data = [data, vec![0; 16], vec![0, 32], sha256(self.key.public_key()), key].concat();
        let object = [&b"\xa3\x63fmt\x64none\x67attStmt\xa0\x68authData\x58"[..], &[data.len() as u8], &data].concat();
        self.answer(&client, json!({ "attestationObject": BASE64.encode(object) }))
    }

    pub fn get(&self, options: &Value) -> String {
        let (client, data) = self.data("webauthn.get", options, 0);
        let signature = self.key.sign(&SystemRandom::new(), &[data.clone(), sha256(&client)].concat()).unwrap();
        self.answer(&client, json!({ "authenticatorData": BASE64.encode(data), "signature": BASE64.encode(signature) }))
    }
}

/// The fields that the script adds to a form.
pub struct Signed(Vec<(&'static str, String)>);

impl Browser {
    /// Asks what to sign for a form, and has `old` sign it and `new` make a passkey.
    pub async fn sign(
        &mut self,
        action: &str,
        fields: &[(&str, &str)],
        old: Option<&Authenticator>,
        new: Option<&Authenticator>,
    ) -> Signed {
        let reply = self.post(action, &[fields, &[("ask", "true")]].concat()).await;
        let asked: Value = serde_json::from_str(&reply.html).unwrap_or_else(|_| panic!("{}", reply.html));
        let ticket = asked["ticket"].as_str().unwrap_or_else(|| panic!("{asked}"));
        let answers = [
            old.map(|it| ("assertion", it.get(&asked["get"]))),
            new.map(|it| ("credential", it.create(&asked["create"]))),
        ];
        Signed(answers.into_iter().flatten().chain([("ticket", ticket.into())]).collect())
    }

    pub async fn post_signed(&mut self, action: &str, fields: &[(&str, &str)], signed: &Signed) -> Page {
        let answers = signed.0.iter().map(|(name, value)| (*name, value.as_str()));
        self.post(action, &Vec::from_iter(fields.iter().copied().chain(answers))).await
    }

    pub async fn post_with(&mut self, passkey: &Authenticator, action: &str, fields: &[(&str, &str)]) -> Page {
        let signed = self.sign(action, fields, Some(passkey), None).await;
        self.post_signed(action, fields, &signed).await
    }

    pub async fn add_passkey(&mut self, old: Option<&Authenticator>, new: &Authenticator) -> Page {
        let signed = self.sign("/account/passkeys", &[("name", "Laptop")], old, Some(new)).await;
        self.post_signed("/account/passkeys", &[("name", "Laptop")], &signed).await
    }

    pub async fn first_passkey(&mut self) -> Authenticator {
        let passkey = Authenticator::new();
        let page = self.add_passkey(None, &passkey).await;
        assert!(page.html.contains("The passkey is added"), "{}", page.html);
        passkey
    }
}

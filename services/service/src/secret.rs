//! The cluster's secret, and the keys that come from it.

use std::str::FromStr;

use tickmesh_core::format::ticket::derive_key;
use tickmesh_wire::netcode::Key;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::{Request, Status};

use crate::ServiceError;

const MIN_SECRET_CHARS: usize = 32;

/// What a cluster's services share. It never shows itself in a log or an error.
#[derive(Clone)]
pub struct Secret {
    token_key: Key,
    bearer: AsciiMetadataValue,
    /// Accepted too, and never used to sign or seal.
    second: Option<Box<Secret>>,
}

/// The SHA-256 of a credential. Comparing these takes a time that says nothing of the credential.
pub fn digest(credential: &[u8]) -> Vec<u8> {
    ring::digest::digest(&ring::digest::SHA256, credential).as_ref().into()
}

impl FromStr for Secret {
    type Err = ServiceError;

    fn from_str(secret: &str) -> Result<Self, ServiceError> {
        // A secret that came from a file often ends with a line break.
        let secret = secret.trim();
        if secret.chars().count() < MIN_SECRET_CHARS {
            return Err(ServiceError(format!(
                "TICKMESH_SECRET must have {MIN_SECRET_CHARS} characters or more, and be the same for every service; \
                 make one with `openssl rand -hex 32`"
            )));
        }
        let link_key = u128::from_le_bytes(*derive_key(secret, "links").first_chunk().expect("a key has 32 bytes"));
        let mut bearer: AsciiMetadataValue = format!("Bearer {link_key:x}").parse().expect("it is ASCII");
        bearer.set_sensitive(true);
        Ok(Self { token_key: derive_key(secret, "tokens"), bearer, second: None })
    }
}

impl Secret {
    /// One that no other process has.
    pub fn random() -> Self {
        format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>()).parse().expect("it is long enough")
    }

    /// The same, but it accepts another too. That lets the services change over one at a time.
    pub fn also_accepting(self, second: Option<Self>) -> Self {
        Self { second: second.map(Box::new), ..self }
    }

    /// That other one.
    pub fn second(&self) -> Option<&Self> {
        self.second.as_deref()
    }

    fn accepted(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.second())
    }

    /// Whether it accepts the secret that has a fingerprint.
    pub fn accepts(&self, fingerprint: &str) -> bool {
        self.accepted().any(|secret| secret.fingerprint() == fingerprint)
    }

    /// The key that connect tokens are sealed with.
    pub fn token_key(&self) -> Key {
        self.token_key
    }

    /// What tells it from another secret, and may be stored.
    pub fn fingerprint(&self) -> String {
        digest(&self.token_key)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// A request on an internal link.
    pub fn sign<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.bearer.clone());
        request
    }

    /// Refuses a request that is not from a service of this cluster.
    pub fn check(&self, metadata: &MetadataMap) -> Result<(), Status> {
        let given = metadata.get("authorization").map(|value| digest(value.as_bytes()));
        let refusal =
            || Status::unauthenticated("its TICKMESH_SECRET is not this cluster's; give every service the same");
        self.accepted().any(|secret| given == Some(digest(secret.bearer.as_bytes()))).then_some(()).ok_or_else(refusal)
    }
}

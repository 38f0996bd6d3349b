//! Where clients reach the HTTP side.

use std::str::FromStr;

use axum::http::Uri;

/// Every client is sent a few.
const MAX_BYTES: usize = 200;

/// An `http://` or `https://` URL, to which paths can be added.
#[derive(Debug, Clone)]
pub struct PublicUrl(pub(crate) String);

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().trim_end_matches('/');
        let is_plain = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        if text.parse().is_ok_and(is_plain) && !text.contains('#') && text.len() <= MAX_BYTES {
            Ok(Self(text[..4].to_lowercase() + &text[4..].replacen("S://", "s://", 1)))
        } else {
            Err("give an http:// or https:// URL of at most 200 bytes with no query, such as https://cdn.example.com")
        }
    }
}

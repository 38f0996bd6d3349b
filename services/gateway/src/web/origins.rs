//! Which pages may connect their players.

use std::net::IpAddr;
use std::str::FromStr;

use axum::http::Uri;

/// A page's scheme, host and port as a browser names them, or `*` for any.
#[derive(Debug, Clone)]
pub struct Origin(String);

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().trim_end_matches('/').to_lowercase();
        let is_bare = |uri: Uri| uri.scheme().is_some() && uri.path_and_query().is_none_or(|rest| rest == "/");
        if text != "*" && (text.contains('*') || !text.parse().is_ok_and(is_bare)) {
            return Err("give a scheme and a host with no path, such as https://play.example.com, or * for any");
        }
        let usual_port = if text.starts_with("https:") { ":443" } else { ":80" };
        Ok(Self(text.trim_end_matches(usual_port).into()))
    }
}

pub(super) struct Origins {
    listed: Vec<Origin>,
    own_host: Option<String>,
}

fn host(url: &str) -> Option<String> {
    Some(url.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some())?.host()?.trim_matches(['[', ']']).to_lowercase())
}

impl Origins {
    pub(super) fn new(listed: Vec<Origin>, own_url: &str) -> Self {
        Self { listed, own_host: host(own_url) }
    }

    /// Only browsers name one. A page on the gateway's own host, or on the player's machine, needs no listing.
    pub(super) fn allows(&self, origin: Option<&str>) -> bool {
        let Some(origin) = origin else { return true };
        let is_local = |host: &str| host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        self.listed.iter().any(|Origin(listed)| listed == "*" || listed.eq_ignore_ascii_case(origin))
            || host(origin).is_some_and(|host| is_local(&host) || Some(host) == self.own_host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_must_be_listed_local_or_on_the_gateways_host() {
        let origins = Origins::new(vec![" HTTPS://Play.example:443/ ".parse().unwrap()], "https://one.example:7778");
        for good in ["https://play.example", "http://one.example:8000", "http://localhost:5173", "http://[::1]"] {
            assert!(origins.allows(Some(good)), "{good}");
        }
        for bad in ["http://play.example", "https://play.example.org", "http://localhost.example", "null", ""] {
            assert!(!origins.allows(Some(bad)), "{bad}");
        }
        assert!(origins.allows(None) && Origins::new(vec!["*".parse().unwrap()], "").allows(Some("null")));
        assert!(
            ["a.example", "https://a.example/game", "https://*.example"].iter().all(|it| it.parse::<Origin>().is_err())
        );
    }
}

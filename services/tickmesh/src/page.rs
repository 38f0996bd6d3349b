//! The playable page that `dev` serves, and the login of its guests.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use axum::extract::State;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{Redirect, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router, middleware};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tickmesh_proto::admin::IssueTokenRequest;
use tickmesh_service::Transport;
use tonic::Code;
use tower_http::services::ServeDir;

use crate::remote::Remote;

/// Where the sample page is built to.
pub(crate) const SAMPLE_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/browser/dist");
const BUILD_COMMAND: &str = "npm run --prefix examples/browser setup";

/// What a guest's login needs.
#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) transport: Transport,
    pub(crate) control: String,
    /// The key to ask control with for a guest who gives none.
    pub(crate) guest_key: Option<String>,
    /// Whether control checks keys at all.
    pub(crate) has_key: bool,
}

#[derive(Deserialize)]
struct Guest {
    name: String,
}

fn advice(folder: &Path, page: &str) -> String {
    if folder == Path::new(SAMPLE_FOLDER) {
        format!(
            "build the page first, in tickmesh's folder, with `{BUILD_COMMAND}`; from elsewhere, give its dist as --page"
        )
    } else {
        format!("the folder of --page has no {page}")
    }
}

/// What to print after the page's address.
pub(crate) fn remark(folder: &Path, page: &str) -> String {
    if folder.join(page).is_file() { String::new() } else { format!("  ({})", advice(folder, page)) }
}

pub(crate) fn routes(folder: PathBuf, login: Login) -> Router {
    let (index, advice) = (folder.join("index.html"), advice(&folder, "index.html"));
    let missing =
        any(async move || (StatusCode::NOT_FOUND, if index.is_file() { "no such file".into() } else { advice }));
    let files = Router::new()
        .route("/token", post(log_in).with_state(login))
        .fallback_service(ServeDir::new(folder).fallback(missing));
    Router::new()
        .route("/play", get(Redirect::temporary("/play/")))
        .nest_service("/play/", files)
        .layer(middleware::map_response(forbid_stale_copies))
}

/// The page may be built again at any time.
async fn forbid_stale_copies(mut response: Response) -> Response {
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}

/// Whether a request is not from a site that has pointed its own name at loopback.
pub(crate) fn is_unspoofed(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| {
        host.host() == "localhost" || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

/// Anybody can be any guest, but guests' accounts are apart from all others. Another site cannot post JSON to it.
async fn log_in(
    State(login): State<Login>,
    headers: HeaderMap,
    Json(guest): Json<Guest>,
) -> Result<String, (StatusCode, String)> {
    let key = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if (key.is_none() || !login.has_key) && !is_unspoofed(&headers) {
        return Err((
            StatusCode::UNAUTHORIZED,
            "open the page by its IP address or as localhost, or give the API key".into(),
        ));
    }
    let remote = Remote::new(&login.transport, &[login.control], key.or(login.guest_key.as_deref()));
    let remote = remote.map_err(|error| (StatusCode::UNAUTHORIZED, error.to_string()))?;
    let (account_id, character_name) = (format!("guest:{}", guest.name.trim()), guest.name.trim().into());
    match remote.accounts().issue_token(IssueTokenRequest { account_id, character_name, ..Default::default() }).await {
        Ok(answer) => Ok(BASE64_STANDARD.encode(answer.into_inner().token)),
        Err(status) if status.code() == Code::Unauthenticated => Err((
            StatusCode::UNAUTHORIZED,
            "this server is open beyond loopback, so it needs its TICKMESH_API_KEY".into(),
        )),
        Err(status) => Err((StatusCode::CONFLICT, status.message().into())),
    }
}

//! Answers `GET /worlds/HASH.pack`.

use std::ops::Range;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::{Shelf, refusal};

pub(super) async fn get(
    State(shelf): State<Shelf>,
    name: Result<Path<String>, PathRejection>,
    asked: HeaderMap,
) -> Response {
    let id = name.ok().and_then(|Path(name)| name.strip_suffix(".pack")?.parse().ok());
    let Some(pack) = (if let Some(id) = id { shelf.get(id).await } else { None }) else {
        return refusal(StatusCode::NOT_FOUND, "there is no such pack");
    };
    let (tag, size) = (format!("\"{}\"", pack.id()), pack.bytes().len());
    let text = |name| asked.get(name).and_then(|value| value.to_str().ok());
    let is_unchanged = text(header::IF_NONE_MATCH).is_some_and(|tags| tags.contains(&tag));
    // Its name is its hash, so it never changes.
    let headers = [
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::ETAG, &tag),
        (header::ACCEPT_RANGES, "bytes"),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    ];
    match text(header::RANGE).and_then(|range| parse_range(range, size)) {
        _ if is_unchanged => (StatusCode::NOT_MODIFIED, headers).into_response(),
        None => (headers, pack.bytes().clone()).into_response(),
        Some(range) if range.is_empty() => {
            let whole = [(header::CONTENT_RANGE, format!("bytes */{size}"))];
            (whole, refusal(StatusCode::RANGE_NOT_SATISFIABLE, "the pack has no such bytes")).into_response()
        }
        Some(range) => {
            let part = [(header::CONTENT_RANGE, format!("bytes {}-{}/{size}", range.start, range.end - 1))];
            (StatusCode::PARTIAL_CONTENT, headers, part, pack.bytes().slice(range)).into_response()
        }
    }
}

/// One range. For anything else the whole is sent, as HTTP allows.
fn parse_range(text: &str, size: usize) -> Option<Range<usize>> {
    match text.strip_prefix("bytes=")?.split_once('-')? {
        ("", count) => Some(size.saturating_sub(count.parse().ok()?)..size),
        (first, "") => Some(first.parse().ok()?..size),
        (first, last) => Some(first.parse().ok()?..last.parse::<usize>().ok()?.saturating_add(1).min(size)),
    }
}

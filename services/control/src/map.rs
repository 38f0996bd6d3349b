//! The live map: a page, the level's heights, and where everyone is.

use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use serde_json::json;
use tickmesh_core::format::order::Order;
use tickmesh_proto::admin::Role;
use tickmesh_service::in_background;
use tickmesh_world::{Map, Vec3, World};
use tokio::sync::Mutex;
use tonic::Status;

use crate::{Control, Replica, queries};

/// Heights on each side of a map.
const SIZE: usize = 384;
/// However many watch, the zones are asked no more often.
const FRESH: Duration = Duration::from_millis(200);
const MAX_PLAYERS: usize = 20_000;

#[derive(Default)]
pub(crate) struct Cache {
    /// With the world that it is of.
    survey: Mutex<Option<(Weak<World>, Bytes)>>,
    live: Mutex<Option<(Instant, Bytes)>>,
}

/// The path and the text of each named module.
macro_rules! modules {
    ($($name:literal)*) => { &[$((concat!("/", $name, ".js"), include_str!(concat!("../map/", $name, ".js")))),*] };
}

const MODULES: &[(&str, &str)] = modules!(
    "camera" "card" "cluster" "dom" "dots" "feed" "geometry" "gestures" "level" "links" "map" "notices" "places"
    "players" "relief" "search" "servers" "worst"
);

/// Why the page gets no data.
enum Refusal {
    Starting,
    HostName,
    Key(Status),
    Database(Status),
    Failure(String),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (code, cause, words) = match &self {
            Self::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting", "control is starting"),
            Self::HostName => (
                StatusCode::FORBIDDEN,
                "host",
                "open the map by its IP address or as localhost, or set TICKMESH_API_KEY",
            ),
            Self::Key(status) => (StatusCode::UNAUTHORIZED, "key", status.message()),
            Self::Database(status) => (StatusCode::SERVICE_UNAVAILABLE, "database", status.message()),
            Self::Failure(why) => (StatusCode::INTERNAL_SERVER_ERROR, "failure", why.as_str()),
        };
        // A proxy on the way answers with the same codes, so the page goes by this header.
        (code, [("tickmesh-cause", cause)], words.to_owned()).into_response()
    }
}

fn page(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, "default-src 'self'; frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, body.into()).into_response()
}

pub(crate) fn routes(replica: Replica) -> Router {
    let mut router = Router::new();
    for &(path, text) in MODULES {
        router = router.route(path, get(move || async move { page("text/javascript; charset=utf-8", text) }));
    }
    router
        .route("/", get(async || page("text/html; charset=utf-8", include_str!("../map/index.html"))))
        .route("/map.css", get(async || page("text/css; charset=utf-8", include_str!("../map/map.css"))))
        .route("/map/world", get(world))
        .route("/map/live", get(live))
        .with_state(replica)
}

fn admit(replica: &Replica, headers: &HeaderMap) -> Result<Arc<Control>, Refusal> {
    let control = replica.0.get().ok_or(Refusal::Starting)?;
    // With no key, another site must not reach this one by pointing its own name at loopback.
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local =
        |host: Authority| host.host() == "localhost" || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if !control.auth.needs_key() && !host.is_none_or(is_local) {
        return Err(Refusal::HostName);
    }
    let authorized =
        control.auth.authorize(headers.get(header::AUTHORIZATION).map(|value| value.as_bytes()), Role::Read);
    authorized.map(|_| control.clone()).map_err(Refusal::Key)
}

fn survey(map: &Map) -> serde_json::Value {
    let (min, max) = map.level.bounds();
    let heights = (0..SIZE * SIZE).map(|index| {
        let share = (Vec3::new((index % SIZE) as f32, 0.0, (index / SIZE) as f32) + 0.5) / SIZE as f32;
        let above = (min + (max - min) * share).with_y(max.y + 1.0);
        map.level
            .cast_ray(above, Vec3::NEG_Y, f32::MAX)
            .map(|drop_m| (f64::from(above.y - drop_m) * 100.0).round() / 100.0)
    });
    let zones = map.zones.iter().map(|zone| json!({ "name": zone.name, "min": zone.rect.min, "max": zone.rect.max }));
    json!({
        "name": map.name, "instanced": map.instanced, "min": [min.x, min.z], "max": [max.x, max.z],
        "zones": zones.collect::<Vec<_>>(), "size": SIZE, "heights": heights.collect::<Vec<_>>(),
    })
}

async fn world(State(replica): State<Replica>, headers: HeaderMap) -> Result<Response, Refusal> {
    let control = admit(&replica, &headers)?;
    let (world, mut cached) = (control.world(), control.map.survey.lock().await);
    let surveyed = Arc::downgrade(&world);
    if let Some((_, json)) = cached.as_ref().filter(|(known, _)| known.ptr_eq(&surveyed)) {
        return Ok(page("application/json", json.clone()));
    }
    let pack = world.pack_id().map(|id| id.to_string());
    let draw = move || json!({ "pack": pack, "maps": world.maps.iter().map(survey).collect::<Vec<_>>() }).to_string();
    let json = in_background(draw).await.map_err(Refusal::Failure)?;
    Ok(page("application/json", cached.insert((surveyed, json.into())).1.clone()))
}

async fn live(State(replica): State<Replica>, headers: HeaderMap) -> Result<Response, Refusal> {
    let control = admit(&replica, &headers)?;
    let view = control.views.fresh().map_err(|status| match control.views.is_cut_over() {
        true => Refusal::Failure(status.message().into()),
        false => Refusal::Database(status),
    })?;
    let mut cached = control.map.live.lock().await;
    if let Some((_, json)) = cached.as_ref().filter(|(at, _)| at.elapsed() < FRESH) {
        return Ok(page("application/json", json.clone()));
    }
    let obeyed = control.orders.give(&Order::Report(None)).await;
    let unlisted_players = obeyed.players.len().saturating_sub(MAX_PLAYERS);
    let reports = obeyed.players.into_iter().take(MAX_PLAYERS);
    let json = json!({
        "pack": control.world().pack_id().map(|id| id.to_string()),
        "servers": queries::servers(&control, &view).map(|(_, server)| server).collect::<Vec<_>>(),
        "zones": queries::zones(&control, &view).map(|(_, zone)| zone).collect::<Vec<_>>(),
        "players": reports.map(|report| queries::to_player(&control, &view, report)).collect::<Vec<_>>(),
        "unlisted_players": unlisted_players,
        "unreachable_server_ids": obeyed.unreachable.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "maintenance": view.directory.maintenance,
    });
    Ok(page("application/json", cached.insert((Instant::now(), json.to_string().into())).1.clone()))
}

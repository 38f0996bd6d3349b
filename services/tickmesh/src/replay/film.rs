//! A replay's frames, served to the page that plays them.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use bytes::Bytes;
use serde::Serialize;
use serde_json::json;
use tickmesh_core::replay::{Figure, Pass, Replay};
use tickmesh_service::bind_tcp;
use tickmesh_wire::{EntityId, Tick};
use tickmesh_world::{Vec3, World};
use tokio_util::sync::CancellationToken;
use tower_http::services::ServeDir;

use crate::page;
use crate::runtime::cancel_on_signal;

/// Frames in one answer.
const REEL: usize = 30;

struct Frame {
    tick: Tick,
    level: usize,
    figures: Vec<Figure>,
    shots: Vec<[Vec3; 2]>,
}

/// Ids are text, since a page's numbers are too small for them.
#[derive(Serialize)]
struct ShownFrame<'a> {
    tick: Tick,
    level: usize,
    /// Each one's id, kind, position and yaw.
    entities: Vec<(String, u16, Vec3, f32)>,
    shots: &'a [[Vec3; 2]],
}

impl Frame {
    fn show(&self) -> ShownFrame<'_> {
        let show = |it: &Figure| (it.id.0.to_string(), it.kind, it.position, it.angles.radians()[0]);
        ShownFrame {
            tick: self.tick,
            level: self.level,
            entities: self.figures.iter().map(show).collect(),
            shots: &self.shots,
        }
    }
}

#[derive(Default)]
pub(super) struct Film {
    frames: Vec<Frame>,
    /// Each world in turn, with the triangles of the zone's map.
    levels: Vec<(Arc<World>, Bytes)>,
    /// Each one's name, and its first frame.
    players: BTreeMap<EntityId, (String, usize)>,
}

/// It asks for no key, and shows players' names.
pub(super) fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    anyhow::ensure!(address.ip().is_loopback(), "--web {address} is beyond loopback; give one such as 127.0.0.1:7790");
    Ok(bind_tcp("--web", address)?)
}

async fn refuse_other_hosts(request: Request, next: Next) -> Response {
    if page::is_unspoofed(request.headers()) { next.run(request).await } else { StatusCode::FORBIDDEN.into_response() }
}

async fn reel(State(film): State<Arc<Film>>, Path(index): Path<usize>) -> Result<Response, StatusCode> {
    let frames = film.frames.chunks(REEL).nth(index).ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(Vec::from_iter(frames.iter().map(Frame::show))).into_response())
}

async fn level(State(film): State<Arc<Film>>, Path(index): Path<usize>) -> Result<Bytes, StatusCode> {
    film.levels.get(index).map(|(_, triangles)| triangles.clone()).ok_or(StatusCode::NOT_FOUND)
}

impl Film {
    pub(super) fn note(&mut self, pass: &Pass, replay: &Replay) {
        if self.levels.last().is_none_or(|(world, _)| !Arc::ptr_eq(world, replay.world())) {
            let numbers = replay.map().level.triangles().flatten().flat_map(|corner| corner.to_array());
            self.levels.push((replay.world().clone(), numbers.flat_map(f32::to_le_bytes).collect()));
        }
        for (id, name) in replay.players() {
            self.players.entry(id).or_insert_with(|| (name.into(), self.frames.len()));
        }
        let shots = pass.shots.iter().filter(|shot| shot.shooter.is_some()).map(|shot| [shot.from, shot.to]).collect();
        self.frames.push(Frame {
            tick: pass.tick,
            level: self.levels.len() - 1,
            figures: replay.figures().collect(),
            shots,
        });
    }

    pub(super) async fn serve(self, replay: &Replay, listener: TcpListener, folder: PathBuf) -> anyhow::Result<()> {
        let players = self
            .players
            .iter()
            .map(|(id, (name, frame))| json!({ "id": id.0.to_string(), "name": name, "frame": frame }));
        let outline = json!({
            "cause": replay.cause(),
            "hz": replay.world().rate.hz(),
            "frames": self.frames.len(),
            "reel": REEL,
            "kinds": Vec::from_iter(replay.kinds().map(|kind| &kind.name)),
            "players": Vec::from_iter(players),
        });
        writeln!(
            std::io::stderr(),
            "play  http://{}/{}",
            listener.local_addr()?,
            page::remark(&folder, "replay.html")
        )?;
        let routes = Router::new()
            .route("/", get(Redirect::temporary("/replay.html")))
            .route("/recording", get(Json(outline)))
            .route("/recording/reels/{index}", get(reel))
            .route("/recording/levels/{index}", get(level))
            .with_state(Arc::new(self))
            .fallback_service(ServeDir::new(folder))
            .layer(middleware::from_fn(refuse_other_hosts));
        let stop = CancellationToken::new();
        cancel_on_signal(stop.clone())?;
        listener.set_nonblocking(true)?;
        let serving = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).into_future();
        Ok(stop.run_until_cancelled(serving).await.unwrap_or(Ok(()))?)
    }
}

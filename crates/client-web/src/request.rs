//! What the npm package asks. `bindings/web/src/core.ts` is the other side.

use serde::Deserialize;
use tickmesh_client::{Buttons, Controls, Helm, Quat, Vec3};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Request {
    /// With a token, and after that any pack.
    Connect(Options),
    /// With a token.
    OfferToken,
    /// With a datagram.
    Receive {
        now_ms: f64,
        path: u32,
    },
    /// The reply's bytes have a row for each entity.
    Update {
        now_ms: f64,
        controls: Wish,
    },
    /// The reply's bytes are the next datagram.
    Transmit,
    WebAddress(u32),
    IsPathOpen(u32),
    UseAbility(String),
    /// With the command's JSON. The reply says why it was not sent, if it was not.
    SendCommand {
        reliable: bool,
    },
    ReportDownload {
        received_bytes: u64,
        problem: Option<String>,
    },
    /// With a pack.
    OfferPack,
    Disconnect,
    Read(Query),
    /// The reply is their number, and its bytes are a column for each of their parts.
    Figures,
    /// The reply's bytes are their corners.
    Triangles(Mesh),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Options {
    pub(crate) version: String,
    pub(crate) now_ms: f64,
    pub(crate) token_bytes: usize,
    pub(crate) tolerance_m: Option<f32>,
    pub(crate) patience_s: Option<f64>,
    pub(crate) crowds: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Query {
    Me,
    Entity(u64),
    Predicted,
    Confirmed,
    Status,
    Abilities,
    Resources,
    Modifiers,
    Projectiles,
    Platforms,
    Kinds,
    Stats,
    World,
    IsDoorOpen(String),
    IsClear(Point, Point),
    StandingPlace(Point),
    CastRay { origin: Point, direction: Point, range_m: f32 },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Mesh {
    Level(String),
    /// A map's name, and the platform's.
    Platform(String, String),
    /// A kind's name.
    Solid(String),
    /// One of the world's own, by its name.
    Named(String),
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Point {
    x: f32,
    y: f32,
    z: f32,
}

impl From<Point> for Vec3 {
    fn from(Point { x, y, z }: Point) -> Self {
        Self::new(x, y, z)
    }
}

/// [`Controls`] as the package has them.
#[derive(Deserialize)]
pub(crate) struct Wish {
    buttons: u16,
    right: f32,
    forward: f32,
    yaw: f32,
    pitch: f32,
    crouch: bool,
    helm: Option<HelmWish>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum HelmWish {
    Steer(Point, Quat),
    Place(Point, Quat),
}

impl From<Wish> for Controls {
    fn from(Wish { buttons, right, forward, yaw, pitch, crouch, helm }: Wish) -> Self {
        let controls = Self::walking([right, forward], yaw, pitch).pressing(Buttons(buttons)).crouching(crouch);
        match helm {
            Some(HelmWish::Steer(velocity, rotation)) => controls.flying(Helm::Steer(velocity.into(), rotation)),
            Some(HelmWish::Place(position, rotation)) => controls.flying(Helm::Place(position.into(), rotation)),
            None => controls,
        }
    }
}

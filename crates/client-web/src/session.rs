//! Answers the package's requests with a [`Client`].

use std::time::Duration;

use serde_json::{Value, json};
use tickmesh_client::{Client, Config, Delivery, Entity, EntityId, Movement, PathId, Triangle, Vec3, World};
use tickmesh_world::Pack;

use crate::request::{Mesh, Options, Query, Request};
use crate::{describe, figures};

pub(crate) struct Session {
    client: Client,
}

fn time(now_ms: f64) -> Duration {
    Duration::from_secs_f64(now_ms / 1_000.0)
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

impl Session {
    pub(crate) fn new(options: &Options, movement: Movement, input: &[u8]) -> Result<Self, String> {
        const VERSION: &str = env!("CARGO_PKG_VERSION");
        if options.version != VERSION {
            return Err(format!(
                "the WebAssembly is of version {VERSION}, and the package of {}; build it again",
                options.version
            ));
        }
        let (token, pack) = input.split_at(options.token_bytes);
        let mut config = Config::without_world();
        if !pack.is_empty() {
            config = Config::new(World::from_pack(pack).map_err(text)?);
        }
        config.movement = movement;
        config.follows_world = true;
        config.entity_events = true;
        config.crowds = options.crowds;
        config.tolerance_m = options.tolerance_m.unwrap_or(config.tolerance_m);
        if let Some(patience_s) = options.patience_s {
            config.patience = Duration::try_from_secs_f64(patience_s.min(1e9)).or(Err("patienceS is negative"))?;
        }
        Ok(Self { client: Client::new(time(options.now_ms), config, token).map_err(text)? })
    }

    pub(crate) fn handle(&mut self, request: Request, input: &mut [u8], output: &mut Vec<u8>) -> Result<Value, String> {
        let client = &mut self.client;
        match request {
            Request::Connect(_) => unreachable!("that makes a session"),
            Request::OfferToken => client.offer_token(input).map_err(text)?,
            Request::Receive { now_ms, path } => client.handle_datagram(time(now_ms), PathId(path), input),
            Request::Update { now_ms, controls } => {
                client.update(time(now_ms), &controls.into());
                return Ok(self.frame(output));
            }
            Request::Transmit => {
                let Some(transmit) = client.poll_transmit() else { return Ok(Value::Null) };
                *output = transmit.bytes;
                return Ok(transmit.path.0.into());
            }
            Request::WebAddress(path) => return Ok(client.web_address(PathId(path)).map(describe::web_address).into()),
            Request::IsPathOpen(path) => return Ok(client.is_path_open(PathId(path)).into()),
            Request::UseAbility(name) => return Ok(client.use_ability(name).into()),
            Request::SendCommand { reliable } => {
                let sent = client.send_command(if reliable { Delivery::Reliable } else { Delivery::Unreliable }, input);
                return Ok(sent.err().map(describe::send_error).into());
            }
            Request::ReportDownload { received_bytes, problem } => client.report_download(received_bytes, problem),
            Request::OfferPack => {
                let pack = Pack::new(input.to_vec());
                if client.wanted_pack().is_some_and(|wanted| wanted.id != pack.id()) {
                    return Err("it has been altered, since its hash is not its name".into());
                }
                client.offer_world(pack.open().map_err(text)?);
            }
            Request::Disconnect => client.disconnect(),
            Request::Read(query) => return Ok(self.read(query)),
            Request::Figures => return Ok(figures::write(client, output).into()),
            Request::Triangles(mesh) => self.write_mesh(&mesh, output).ok_or("the present world has no such mesh")?,
        }
        Ok(Value::Null)
    }

    fn frame(&mut self, rows: &mut Vec<u8>) -> Value {
        let mut events = Vec::new();
        while let Some(event) = self.client.poll_event() {
            events.extend(describe::event(&self.client, event));
        }
        for entity in self.client.entities() {
            row(&entity).for_each(|number| rows.extend_from_slice(&number.to_le_bytes()));
        }
        let wanted = self.client.wanted_pack().map(
            |pack| json!({ "hash": pack.id.to_string(), "bytes": pack.bytes, "urls": Vec::from_iter(pack.urls()) }),
        );
        json!({ "events": events, "wanted": wanted, "pose": self.client.pose().map(describe::pose) })
    }

    fn read(&self, query: Query) -> Value {
        let client = &self.client;
        match query {
            Query::Me => client.me().and_then(|me| client.entity(me)).map(describe::entity).into(),
            Query::Entity(id) => client.entity(EntityId(id)).map(describe::entity).into(),
            Query::Predicted => client.predicted().map(describe::motion).into(),
            Query::Confirmed => client.confirmed().map(describe::motion).into(),
            Query::Status => describe::status(client),
            Query::Abilities => client.abilities().map(describe::ability).collect(),
            Query::Resources => client.resources().map(describe::resource).collect(),
            Query::Modifiers => client.modifiers().map(describe::modifier).collect(),
            Query::Projectiles => client.projectiles().map(describe::projectile).collect(),
            Query::Platforms => client.platforms().map(describe::placement).collect(),
            Query::Kinds => client.kinds().iter().map(describe::kind).collect(),
            Query::Stats => describe::stats(client.stats()),
            Query::World => client.world().map(|world| describe::world(world)).into(),
            Query::IsDoorOpen(name) => client.surroundings().is_some_and(|it| it.is_door_open(&name)).into(),
            Query::IsClear(from, to) => {
                client.surroundings().is_some_and(|it| it.is_clear(from.into(), to.into())).into()
            }
            Query::StandingPlace(near) => {
                client.surroundings().and_then(|it| it.standing_place(near.into())).map(describe::point).into()
            }
            Query::CastRay { origin, direction, range_m } => {
                let way = client.surroundings().zip(Vec3::from(direction).try_normalize());
                way.and_then(|(surroundings, way)| surroundings.cast_ray(origin.into(), way, range_m)).into()
            }
        }
    }

    fn write_mesh(&self, mesh: &Mesh, output: &mut Vec<u8>) -> Option<()> {
        let world = self.client.world()?;
        let map = |name: &str| world.maps.iter().find(|map| map.name == name);
        let write =
            |triangle: Triangle| output.extend(triangle.iter().flat_map(Vec3::to_array).flat_map(f32::to_le_bytes));
        match mesh {
            Mesh::Level(name) => map(name)?.level.triangles().for_each(write),
            Mesh::Platform(name, platform) => {
                map(name)?.platforms.iter().find(|it| it.name() == platform)?.hull().triangles().for_each(write);
            }
            Mesh::Named(name) => world.meshes.get(name)?.triangles().for_each(write),
            Mesh::Solid(kind) => {
                let solid = self.client.kinds().iter().find(|it| it.name == *kind)?.solid.as_ref()?;
                world.hull(solid)?.triangles().for_each(write);
            }
        }
        Some(())
    }
}

/// What changes from frame to frame. `bindings/web/src/entities.ts` reads it in the same order.
fn row(entity: &Entity) -> impl Iterator<Item = f64> {
    let id = [(entity.id.0 >> 32) as u32, entity.id.0 as u32].map(f64::from);
    let (stance, tier) = (f64::from(entity.stance as u8), f64::from(entity.tier as u8));
    let state = [entity.newest_tick as f64, stance, tier, entity.platform.map_or(-1.0, f64::from)];
    let vectors = [entity.pose.position, entity.pose.velocity, entity.newest_position].map(|it| it.to_array());
    let numbers = vectors.into_iter().flatten().chain(entity.pose.rotation.to_array());
    id.into_iter().chain(state).chain(numbers.map(f64::from))
}

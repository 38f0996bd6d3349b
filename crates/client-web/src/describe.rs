//! The SDK's values as JSON, in the shapes of `bindings/web/src/types.ts`.

use std::time::Duration;

use serde_json::{Value, json};
use tickmesh_client as sdk;
use tickmesh_client::{Client, Event, Quat, Vec3};

pub(crate) fn point(Vec3 { x, y, z }: Vec3) -> Value {
    json!({ "x": x, "y": y, "z": z })
}

fn rotation(rotation: Quat) -> Value {
    let [x, y, z, w] = rotation.to_array();
    json!({ "x": x, "y": y, "z": z, "w": w })
}

fn bounds(min: Vec3, max: Vec3) -> Value {
    json!({ "min": point(min), "max": point(max) })
}

/// Nothing stands for a time with no end.
fn seconds(span: Duration) -> Option<f64> {
    (span != Duration::MAX).then_some(span.as_secs_f64())
}

fn stance(stance: sdk::Stance) -> String {
    format!("{stance:?}").to_lowercase()
}

fn field(value: &sdk::Value) -> Value {
    match value {
        sdk::Value::Bool(truth) => (*truth).into(),
        sdk::Value::Int(number) => (*number).into(),
        sdk::Value::Float(number) => (*number).into(),
        sdk::Value::Entity(id) => id.map(|id| id.0).into(),
        sdk::Value::Text(text) => (&**text).into(),
        _ => Value::Null,
    }
}

pub(crate) fn pose(pose: sdk::Pose) -> Value {
    json!({ "position": point(pose.position), "rotation": rotation(pose.rotation), "velocity": point(pose.velocity) })
}

pub(crate) fn entity(entity: sdk::Entity) -> Value {
    let fields = entity.kind.fields.iter().zip(entity.fields).map(|(info, value)| (info.name.clone(), field(value)));
    json!({
        "id": entity.id.0,
        "kind": entity.kind.name,
        "pose": pose(entity.pose),
        "fields": Value::from_iter(fields),
        "newestTick": entity.newest_tick,
        "newestPosition": point(entity.newest_position),
        "stance": stance(entity.stance),
        "platform": entity.platform,
        "tier": if entity.tier == sdk::Tier::Near { "near" } else { "middle" },
    })
}

pub(crate) fn motion(motion: sdk::Motion) -> Value {
    let [yaw, pitch, _] = motion.angles.radians();
    json!({
        "position": point(motion.position_m().as_vec3()),
        "velocity": point(motion.velocity_m_s().as_vec3()),
        "yaw": yaw,
        "pitch": pitch,
        "grounded": motion.grounded,
        "stance": stance(motion.stance),
        "platform": motion.ride.map(|ride| ride.platform),
        "dodgeTicks": motion.dodge_ticks,
        "cooldownTicks": motion.cooldown_ticks,
        "custom": motion.custom,
    })
}

fn mode(mode: sdk::Mode) -> Value {
    match mode {
        sdk::Mode::Seated(ship) => json!({ "type": "seated", "ship": ship.0 }),
        sdk::Mode::Flying(ship, limits) => json!({
            "type": "flying",
            "ship": ship.0,
            "speedMS": limits.speed_m_s,
            "accelerationMS2": limits.acceleration_m_s2,
            "radiusM": limits.radius_m,
        }),
        _ => json!({ "type": "walking" }),
    }
}

pub(crate) fn status(client: &Client) -> Value {
    let download = client.download().map(|download| {
        json!({ "receivedBytes": download.received_bytes, "totalBytes": download.total_bytes, "problem": download.problem })
    });
    json!({
        "id": client.me().map(|me| me.0),
        "mode": client.mode().map(mode),
        "isInControl": client.is_in_control(),
        "isWaitingForWorld": client.is_waiting_for_world(),
        "nextInput": client.next_input(),
        "drawnTick": client.drawn_tick(),
        "zone": client.zone().map(|zone| zone.0),
        "map": client.surroundings().map(|it| it.map.name.clone()),
        "path": client.active_path().map(|path| path.0),
        "download": download,
    })
}

fn ability_move(movement: sdk::AbilityMove) -> &'static str {
    match movement {
        sdk::AbilityMove::Dash { .. } => "dash",
        sdk::AbilityMove::Charge { .. } => "charge",
        sdk::AbilityMove::Blink { .. } => "blink",
        sdk::AbilityMove::Leap { .. } => "leap",
        sdk::AbilityMove::AirJump { .. } => "airJump",
        sdk::AbilityMove::Sprint => "sprint",
        _ => "other",
    }
}

pub(crate) fn ability(
    sdk::AbilityState { spec, is_ready, charges, cooldown_left, cast_left, .. }: sdk::AbilityState,
) -> Value {
    json!({
        "name": spec.name,
        "isReady": is_ready,
        "charges": charges,
        "maxCharges": spec.charges,
        "cooldownS": seconds(spec.cooldown),
        "cooldownLeftS": seconds(cooldown_left),
        "castTimeS": seconds(spec.cast_time),
        "castLeftS": cast_left.and_then(seconds),
        "movement": spec.movement.map(ability_move),
        "needsStanding": spec.needs_standing,
        "modifier": spec.modifier.as_ref().map(|(name, lasts)| json!({ "name": name, "lastsS": seconds(*lasts) })),
        "projectile": spec.projectile.as_ref().map(|(kind, speed_m_s)| json!({ "kind": kind, "speedMS": speed_m_s })),
        "costs": Value::from_iter(spec.costs.iter().cloned()),
    })
}

pub(crate) fn resource(state: sdk::ResourceState) -> Value {
    let sdk::ResourceSpec { name, max, regeneration_per_s, .. } = state.spec;
    json!({ "name": name, "amount": state.amount, "maxAmount": max, "regenerationPerS": regeneration_per_s })
}

pub(crate) fn modifier(state: sdk::ModifierState) -> Value {
    let sdk::ModifierSpec { name, speed, gravity, jump, roots, stuns, mounts, stacks, .. } = state.spec;
    json!({
        "name": name,
        "leftS": seconds(state.left),
        "speed": speed,
        "gravity": gravity,
        "jump": jump,
        "roots": roots,
        "stuns": stuns,
        "mounts": mounts,
        "maxStacks": stacks,
    })
}

pub(crate) fn projectile(projectile: sdk::Projectile) -> Value {
    json!({
        // The player's own have the highest keys, which a JavaScript number would round.
        "key": projectile.key as i64,
        "entity": projectile.entity.map(|id| id.0),
        "kind": projectile.kind.name,
        "shooter": projectile.shooter.map(|id| id.0),
        "pose": pose(projectile.pose),
    })
}

pub(crate) fn placement((platform, placement): (&sdk::Platform, sdk::Placement)) -> Value {
    json!({ "name": platform.name(), "position": point(placement.position()), "rotation": rotation(placement.rotation()) })
}

pub(crate) fn kind(kind: &sdk::KindInfo) -> Value {
    let shape = match (kind.shape, kind.ballistics) {
        (_, Some(ballistics)) => json!({ "type": "ball", "radiusM": ballistics.radius_m }),
        (sdk::Shape::Ball(radius_m), _) => json!({ "type": "ball", "radiusM": radius_m }),
        (sdk::Shape::Box(half), _) => json!({ "type": "box", "halfSize": point(half) }),
        (sdk::Shape::Character, _) => {
            json!({ "type": "character", "size": kind.size.map(|it| json!({ "radiusM": it.radius_m, "heightM": it.height_m })) })
        }
        _ => json!({ "type": "none" }),
    };
    let fields = kind
        .fields
        .iter()
        .map(|it| json!({ "name": it.name, "initial": field(&it.initial), "ownerOnly": it.owner_only }));
    json!({
        "name": kind.name,
        "shape": shape,
        "isSolid": kind.solid.is_some(),
        "ballistics": kind.ballistics.map(|it| json!({ "gravityMS2": it.gravity_m_s2, "lifetimeS": seconds(it.lifetime) })),
        "fields": Value::from_iter(fields),
    })
}

pub(crate) fn stats(stats: sdk::Stats) -> Value {
    json!({
        "ticks": stats.ticks,
        "checks": stats.checks,
        "corrections": stats.corrections,
        "toleratedChecks": stats.tolerated_checks,
        "snaps": stats.snaps,
        "handoffs": stats.handoffs,
        "resumes": stats.resumes,
        "snapshots": stats.snapshots,
        "starvedTicks": stats.starved_ticks,
        "distanceM": stats.distance_m,
        "maxSnapshotGapS": stats.max_snapshot_gap.as_secs_f64(),
        "bytesDown": stats.bytes_down,
        "bytesUp": stats.bytes_up,
        "maxDatagramBytes": stats.max_datagram_bytes,
        "dropped": stats.dropped,
        "playedS": stats.played.as_secs_f64(),
        "roundTripS": stats.round_trip.as_secs_f64(),
        "lossDown": stats.loss_down,
        "lossUp": stats.loss_up,
        "bufferTicks": stats.buffer_ticks,
        "drawDelayS": stats.draw_delay.as_secs_f64(),
        "abilities": stats.abilities,
        "surprises": stats.surprises,
        "riddenTicks": stats.ridden_ticks,
        "worldChanges": stats.world_changes,
    })
}

fn map(map: &sdk::Map) -> Value {
    let properties = |it: &sdk::Properties| it.read::<Value>().unwrap_or_default();
    let corner = |corner: sdk::Vec2| json!({ "x": corner.x, "z": corner.y });
    let zones = map
        .zones
        .iter()
        .map(|it| json!({ "id": it.id.0, "name": it.name, "min": corner(it.rect.min), "max": corner(it.rect.max) }));
    let doors = map.doors.iter().map(|it| json!({ "name": it.name, "min": point(it.min), "max": point(it.max) }));
    let markers = map.markers.iter().map(|it| {
        json!({ "id": it.id, "name": it.name, "position": point(it.position), "yaw": it.yaw, "properties": properties(&it.properties) })
    });
    let areas = map.areas.iter().map(|it| {
        let (min, max, properties) = (point(it.min), point(it.max), properties(&it.properties));
        json!({ "id": it.id, "name": it.name, "min": min, "max": max, "yaw": it.yaw, "properties": properties })
    });
    let stop = |it: &sdk::Stop| json!({ "position": point(it.position), "yaw": it.yaw, "waitS": it.wait_s });
    let platforms = map
        .platforms
        .iter()
        .map(|it| json!({ "name": it.name(), "stops": Value::from_iter(it.stops().iter().map(stop)) }));
    let (min, max) = map.level.bounds();
    json!({
        "name": map.name,
        "instanced": map.instanced,
        "bounds": bounds(min, max),
        "zones": Value::from_iter(zones),
        "doors": Value::from_iter(doors),
        "markers": Value::from_iter(markers),
        "areas": Value::from_iter(areas),
        "spawns": Value::from_iter(map.spawns.iter().map(|it| json!({ "position": point(it.position), "yaw": it.yaw }))),
        "platforms": Value::from_iter(platforms),
        "water": Value::from_iter(map.water.iter().map(|it| bounds(it.min, it.max))),
        "ladders": Value::from_iter(map.ladders.iter().map(|it| bounds(it.min, it.max))),
    })
}

pub(crate) fn world(world: &sdk::World) -> Value {
    json!({
        "pack": world.pack_id().map(|id| id.to_string()),
        "tickRate": world.rate.hz(),
        "viewRadiusM": world.view_radius_m,
        "eyeHeightM": world.tuning.eye_height_m(),
        "movement": Value::from_iter(world.tuning.ranges().into_iter().map(|(key, value, ..)| (key, value))),
        "data": serde_json::from_str::<Value>(&world.data.to_json()).unwrap_or_default(),
        "maps": Value::from_iter(world.maps.iter().map(map)),
    })
}

pub(crate) fn send_error(error: sdk::SendError) -> Value {
    let reason = match error {
        sdk::SendError::TooLarge(_) => "too_large",
        sdk::SendError::Full => "full",
        _ => "not_connected",
    };
    json!({ "reason": reason, "message": error.to_string() })
}

pub(crate) fn web_address(address: &sdk::WebAddress) -> Value {
    json!({
        "websocket": address.websocket_url(),
        "webtransport": address.webtransport_url(),
        "certificateHashes": address.certificate_hashes(),
    })
}

fn correction(correction: &sdk::Correction) -> Value {
    let differences = correction.differences().map(|(field, amount)| (format!("{field:?}").to_lowercase(), amount));
    json!({
        "input": correction.input,
        "agreedInput": correction.agreed_input,
        "predicted": motion(correction.predicted),
        "server": motion(correction.server),
        "distanceM": correction.distance_m(),
        "differences": Value::from_iter(differences),
        "description": correction.to_string(),
    })
}

/// Its name and its value. There is none for an entity that has gone again.
pub(crate) fn event(client: &Client, event: Event) -> Option<Value> {
    Some(match event {
        Event::Joined => json!(["joined"]),
        Event::Restarted => json!(["restarted"]),
        Event::Resumed => json!(["resumed"]),
        Event::NeedToken => json!(["needToken"]),
        Event::Zone(zone) => json!(["zone", zone.0]),
        Event::Snapped(cause) => json!(["snapped", <&str>::from(cause)]),
        Event::Corrected(it) => json!(["corrected", correction(&it)]),
        Event::Game(json) => json!(["game", serde_json::from_slice::<Value>(&json).ok()?]),
        Event::Broadcast(text) => json!(["broadcast", text]),
        Event::Disconnected(it) => {
            let (reason, retry_after_s) = (<&str>::from(it.reason), it.retry_after.and_then(seconds));
            json!(["disconnected", { "reason": reason, "message": it.to_string(), "detail": it.detail, "retryAfterS": retry_after_s }])
        }
        Event::Used(ability) => json!(["used", ability]),
        Event::Entered(id) => json!(["entered", entity(client.entity(id)?)]),
        Event::Left(id) => json!(["left", id.0]),
        Event::Changed { entity: id, field: index } => {
            let entity = client.entity(id)?;
            let (name, value) = (&entity.kind.fields.get(index)?.name, field(entity.fields.get(index)?));
            json!(["changed", { "entity": id.0, "field": name, "value": value }])
        }
        Event::WaitingForWorld => json!(["waitingForWorld"]),
        Event::WorldChanged => json!(["worldChanged"]),
        _ => return None,
    })
}

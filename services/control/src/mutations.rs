//! The admin calls that change something.

use std::time::Duration;

use tickmesh_core::cluster::placement::INTRODUCTION_BEATS;
use tickmesh_core::format::ledger::{Holder, MAX_AMOUNT, Move, Outcome, Transfer};
use tickmesh_core::format::order::Order;
use tickmesh_core::format::storage::{NewInstance, Reply, TransferRequest};
use tickmesh_proto::admin::*;
use tickmesh_service::digest;
use tickmesh_wire::notice::{Goodbye, Reason};
use tickmesh_wire::{EntityId, ServerId};
use tickmesh_world::{Map, Vec3, World};
use tonic::Status;

use crate::queries::{find_profile, find_zone, map_name, to_key, to_settings, zones};
use crate::requests::{check_name, check_text, now_ms, store_failed, unavailable};
use crate::rounds::{MAINTENANCE, MAINTENANCE_KICKS, SETTING, apply_setting};
use crate::view::View;
use crate::{Control, auth};

const MAX_BROADCAST_BYTES: usize = 4_096;
/// How long a call waits for a zone to move or to open, or for every server to follow a change.
const PATIENCE: Duration = Duration::from_secs(10);

fn goodbye(reason: Reason, words: &str) -> Result<Goodbye, Status> {
    check_text("reason", words, 0..=Goodbye::MAX_DETAIL_BYTES).map(|()| Goodbye::from(reason).detail(words))
}

fn not_yet() -> Status {
    Status::deadline_exceeded("it has been asked for, but has not happened yet")
}

fn find_server(view: &View, id: &str) -> Result<ServerId, Status> {
    let found = id.parse().ok().map(ServerId).filter(|id| view.cluster.servers.contains_key(id));
    found.ok_or_else(|| Status::not_found(format!("there is no server {id:?}")))
}

/// Every setting's name, with the value that the message gives it.
fn named(settings: Settings) -> Vec<(String, Option<u32>)> {
    let all = serde_json::to_value(settings).and_then(serde_json::from_value::<std::collections::BTreeMap<_, _>>);
    all.expect("every field is an optional number").into_iter().collect()
}

fn find_map<'a>(world: &'a World, name: &str, instanced: bool) -> Result<(u16, &'a Map), Status> {
    let index = world.map_index(name).ok_or_else(|| Status::not_found(format!("there is no map {name:?}")))?;
    let map = Some(&world.maps[usize::from(index)]).filter(|map| map.instanced == instanced);
    let wrong =
        || Status::invalid_argument(format!("the map {name:?} is {}instanced", if instanced { "not " } else { "" }));
    Ok((index, map.ok_or_else(wrong)?))
}

/// The index of a map that always runs, and a position within its bounds.
pub(crate) fn find_place(control: &Control, map: &str, position: Option<Position>) -> Result<(u16, Vec3), Status> {
    let world = control.world();
    let (index, map) = find_map(&world, if map.is_empty() { "main" } else { map }, false)?;
    let Position { x, y, z } = position.ok_or_else(|| Status::invalid_argument("position is needed"))?;
    let (position, (min, max)) = (Vec3::new(x, y, z), map.level.bounds());
    let max = max + Vec3::Y * 1_000.0;
    if !(position.cmpge(min).all() && position.cmple(max).all()) {
        return Err(Status::invalid_argument(format!(
            "{position} is outside the map; give a place from {min} to {max}"
        )));
    }
    Ok((index, position))
}

/// Waits until a zone is as it should be.
async fn await_zone(
    control: &Control,
    id: tickmesh_wire::ZoneId,
    is_done: impl Fn(&Zone) -> bool,
) -> Result<Zone, Status> {
    let (mut views, mut found) = (control.views.subscribe(), None);
    let done = views.wait_for(|view| {
        found = zones(control, view).find(|(other, zone)| *other == id && is_done(zone));
        found.is_some()
    });
    _ = tokio::time::timeout(PATIENCE, done).await;
    found.map(|(_, zone)| zone).ok_or_else(not_yet)
}

/// Waits until every server has said that it follows what is stored now, or has lost its lease.
async fn await_servers(control: &Control) -> Result<(), Status> {
    let (revision, mut views) =
        (control.store.cluster().revise().await.map_err(store_failed)?, control.views.subscribe());
    control.rounds.run(control, true).await;
    let done = views.wait_for(|view| {
        view.directory.revision >= revision && view.cluster.servers.values().all(|row| row.report.revision >= revision)
    });
    tokio::time::timeout(PATIENCE, done).await.map(drop).map_err(|_| not_yet())
}

pub(crate) async fn kick_player(control: &Control, request: KickPlayerRequest) -> Result<KickPlayerResponse, Status> {
    let id = EntityId(request.character_id);
    control
        .orders
        .give_for_player(id, &Order::Kick(Some(id), goodbye(Reason::Kicked, &request.reason)?))
        .await
        .map(|_| KickPlayerResponse {})
}

pub(crate) async fn ban_account(control: &Control, request: BanAccountRequest) -> Result<BanAccountResponse, Status> {
    let BanAccountRequest { account_id: account, reason, duration_s } = request;
    let goodbye = check_name("account_id", &account).and(goodbye(Reason::Banned, &reason))?;
    let until_ms = (duration_s > 0).then(|| now_ms() + i64::from(duration_s) * 1_000);
    control
        .store
        .access()
        .ban(&tickmesh_store::Ban { account: account.clone(), reason, until_ms })
        .await
        .map_err(store_failed)?;
    Ok(BanAccountResponse {
        kicked: control.orders.give_twice(&Order::KickAccount(account, goodbye)).await.count_stored()?,
    })
}

pub(crate) async fn unban_account(
    control: &Control,
    request: UnbanAccountRequest,
) -> Result<UnbanAccountResponse, Status> {
    check_name("account_id", &request.account_id)?;
    let was_banned = control.store.access().unban(&request.account_id).await.map_err(store_failed)?;
    was_banned.then_some(UnbanAccountResponse {}).ok_or_else(|| Status::not_found("the account is not banned"))
}

pub(crate) async fn teleport_player(
    control: &Control,
    request: TeleportPlayerRequest,
) -> Result<TeleportPlayerResponse, Status> {
    let (map, position) = find_place(control, &request.map, request.position)?;
    let id = EntityId(request.character_id);
    control
        .orders
        .give_for_player(id, &Order::Teleport(id, map_name(control, map), position))
        .await
        .map(|_| TeleportPlayerResponse {})
}

pub(crate) async fn broadcast(control: &Control, request: BroadcastRequest) -> Result<BroadcastResponse, Status> {
    check_text("text", &request.text, 1..=MAX_BROADCAST_BYTES)?;
    Ok(BroadcastResponse { recipients: control.orders.give(&Order::Broadcast(request.text)).await.count()? })
}

pub(crate) async fn grant_items(control: &Control, request: GrantItemsRequest) -> Result<GrantItemsResponse, Status> {
    let GrantItemsRequest { character_id, item, amount, key } = request;
    let key = if key.is_empty() { format!("{:032x}", rand::random::<u128>()) } else { key };
    check_name("item", &item).and(check_text("key", &key, 1..=100))?;
    if !(1..=MAX_AMOUNT as u64).contains(&amount.unsigned_abs()) {
        return Err(Status::invalid_argument(format!("amount must not be zero, nor beyond {MAX_AMOUNT} either way")));
    }
    let id = find_profile(control, character_id).await?.id;
    // What is no longer declared can still be taken away.
    if amount > 0 {
        control.rules.check_item(&item).map_err(Status::invalid_argument)?;
    }
    let (from, to) =
        if amount > 0 { (Holder::World, Holder::Character(id)) } else { (Holder::Character(id), Holder::World) };
    let transfer = Transfer::new(format!("admin:{key}"), vec![Move { from, to, item, amount: amount.abs() }]);
    let request = TransferRequest::new(transfer, rand::random::<u64>() >> 1, None);
    match control.store.ledger().transfer(None, &request).await.map_err(store_failed)? {
        Reply::Transferred(Outcome::AlreadyDone, _)
            if !control.store.ledger().has_committed(&request.transfer).await.map_err(store_failed)? =>
        {
            Err(Status::already_exists(format!("the key {key:?} has been used for another grant")))
        }
        Reply::Transferred(outcome @ (Outcome::Done | Outcome::AlreadyDone), balances) => {
            _ = control
                .orders
                .give_for_player(id, &Order::Balances(id, balances.into_iter().map(|(_, balance)| balance).collect()))
                .await;
            Ok(GrantItemsResponse { key, repeated: outcome == Outcome::AlreadyDone })
        }
        _ => Err(Status::failed_precondition("the balance would go below zero or past the limit; this key is used up")),
    }
}

pub(crate) async fn move_zone(control: &Control, request: MoveZoneRequest) -> Result<MoveZoneResponse, Status> {
    let view = control.views.fresh()?;
    let (id, _) = find_zone(control, &view, &request.zone)?;
    let to = (!request.server_id.is_empty()).then(|| find_server(&view, &request.server_id)).transpose()?;
    if to.is_some_and(|to| !view.directory.open_servers.contains(&to)) {
        return Err(Status::failed_precondition("that server takes no zones: it is a gateway, cordoned or draining"));
    }
    let is_old = |to| view.cluster.servers.get(&to).is_some_and(|row| row.report.is_of_release_1());
    if to.is_some_and(is_old) && view.cluster.is_part(id) {
        return Err(Status::failed_precondition("that server runs release 1, which knows no parts"));
    }
    if let Some(to) = to {
        // The planner would cancel a move to a server that the others have had no time to link to.
        let mut views = control.views.subscribe();
        let is_known =
            views.wait_for(|view| view.cluster.servers.get(&to).is_some_and(|row| row.beats >= INTRODUCTION_BEATS));
        let silent = |_| Status::failed_precondition("that server has gone silent");
        tokio::time::timeout(PATIENCE, is_known).await.map(drop).map_err(silent)?;
    }
    control.store.cluster().pin(id, to).await.map_err(store_failed)?;
    let is_there = |zone: &Zone| zone.pinned == to.is_some() && to.is_none_or(|to| zone.server_id == to.to_string());
    Ok(MoveZoneResponse { zone: Some(await_zone(control, id, is_there).await?) })
}

async fn mark_server(
    control: &Control,
    id: &str,
    cordoned: bool,
    drained: impl FnOnce(bool) -> bool,
) -> Result<(), Status> {
    let view = control.views.fresh()?;
    let id = find_server(&view, id)?;
    control
        .store
        .cluster()
        .mark_server(id, cordoned, drained(view.cluster.servers[&id].drained))
        .await
        .map_err(store_failed)?;
    await_servers(control).await
}

pub(crate) async fn drain_server(
    control: &Control,
    request: DrainServerRequest,
) -> Result<DrainServerResponse, Status> {
    mark_server(control, &request.server_id, true, |_| true).await.map(|()| DrainServerResponse {})
}

pub(crate) async fn cordon_server(
    control: &Control,
    request: CordonServerRequest,
) -> Result<CordonServerResponse, Status> {
    let CordonServerRequest { server_id, cordoned } = request;
    mark_server(control, &server_id, cordoned, |drained| drained && cordoned).await.map(|()| CordonServerResponse {})
}

pub(crate) async fn open_instance(
    control: &Control,
    request: OpenInstanceRequest,
) -> Result<OpenInstanceResponse, Status> {
    check_name("key", &request.key)?;
    let view = control.views.fresh()?;
    let current = view.publications.current().ok_or_else(|| unavailable("control is starting", 1))?;
    let world = control.library.follow(current).await?;
    let (index, map) = find_map(&world, &request.map, true)?;
    let (zone, max_instances) = (map.instance_id(&request.key), view.directory.settings.max_instances);
    let instance = NewInstance {
        zone,
        key: Some(request.key),
        map: index,
        world: view.directory.world(),
        opener: None,
        max_instances,
        max_per_player: u32::MAX,
    };
    if !control.store.instances().open(instance).await.map_err(store_failed)? {
        return Err(Status::resource_exhausted(format!(
            "{max_instances} instances are open, which is the limit; close one, or raise --max-instances"
        )));
    }
    Ok(OpenInstanceResponse { instance: Some(await_zone(control, zone, |zone| zone.running).await?) })
}

pub(crate) async fn close_instance(
    control: &Control,
    request: CloseInstanceRequest,
) -> Result<CloseInstanceResponse, Status> {
    let (id, zone) = find_zone(control, &*control.views.fresh()?, &request.zone)?;
    if !zone.instance {
        return Err(Status::invalid_argument(format!("{:?} always runs; only an instance can be closed", zone.name)));
    }
    Ok(CloseInstanceResponse { evacuated: control.orders.give_twice(&Order::Evacuate(id)).await.count()? })
}

pub(crate) async fn set_maintenance(
    control: &Control,
    request: SetMaintenanceRequest,
) -> Result<SetMaintenanceResponse, Status> {
    let kick = Order::Kick(None, goodbye(Reason::Maintenance, &request.reason)?);
    let kicks = request.enabled && request.kick;
    // Zones kick as soon as they learn of it, so those who are playing are counted first.
    let playing = if kicks { Some(control.orders.give(&Order::Report(None)).await) } else { None };
    let values =
        [(MAINTENANCE, request.enabled.then_some(request.reason)), (MAINTENANCE_KICKS, kicks.then(String::new))];
    control.store.cluster().set_values(&values).await.map_err(store_failed)?;
    let followed = await_servers(control).await;
    // Zone servers of release 1 kick only when they are told to.
    let kicked = match playing {
        Some(playing) => control.orders.give_twice(&kick).await.with_players_of(playing).count_stored()?,
        None => 0,
    };
    followed.map(|()| SetMaintenanceResponse { kicked })
}

pub(crate) async fn save_now(control: &Control, _: SaveNowRequest) -> Result<SaveNowResponse, Status> {
    let saved = control.orders.give_twice(&Order::Save).await;
    if let Some(server) = saved.unreachable.first() {
        Err(unavailable(&format!("server {server} has not said that its zones are saved; see its log"), 3))
    } else if saved.unsaved_rows > 0 {
        let count = saved.unsaved_rows;
        Err(Status::internal(format!("all but {count} entities are saved; the zone servers' logs name those")))
    } else {
        Ok(SaveNowResponse { players: saved.players.len() as u32 })
    }
}

pub(crate) async fn update_settings(
    control: &Control,
    request: UpdateSettingsRequest,
) -> Result<UpdateSettingsResponse, Status> {
    let (mut trial, mut changes) = (control.defaults, Vec::new());
    for (name, value) in named(request.settings.unwrap_or_default()) {
        if let Some(value) = value {
            apply_setting(&mut trial, &name, value);
        }
        if value.is_some() || request.reset {
            changes.push((format!("{SETTING}{name}"), value));
        }
    }
    trial.check().map_err(Status::invalid_argument)?;
    let values: Vec<_> =
        changes.iter().map(|(name, value)| (name.as_str(), value.map(|value| value.to_string()))).collect();
    control.store.cluster().set_values(&values).await.map_err(store_failed)?;
    await_servers(control).await?;
    Ok(UpdateSettingsResponse { settings: Some(to_settings(control.views.fresh()?.directory.settings)) })
}

pub(crate) async fn create_key(control: &Control, request: CreateKeyRequest) -> Result<CreateKeyResponse, Status> {
    check_name("name", &request.name)?;
    let bit = |&role: &i32| Role::try_from(role).ok().filter(|&role| role != Role::Unspecified).map(auth::bit);
    let roles = request.roles.iter().try_fold(0, |roles, role| Some(roles | bit(role)?)).filter(|&roles| roles != 0);
    let roles =
        roles.ok_or_else(|| Status::invalid_argument("roles must be one or more of read, operate and issue tokens"))?;
    let secret = format!("tm_{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>());
    let key = tickmesh_store::Key {
        name: request.name,
        hash: digest(secret.as_bytes()),
        roles,
        created_ms: now_ms(),
        revoked: false,
    };
    if [auth::FIRST_KEY, auth::ANONYMOUS].contains(&&*key.name)
        || !control.store.access().create_key(&key).await.map_err(store_failed)?
    {
        return Err(Status::already_exists(format!(
            "the name {:?} is taken, and stays so after its key is revoked",
            key.name
        )));
    }
    control.rounds.run(control, true).await;
    Ok(CreateKeyResponse { key: Some(to_key(&key)), secret })
}

pub(crate) async fn revoke_key(control: &Control, request: RevokeKeyRequest) -> Result<RevokeKeyResponse, Status> {
    check_name("name", &request.name)?;
    if !control.store.access().revoke_key(&request.name).await.map_err(store_failed)? {
        return Err(Status::not_found(format!("there is no stored key {:?}", request.name)));
    }
    control.rounds.run(control, true).await;
    Ok(RevokeKeyResponse {})
}

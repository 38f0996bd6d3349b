//! The admin calls that change nothing.

use tickmesh_core::format::directory;
use tickmesh_core::format::layout::home_of;
use tickmesh_core::format::ledger::Holder;
use tickmesh_core::format::order::{LinkCounts, Order, PlayerReport};
use tickmesh_proto::admin::*;
use tickmesh_store::Profile;
use tickmesh_wire::{EntityId, ServerId, ZoneId};
use tickmesh_world::Rect;
use tonic::Status;

use crate::accounts::to_characters;
use crate::requests::{Page, store_failed};
use crate::view::View;
use crate::{Control, auth};

pub(crate) fn to_settings(settings: tickmesh_core::Settings) -> Settings {
    Settings {
        buffer_ticks: Some(settings.buffer_ticks.into()),
        max_rewind_ms: Some(settings.max_rewind.as_millis() as u32),
        crowd_limit: Some(settings.crowd_limit.into()),
        crowd_kbit_s: Some(settings.crowd_kbit_s.into()),
        snapshot_bytes: Some(settings.snapshot_bytes.into()),
        grace_s: Some(settings.grace.as_secs() as u32),
        zone_capacity: Some(settings.zone_capacity),
        max_instances: Some(settings.max_instances),
        instances_per_player: Some(settings.instances_per_player),
        world_capacity: Some(settings.world_capacity),
        split_players: Some(settings.split_players),
        max_parts: Some(settings.max_parts.into()),
        recording_mib: Some(settings.recording_mib.into()),
    }
}

pub(crate) fn to_key(key: &tickmesh_store::Key) -> Key {
    let roles =
        [Role::Read, Role::Operate, Role::IssueTokens].into_iter().filter(|&role| key.roles & auth::bit(role) != 0);
    Key {
        name: key.name.clone(),
        roles: roles.map(Into::into).collect(),
        created_unix_ms: key.created_ms,
        revoked: key.revoked,
    }
}

fn to_ban(ban: tickmesh_store::Ban) -> Ban {
    Ban { account_id: ban.account, reason: ban.reason, until_unix_ms: ban.until_ms.unwrap_or(0) }
}

pub(crate) fn map_name(control: &Control, index: u16) -> String {
    control.world().maps.get(usize::from(index)).map(|map| map.name.clone()).unwrap_or_default()
}

fn ground_of(control: &Control, view: &View, part: ZoneId) -> Option<Ground> {
    let (layout, world) = (view.directory.layouts.get(&home_of(part))?, control.world());
    let (_, area) = world.zones().find(|(_, area)| area.id == home_of(part))?;
    let Rect { min, max } = layout.plots(area.rect, control.clock.now()).into_iter().find(|it| it.id == part)?.ground?;
    Some(Ground { min_x: min.x, min_z: min.y, max_x: max.x, max_z: max.y })
}

pub(crate) fn zones<'a>(control: &'a Control, view: &'a View) -> impl Iterator<Item = (ZoneId, Zone)> {
    let text = |server: Option<ServerId>| server.map(|id| id.to_string()).unwrap_or_default();
    view.cluster.zones.iter().map(move |(&id, placement)| {
        let is_part = home_of(id) != id || view.directory.layouts.contains_key(&id);
        let zone = Zone {
            name: view.directory.zone_name(&control.world(), id),
            map: map_name(control, placement.map),
            instance: control.world().maps.get(usize::from(placement.map)).is_some_and(|map| map.instanced),
            server_id: text(placement.server.filter(|server| view.cluster.servers.contains_key(server))),
            target_server_id: text(placement.target),
            running: view.cluster.is_running(id),
            pinned: view.cluster.pinned.contains(&id),
            players: view.cluster.players(id),
            generation: placement.epoch.generation,
            hop: placement.epoch.hop,
            tick_percent: view.cluster.holding(id).map_or(0.0, |holding| f64::from(holding.load.tick_permille) / 10.0),
            part_of: if is_part { view.directory.zone_name(&control.world(), home_of(id)) } else { String::new() },
            ground: ground_of(control, view, id),
        };
        (id, zone)
    })
}

pub(crate) fn find_zone(control: &Control, view: &View, name: &str) -> Result<(ZoneId, Zone), Status> {
    zones(control, view)
        .find(|(_, zone)| zone.name == name)
        .ok_or_else(|| Status::not_found(format!("there is no zone {name:?}")))
}

pub(crate) fn servers<'a>(control: &'a Control, view: &'a View) -> impl Iterator<Item = (ServerId, Server)> {
    view.cluster.servers.iter().map(|(&id, row)| {
        let (kind, address) = match &row.report.role {
            directory::Role::Gateway(address) => (ServerKind::Gateway, address.to_string()),
            directory::Role::Zone(url) => (ServerKind::Zone, url.clone()),
        };
        let zones = row.report.holdings.iter().map(|it| view.directory.zone_name(&control.world(), it.zone)).collect();
        let (load, cordoned, draining) = (row.report.load, row.cordoned, row.is_draining());
        let busy_percent = row.report.busy_ratio() * 100.0;
        (id, Server { id: id.to_string(), kind: kind.into(), address, load, zones, cordoned, draining, busy_percent })
    })
}

pub(crate) fn to_player(control: &Control, view: &View, report: PlayerReport) -> Player {
    let PlayerReport { link: packets, starved_ticks, corrections, .. } = report;
    let recent = report.recent.unwrap_or(LinkCounts { packets, starved_ticks, corrections });
    let (link, share) = (recent.packets, |lost: u64, fine: u64| lost as f64 / (lost + fine).max(1) as f64);
    let netcode = NetcodeHealth {
        round_trip_ms: link.round_trip.as_secs_f64() * 1e3,
        loss_down: share(link.lost, link.delivered),
        loss_up: share(link.missed, link.received),
        buffer_ticks: report.buffer_ticks.into(),
        starved_ticks,
        corrections,
        recent_starved_ticks: recent.starved_ticks,
        recent_corrections: recent.corrections,
        down_kbit_s: report.used_bytes_s / 125.0,
        budget_kbit_s: report.budget_bytes_s / 125.0,
        silence_ms: report.silence.as_secs_f64() * 1e3,
        visible: report.visible,
    };
    Player {
        character_id: report.id.0,
        account_id: report.account,
        name: report.name,
        zone: view.directory.zone_name(&control.world(), report.zone),
        map: map_name(control, report.map),
        position: Some(Position { x: report.position.x, y: report.position.y, z: report.position.z }),
        gateway_id: report.gateway.to_string(),
        netcode: Some(netcode),
    }
}

pub(crate) async fn find_profile(control: &Control, id: u64) -> Result<Profile, Status> {
    let found = control.store.characters().profile(EntityId(id)).await.map_err(store_failed)?;
    found.ok_or_else(|| Status::not_found(format!("there is no character {id}")))
}

pub(crate) async fn get_status(control: &Control, _: GetStatusRequest) -> Result<GetStatusResponse, Status> {
    let view = control.views.fresh()?;
    let (zones, zone_servers) = (|| view.cluster.zones.keys().copied(), view.directory.servers.len() as u32);
    Ok(GetStatusResponse {
        version: env!("CARGO_PKG_VERSION").into(),
        tick_rate: control.world().rate.hz(),
        players: zones().map(|zone| view.cluster.players(zone)).sum(),
        zones: zones().count() as u32,
        running_zones: zones().filter(|&zone| view.cluster.is_running(zone)).count() as u32,
        zone_servers,
        gateways: view.cluster.servers.len() as u32 - zone_servers,
        maintenance: view.directory.maintenance.is_some(),
        settings: Some(to_settings(view.directory.settings)),
    })
}

pub(crate) async fn list_servers(
    control: &Control,
    request: ListServersRequest,
) -> Result<ListServersResponse, Status> {
    let page = Page::parse("servers", request.page_size, &request.page_token)?;
    let (servers, next_page_token) = page.select(servers(control, &*control.views.fresh()?));
    Ok(ListServersResponse { servers, next_page_token })
}

pub(crate) async fn list_zones(control: &Control, request: ListZonesRequest) -> Result<ListZonesResponse, Status> {
    let (page, view) = (Page::parse("zones", request.page_size, &request.page_token)?, control.views.fresh()?);
    let (zones, next_page_token) =
        page.select(zones(control, &view).filter(|(_, it)| !it.instance).map(|(_, it)| (it.name.clone(), it)));
    Ok(ListZonesResponse { zones, next_page_token })
}

pub(crate) async fn list_instances(
    control: &Control,
    request: ListInstancesRequest,
) -> Result<ListInstancesResponse, Status> {
    let page = Page::parse("instances", request.page_size, &request.page_token)?;
    let (instances, next_page_token) =
        page.select(zones(control, &*control.views.fresh()?).filter(|(_, zone)| zone.instance));
    Ok(ListInstancesResponse { instances, next_page_token })
}

pub(crate) async fn list_players(
    control: &Control,
    request: ListPlayersRequest,
) -> Result<ListPlayersResponse, Status> {
    let (page, view) = (Page::parse("players", request.page_size, &request.page_token)?, control.views.last());
    let zone = (!request.zone.is_empty()).then(|| find_zone(control, &view, &request.zone)).transpose()?;
    let obeyed = control.orders.give_twice(&Order::Report(None)).await;
    let wanted = obeyed
        .players
        .into_iter()
        .filter(|player| zone.as_ref().is_none_or(|(id, _)| [player.zone, home_of(player.zone)].contains(id)));
    let (reports, next_page_token) = page.select(wanted.map(|player| (player.id, player)));
    Ok(ListPlayersResponse {
        players: reports.into_iter().map(|report| to_player(control, &view, report)).collect(),
        next_page_token,
        unreachable_server_ids: obeyed.unreachable.iter().map(ServerId::to_string).collect(),
    })
}

pub(crate) async fn get_player(control: &Control, request: GetPlayerRequest) -> Result<GetPlayerResponse, Status> {
    let id = EntityId(request.character_id);
    let report = control.orders.give_for_player(id, &Order::Report(Some(id))).await?;
    Ok(GetPlayerResponse { player: Some(to_player(control, &control.views.last(), report)) })
}

pub(crate) async fn get_character(
    control: &Control,
    request: GetCharacterRequest,
) -> Result<GetCharacterResponse, Status> {
    let (view, profile) = (control.views.fresh()?, find_profile(control, request.character_id).await?);
    let balances =
        control.store.entities().load(profile.id).await.map_err(store_failed)?.into_iter().flat_map(|it| it.balances);
    let is_placed = view.cluster.zones.contains_key(&profile.zone);
    Ok(GetCharacterResponse {
        balances: balances.map(|balance| Balance { item: balance.item, amount: balance.amount }).collect(),
        zone: if is_placed { view.directory.zone_name(&control.world(), profile.zone) } else { String::new() },
        in_session: profile.in_session,
        ban: control.store.access().ban_of(&profile.account).await.map_err(store_failed)?.map(to_ban),
        character: to_characters(control, vec![profile]).await?.pop(),
    })
}

pub(crate) async fn list_ledger_entries(
    control: &Control,
    request: ListLedgerEntriesRequest,
) -> Result<ListLedgerEntriesResponse, Status> {
    let page = Page::parse("ledger", request.page_size, &request.page_token)?;
    let holder = Holder::Character(EntityId(request.character_id));
    let found =
        control.store.ledger().history(&holder, page.after.clone(), page.limit()).await.map_err(store_failed)?;
    // A deleted character keeps its history.
    if found.is_empty() {
        find_profile(control, request.character_id).await?;
    }
    let (entries, next_page_token) =
        page.cut(found.into_iter().map(|tickmesh_store::Entry { cursor, from, to, item, amount }| {
            (cursor.clone(), LedgerEntry { key: cursor.1, unix_ms: cursor.0 / 1_000, from, to, item, amount })
        }));
    Ok(ListLedgerEntriesResponse { entries, next_page_token })
}

pub(crate) async fn list_bans(control: &Control, request: ListBansRequest) -> Result<ListBansResponse, Status> {
    let page = Page::<String>::parse("bans", request.page_size, &request.page_token)?;
    let found = control
        .store
        .access()
        .bans(page.after.as_deref().unwrap_or_default(), page.limit())
        .await
        .map_err(store_failed)?;
    let (bans, next_page_token) = page.cut(found.into_iter().map(|ban| (ban.account.clone(), to_ban(ban))));
    Ok(ListBansResponse { bans, next_page_token })
}

pub(crate) async fn list_audit_entries(
    control: &Control,
    request: ListAuditEntriesRequest,
) -> Result<ListAuditEntriesResponse, Status> {
    let page = Page::parse("audit", request.page_size, &request.page_token)?;
    let found =
        control.store.access().audit(0..page.after.unwrap_or(i64::MAX), page.limit()).await.map_err(store_failed)?;
    let (entries, next_page_token) = page.cut(found.into_iter().map(|entry| {
        let tickmesh_store::AuditEntry { id, at_ms, actor, action, request, outcome } = entry;
        (id, AuditEntry { id, unix_ms: at_ms, actor, action, request, outcome })
    }));
    Ok(ListAuditEntriesResponse { entries, next_page_token })
}

pub(crate) async fn list_keys(control: &Control, request: ListKeysRequest) -> Result<ListKeysResponse, Status> {
    let page = Page::parse("keys", request.page_size, &request.page_token)?;
    let all = control.store.access().keys().await.map_err(store_failed)?;
    let (keys, next_page_token) = page.select(all.iter().map(|key| (key.name.clone(), to_key(key))));
    Ok(ListKeysResponse { keys, next_page_token })
}

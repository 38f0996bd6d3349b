//! Finds, renames, moves and deletes characters, online or not.

use tickmesh_core::Audit;
use tickmesh_core::format::actor_storage::StoredPlayer;
use tickmesh_core::format::order::Order;
use tickmesh_core::format::storage::Row;
use tickmesh_proto::admin::*;
use tickmesh_wire::EntityId;
use tonic::{Code, Status};

use super::plain_cause;
use super::states::find_saved;
use crate::Control;
use crate::accounts::{delete_character, to_characters};
use crate::mutations::find_place;
use crate::queries::{find_profile, map_name};
use crate::requests::{check_name, store_failed, unavailable};

/// Only a login or a logout at that very moment makes a move start again.
const MOVE_ATTEMPTS: usize = 3;

/// A character's row, once the zones have saved. A zone may hold the last row of one that has just left.
pub(super) async fn save_character(control: &Control, id: EntityId) -> Result<Row, Status> {
    let saved = control.orders.give_twice(&Order::Save).await;
    if let Some(server) = saved.unreachable.first() {
        return Err(unavailable(&format!("server {server}, which may have character {id}, has not saved"), 3));
    }
    let row = find_saved(control, id).await?.ok_or_else(|| no_character(id))?.row;
    // The row of one that has left has no session, unless it is among those that were not saved.
    let is_playing = saved.players.iter().any(|player| player.id == id);
    if saved.unsaved_rows > 0 && row.session.is_some() && !is_playing {
        let why = format!("some entities cannot be saved, and character {id} may be one; see the zone servers' logs");
        return Err(unavailable(&why, 3));
    }
    Ok(row)
}

pub(super) fn no_character(id: EntityId) -> Status {
    Status::not_found(format!("there is no character {id}"))
}

pub(crate) async fn find_characters(
    control: &Control,
    request: FindCharactersRequest,
) -> Result<FindCharactersResponse, Status> {
    check_name("name", &request.name)?;
    let view = control.views.fresh()?;
    let found = control.store.characters().named(&request.name).await.map_err(store_failed)?;
    let to_found = |StoredPlayer { id, account, name, zone }| FoundCharacter {
        character_id: id.0,
        account_id: account,
        name,
        online: zone.is_some(),
        zone: zone.map(|(zone, _)| view.directory.zone_name(&control.world(), zone)).unwrap_or_default(),
        map: zone.map(|(_, map)| map_name(control, map)).unwrap_or_default(),
    };
    Ok(FindCharactersResponse { characters: found.into_iter().map(to_found).collect() })
}

pub(crate) async fn rename_character(
    control: &Control,
    request: RenameCharacterRequest,
) -> Result<RenameCharacterResponse, Status> {
    let RenameCharacterRequest { character_id, name } = request;
    check_name("name", &name)?;
    if !control.store.characters().rename(EntityId(character_id), &name).await.map_err(store_failed)? {
        return Err(Status::already_exists(format!("the account has a character named {name:?}")));
    }
    let profile = find_profile(control, character_id).await?;
    if profile.in_session {
        // A zone learns the name from its next checkpoint, which this only brings forward.
        control.orders.give(&Order::Save).await;
    }
    Ok(RenameCharacterResponse { character: to_characters(control, vec![profile]).await?.pop() })
}

/// Returns false if every server has said that it does not have the player.
async fn give_if_online(control: &Control, id: EntityId, order: &Order) -> Result<bool, Status> {
    match control.orders.give_for_player(id, order).await {
        Ok(_) => Ok(true),
        Err(status) if status.code() == Code::NotFound => Ok(false),
        Err(status) => Err(status),
    }
}

pub(crate) async fn move_character(
    control: &Control,
    request: MoveCharacterRequest,
) -> Result<MoveCharacterResponse, Status> {
    let (map, position) = find_place(control, &request.map, request.position)?;
    let id = find_profile(control, request.character_id).await?.id;
    let teleport = Order::Teleport(id, map_name(control, map), position);
    for _ in 0..MOVE_ATTEMPTS {
        if give_if_online(control, id, &teleport).await? {
            return Ok(MoveCharacterResponse { online: true });
        }
        let row = save_character(control, id).await?;
        // It has logged in meanwhile, or else a crash has left its session behind.
        if row.session.is_some() && give_if_online(control, id, &teleport).await? {
            return Ok(MoveCharacterResponse { online: true });
        }
        let moved = Audit::new(&control.world(), &control.rules).relocate(&row, map, position).map_err(|why| {
            Status::failed_precondition(format!("character {id} cannot be moved: {}", plain_cause(&why)))
        })?;
        if control.store.characters().relocate(&moved).await.map_err(store_failed)? {
            return Ok(MoveCharacterResponse { online: false });
        }
    }
    Err(Status::aborted(format!("character {id} keeps logging in and out; try again")))
}

pub(crate) async fn delete_character_by_id(
    control: &Control,
    request: DeleteCharacterByIdRequest,
) -> Result<DeleteCharacterByIdResponse, Status> {
    let account_id = find_profile(control, request.character_id).await?.account;
    delete_character(control, DeleteCharacterRequest { account_id, character_id: request.character_id }).await?;
    Ok(DeleteCharacterByIdResponse {})
}

//! Shows entities and shared actors, with their private state.

use tickmesh_core::Audit;
use tickmesh_core::format::layout::Layout;
use tickmesh_core::format::ledger::Holder;
use tickmesh_core::format::question::{Answer, EntityReport, Question};
use tickmesh_proto::admin::*;
use tickmesh_store::Archived;
use tickmesh_wire::{EntityId, ServerId};
use tonic::Status;

use super::{plain_cause, to_address};
use crate::Control;
use crate::queries::find_zone;
use crate::requests::{Page, check_name, store_failed, unavailable};

fn to_entity(control: &Control, report: EntityReport) -> Entity {
    let EntityReport { id, kind, zone, map, position, fields, state } = report;
    let view = control.views.last();
    let is_placed = view.cluster.zones.contains_key(&zone);
    let (state, state_error) = match state {
        None => (String::new(), String::new()),
        Some(Ok(json)) => (json, String::new()),
        Some(Err(why)) => (String::new(), why),
    };
    Entity {
        id: id.0,
        kind,
        zone: if is_placed { view.directory.zone_name(&control.world(), zone) } else { String::new() },
        position: (!map.is_empty()).then_some(Position { x: position.x, y: position.y, z: position.z }),
        map,
        fields,
        state,
        state_error,
    }
}

/// An entity as it was last saved. Of one that this build cannot read, there is only the cause.
pub(super) fn describe_saved(control: &Control, saved: &Archived) -> Entity {
    match Audit::new(&control.world(), &control.rules).describe(&saved.row, saved.first_state.as_deref()) {
        Ok(report) => to_entity(control, report),
        Err(state_error) => Entity { id: saved.row.id.0, state_error, ..Entity::default() },
    }
}

pub(super) async fn find_saved(control: &Control, id: EntityId) -> Result<Option<Archived>, Status> {
    Ok(control.store.archive().get(&[id]).await.map_err(store_failed)?.pop())
}

pub(super) async fn balances_of(control: &Control, holder: &Holder) -> Result<Vec<Balance>, Status> {
    let stored = control.store.ledger().balances(holder).await.map_err(store_failed)?;
    Ok(stored.into_iter().map(|balance| Balance { item: balance.item, amount: balance.amount }).collect())
}

pub(crate) async fn get_entity(control: &Control, request: GetEntityRequest) -> Result<GetEntityResponse, Status> {
    let id = EntityId(request.entity_id);
    let asked = control.orders.ask(&Question::Entity(id)).await;
    let unreachable_server_ids = asked.unreachable.iter().chain(&asked.outdated).map(ServerId::to_string).collect();
    let answer = asked.answer_or("and the entity is not saved");
    if let Ok(Some(Answer::Entities(reports))) = &answer {
        let entity = reports.first().map(|report| to_entity(control, report.clone()));
        return Ok(GetEntityResponse { entity, live: true, unreachable_server_ids: Vec::new() });
    }
    let Some(saved) = find_saved(control, id).await? else {
        return Err(answer.err().unwrap_or_else(|| Status::not_found(format!("there is no entity {id}"))));
    };
    Ok(GetEntityResponse { entity: Some(describe_saved(control, &saved)), live: false, unreachable_server_ids })
}

pub(crate) async fn list_entities(
    control: &Control,
    request: ListEntitiesRequest,
) -> Result<ListEntitiesResponse, Status> {
    let ListEntitiesRequest { zone: name, page_size, page_token, kind } = request;
    check_name("zone", &name)?;
    let kind = Some(kind).filter(|kind| !kind.is_empty());
    if let Some(kind) = &kind {
        check_name("kind", kind)?;
        control.rules.check_kind(kind).map_err(Status::invalid_argument)?;
    }
    let page = Page::<EntityId>::parse("entities", page_size, &page_token)?;
    let view = control.views.fresh()?;
    let (zone, _) = find_zone(control, &view, &name)?;
    let (after, limit, mut reports) = (page.after.unwrap_or_default(), page.limit() as usize, Vec::new());
    for zone in view.directory.layouts.get(&zone).map_or(vec![zone], Layout::parts) {
        let question = Question::Entities { zone, kind: kind.clone(), after, limit };
        let answer = control.orders.ask(&question).await.answer_or("and may have the zone")?;
        let Some(Answer::Entities(found)) = answer else {
            return Err(unavailable(&format!("the zone {name:?} is not running"), 3));
        };
        reports.extend(found);
    }
    reports.sort_by_key(|report| report.id);
    reports.dedup_by_key(|report| report.id);
    reports.truncate(limit);
    let (entities, next_page_token) =
        page.cut(reports.into_iter().map(|report| (report.id, to_entity(control, report))));
    Ok(ListEntitiesResponse { entities, next_page_token })
}

pub(crate) async fn get_actor(control: &Control, request: GetActorRequest) -> Result<GetActorResponse, Status> {
    let actor = to_address(request.actor.ok_or_else(|| Status::invalid_argument("actor is needed"))?)?;
    // Only a kind that the game lacks has no default to show.
    control.rules.show_actor(&actor, None).map_err(|why| Status::invalid_argument(plain_cause(&why)))?;
    let stored = control.store.actors().get(&actor).await.map_err(store_failed)?;
    let state = control.rules.show_actor(&actor, stored.state.as_ref()).map_err(|why| {
        Status::failed_precondition(format!("the actor's state cannot be shown: {}", plain_cause(&why)))
    })?;
    let holder = Holder::named(&actor.kind, &actor.key);
    let balances = balances_of(control, &holder).await?;
    Ok(GetActorResponse { state, holder: holder.to_string(), balances })
}

//! Gathers all that is stored of one character into one document.

use serde_json::{Value, json};
use tickmesh_core::format;
use tickmesh_core::format::entity::Export;
use tickmesh_core::format::ledger::Holder;
use tickmesh_core::format::unique::Unique;
use tickmesh_proto::admin::{ExportCharacterRequest, ExportCharacterResponse};
use tonic::Status;

use super::characters::{no_character, save_character};
use super::states::{balances_of, describe_saved, find_saved};
use super::unique_items::items_of;
use crate::Control;
use crate::queries::find_profile;

/// With the most data that an item can have, this is 40 MiB.
const MAX_UNIQUE_ITEMS: usize = 10_000;

/// JSON text as a part of the document. Text that is nested too deeply to be read stays text.
fn embed(json: &str) -> Value {
    if json.is_empty() { Value::Null } else { serde_json::from_str(json).unwrap_or_else(|_| json.into()) }
}

fn to_json(unique: &Unique) -> Value {
    json!({ "id": unique.id, "item": unique.item, "data": embed(&unique.json) })
}

pub(crate) async fn export_character(
    control: &Control,
    request: ExportCharacterRequest,
) -> Result<ExportCharacterResponse, Status> {
    let profile = find_profile(control, request.character_id).await?;
    let (id, holder) = (profile.id, Holder::Character(profile.id));
    if profile.in_session {
        save_character(control, id).await?;
    }
    let stored = find_saved(control, id).await?.ok_or_else(|| no_character(id))?;
    let balances = balances_of(control, &holder).await?;
    let uniques = items_of(control, &holder, None, MAX_UNIQUE_ITEMS + 1).await?;

    let entity = describe_saved(control, &stored);
    let unique_items: Vec<_> = uniques.iter().take(MAX_UNIQUE_ITEMS).map(to_json).collect();
    let has_more_unique_items = uniques.len() > MAX_UNIQUE_ITEMS;
    let document = json!({
        "character_id": id,
        "account_id": profile.account,
        "name": profile.name,
        "created_unix_ms": profile.created_ms,
        "zone": entity.zone,
        "map": entity.map,
        "position": entity.position,
        "fields": embed(&entity.fields),
        "state": embed(&entity.state),
        "state_error": entity.state_error,
        "balances": balances,
        "unique_items": unique_items,
        "has_more_unique_items": has_more_unique_items,
    });
    let time = control.world().rate.time_of(stored.row.tick);
    let saved = stored.row.saved.map(|saved| format::encode(&Export { is_character: true, time, saved }).to_vec());
    Ok(ExportCharacterResponse { document: document.to_string(), saved: saved.unwrap_or_default() })
}

//! What game masters can do through the admin API.

use serde::Deserialize;
use serde_json::{Value, json};
use tickmesh_core::game::{AdminCommand, EntityId, Payment};

use crate::swords::{self, Sword};
use crate::{Cx, PLAYER};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    GiveSword(Sword),
    Census,
}

pub(crate) fn obey(cx: &mut Cx, entity: Option<EntityId>, command: &AdminCommand) -> Result<Value, String> {
    Ok(match command.read()? {
        Order::GiveSword(sword) => {
            let player = entity.filter(|id| id.is_character()).ok_or("only a player can be given a sword")?;
            json!(swords::give(cx, player, sword, Payment::new("gift")))
        }
        Order::Census => json!({ "players": cx.entities(PLAYER).len() }),
    })
}

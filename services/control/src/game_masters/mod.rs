//! The admin calls for game masters, which reach into the game's own state.

pub(crate) mod characters;
pub(crate) mod commands;
pub(crate) mod export;
pub(crate) mod states;
pub(crate) mod unique_items;

use tickmesh_core::format::actor::Address;
use tickmesh_proto::admin::ActorAddress;
use tonic::Status;

use crate::requests::check_name;

/// A status travels in a header, where a byte may take three, and clients refuse headers of over 8 KiB.
const MAX_CAUSE_BYTES: usize = 1_024;

/// What the rules said, made fit for a status, the log and the audit log. It may repeat what a player wrote.
fn plain_cause(cause: &str) -> String {
    let mut plain = String::new();
    for character in cause.chars() {
        if plain.len() >= MAX_CAUSE_BYTES {
            return plain + "...";
        } else if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            plain.extend(character.escape_default());
        } else {
            plain.push(character);
        }
    }
    plain
}

fn to_address(ActorAddress { kind, key }: ActorAddress) -> Result<Address, Status> {
    check_name("the actor's kind", &kind)?;
    let address = Address { kind, key };
    address.check_key().map_err(Status::invalid_argument)?;
    Ok(address)
}

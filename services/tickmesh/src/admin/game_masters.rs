//! The verbs of `admin` that reach into the game's own state.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Subcommand;
use tickmesh_proto::admin::send_command_request::Target;
use tickmesh_proto::admin::*;

use super::{Answer, PAGE, all, one, to_json};
use crate::flags::duration;
use crate::remote::Remote;
use crate::table;

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Send JSON to the rules of a player or another entity, and print their answer
    CommandEntity { entity: u64, command: String },
    /// Send JSON to the rules of a zone, and print their answer
    CommandZone { zone: String, command: String },
    /// Send JSON to a shared actor, and print its answer
    CommandActor {
        kind: String,
        key: String,
        command: String,
        /// A command that is repeated under its key changes nothing, and gets the first answer
        #[arg(long, value_name = "KEY", default_value = "")]
        idempotency_key: String,
    },
    /// Show a character or another entity with its private state, live or else as saved
    Entity { entity: u64 },
    /// List a zone's entities
    Entities {
        zone: String,
        /// Only those of this kind
        #[arg(long)]
        kind: Option<String>,
    },
    /// Show a shared actor's state, with its balances
    Actor { kind: String, key: String },
    /// Show a unique item with its history, oldest first
    UniqueItem { id: String },
    /// List a holder's unique items
    UniqueItems {
        /// A character's id, or a holder as the ledger shows it, such as named:guild:wolves
        holder: String,
    },
    /// Find the characters of a name, with where those are that are online
    FindCharacters { name: String },
    /// Give a character another name, online or not
    RenameCharacter { character: u64, name: String },
    /// Move a character, online or not
    #[command(allow_negative_numbers = true)]
    MoveCharacter {
        character: u64,
        x: f32,
        y: f32,
        z: f32,
        /// On which map
        #[arg(long, default_value = "main")]
        map: String,
    },
    /// Delete a character by its id alone, online or not
    DeleteCharacterById { character: u64 },
    /// Print all that is stored of a character as JSON, online or not
    ExportCharacter {
        character: u64,
        /// Also write it to this file, for a test to import
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Keep a character from speaking, online or not
    Mute {
        character: u64,
        /// For how long; 0s ends a mute
        #[arg(value_name = "TIME", value_parser = duration)]
        span: Duration,
    },
}

/// Returns nothing if it has printed the answer itself.
pub(super) async fn call(remote: &Remote, verb: &Verb, is_json: bool) -> anyhow::Result<Option<Answer>> {
    let mut admin = remote.admin();
    Ok(Some(match verb {
        Verb::CommandEntity { entity, command } => send(remote, Target::EntityId(*entity), command, "").await?,
        Verb::CommandZone { zone, command } => send(remote, Target::Zone(zone.clone()), command, "").await?,
        Verb::CommandActor { kind, key, command, idempotency_key } => {
            let actor = ActorAddress { kind: kind.clone(), key: key.clone() };
            send(remote, Target::Actor(actor), command, idempotency_key).await?
        }
        Verb::Entity { entity } => one(admin.get_entity(GetEntityRequest { entity_id: *entity }).await?),
        Verb::Entities { zone, kind } => {
            all(("entities", "id kind position fields", usize::MAX), async |page_token| {
                let kind = kind.clone().unwrap_or_default();
                admin.list_entities(ListEntitiesRequest { zone: zone.clone(), page_size: PAGE, page_token, kind }).await
            })
            .await?
        }
        Verb::Actor { kind, key } => {
            let actor = ActorAddress { kind: kind.clone(), key: key.clone() };
            one(admin.get_actor(GetActorRequest { actor: Some(actor) }).await?)
        }
        Verb::UniqueItem { id } => show_unique_item(remote, id, is_json).await?,
        Verb::UniqueItems { holder } => {
            let holder = holder.parse::<u64>().map_or_else(|_| holder.clone(), |id| format!("character:{id}"));
            all(("unique_items", "id item data", usize::MAX), async |page_token| {
                let request = ListUniqueItemsRequest { holder: holder.clone(), page_size: PAGE, page_token };
                admin.list_unique_items(request).await
            })
            .await?
        }
        Verb::FindCharacters { name } => {
            let found = admin.find_characters(FindCharactersRequest { name: name.clone() }).await?.into_inner();
            Answer(to_json(found), Some(("characters", "character_id account_id name online zone map")))
        }
        Verb::RenameCharacter { character, name } => {
            one(admin.rename_character(RenameCharacterRequest { character_id: *character, name: name.clone() }).await?)
        }
        &Verb::MoveCharacter { character, x, y, z, ref map } => {
            let position = Some(Position { x, y, z });
            let request = MoveCharacterRequest { character_id: character, position, map: map.clone() };
            one(admin.move_character(request).await?)
        }
        Verb::DeleteCharacterById { character } => {
            one(admin.delete_character_by_id(DeleteCharacterByIdRequest { character_id: *character }).await?)
        }
        Verb::ExportCharacter { character, out } => {
            export(remote, *character, out.as_deref()).await?;
            return Ok(None);
        }
        Verb::Mute { character, span } => {
            let duration_s = if span.is_zero() { 0 } else { span.as_secs().max(1) as u32 };
            one(admin.mute_character(MuteCharacterRequest { character_id: *character, duration_s }).await?)
        }
    }))
}

async fn send(remote: &Remote, target: Target, command: &str, key: &str) -> anyhow::Result<Answer> {
    let request = SendCommandRequest { target: Some(target), command: command.into(), key: key.into() };
    Ok(one(remote.admin().send_command(request).await?))
}

/// For people, it prints the item, and returns the history as a table to go below it.
async fn show_unique_item(remote: &Remote, id: &str, is_json: bool) -> anyhow::Result<Answer> {
    let mut admin = remote.admin();
    let mut request = GetUniqueItemRequest { unique_item_id: id.into(), page_size: PAGE, page_token: String::new() };
    let mut entries = Vec::new();
    let item = loop {
        let page = admin.get_unique_item(request.clone()).await?.into_inner();
        entries.extend(page.entries);
        if page.next_page_token.is_empty() {
            break to_json(page.unique_item);
        }
        request.page_token = page.next_page_token;
    };
    if !is_json {
        writeln!(std::io::stdout(), "{}\n", table::record(&item))?;
    }
    let answer = serde_json::json!({ "unique_item": item, "entries": entries });
    Ok(Answer(answer, Some(("entries", "unix_ms from to data key"))))
}

async fn export(remote: &Remote, character_id: u64, out: Option<&Path>) -> anyhow::Result<()> {
    let exported = remote.admin().export_character(ExportCharacterRequest { character_id }).await?.into_inner();
    if let Some(path) = out {
        ensure!(!exported.saved.is_empty(), "character {character_id} has not played yet, so leave out --out");
        std::fs::write(path, &exported.saved).with_context(|| format!("--out {}", path.display()))?;
    }
    Ok(writeln!(std::io::stdout(), "{}", table::escape_json(&exported.document))?)
}

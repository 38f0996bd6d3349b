//! `admin`: one verb for each call of the API.

mod game_masters;
mod record;
mod token;
mod verbs;
mod worlds;

use std::io::Write;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};
use tickmesh_proto::admin::*;
use tickmesh_world::Movement;
use tonic::{Response, Status};

use self::verbs::{Switch, Verb};
use crate::log::say;
use crate::remote::{Remote, RemoteFlags};
use crate::table;

const PAGE: i32 = 1_000;
const ZONE_COLUMNS: &str = "name map server_id running players generation hop pinned target_server_id tick_percent";
const PLAYER_COLUMNS: &str = "character_id account_id name zone position netcode/round_trip_ms netcode/loss_down \
    netcode/loss_up netcode/buffer_ticks netcode/recent_corrections";

#[derive(Args)]
pub(crate) struct Flags {
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(subcommand)]
    verb: Verb,
}

/// Completions cover the whole command line, which only the caller of [`run`] knows.
pub(crate) type PrintCompletions = fn(clap_complete::Shell) -> anyhow::Result<()>;

/// An answer, and if it is a list, its key and the columns to show.
struct Answer(Value, Option<(&'static str, &'static str)>);

/// As JSON, with enums by name.
fn to_json(response: impl Serialize) -> Value {
    fn name_enums(value: &mut Value, key: &str) {
        let number = value.as_i64().unwrap_or(0) as i32;
        let name = match value {
            Value::Object(fields) => return fields.iter_mut().for_each(|(key, value)| name_enums(value, key)),
            Value::Array(items) => return items.iter_mut().for_each(|item| name_enums(item, key)),
            Value::Number(_) if key == "kind" => {
                ServerKind::try_from(number).map(|kind| &kind.as_str_name()["SERVER_KIND_".len()..])
            }
            Value::Number(_) if key == "roles" => {
                Role::try_from(number).map(|role| &role.as_str_name()["ROLE_".len()..])
            }
            _ => return,
        };
        name.into_iter().for_each(|name| *value = name.to_lowercase().replace('_', "-").into());
    }
    let mut value = json!(response);
    name_enums(&mut value, "");
    value
}

fn one(response: Response<impl Serialize>) -> Answer {
    Answer(to_json(response.into_inner()), None)
}

fn parts(response: Response<impl Serialize>) -> Answer {
    Answer(to_json(response.into_inner()), Some(("zones", ZONE_COLUMNS)))
}

/// Fetches every page of a list, up to a limit.
async fn all<R: Serialize>(
    (key, columns, limit): (&'static str, &'static str, usize),
    mut page: impl AsyncFnMut(String) -> Result<Response<R>, Status>,
) -> Result<Answer, Status> {
    let (mut items, mut token) = (Vec::new(), String::new());
    loop {
        let mut response = to_json(page(token).await?.into_inner());
        items.extend(response[key].as_array_mut().map(std::mem::take).unwrap_or_default());
        token = response["next_page_token"].as_str().unwrap_or_default().into();
        if let Some(server) = response["unreachable_server_ids"].get(0) {
            say(format_args!("warning: server {server} did not answer, so its players are missing"));
        }
        if token.is_empty() || items.len() >= limit {
            items.truncate(limit);
            return Ok(Answer(json!({ key: items }), Some((key, columns))));
        }
    }
}

async fn call(
    remote: &Remote,
    verb: &Verb,
    is_json: bool,
    movement: Movement,
    print_completions: PrintCompletions,
) -> anyhow::Result<Option<Answer>> {
    let (mut admin, mut accounts) = (remote.admin(), remote.accounts());
    macro_rules! list {
        ($client:ident.$call:ident($request:ident { $($fields:tt)* }), $key:literal, $columns:expr, $limit:expr) => {
            all(($key, $columns, $limit), async |page_token| $client.$call($request { page_size: PAGE, page_token, $($fields)* }).await).await?
        };
    }
    let every = usize::MAX;
    Ok(Some(match verb {
        Verb::Status => one(admin.get_status(GetStatusRequest {}).await?),
        Verb::Servers => list!(
            admin.list_servers(ListServersRequest {}),
            "servers",
            "id kind address load cordoned draining busy_percent zones",
            every
        ),
        Verb::Zones => list!(admin.list_zones(ListZonesRequest {}), "zones", ZONE_COLUMNS, every),
        Verb::Instances => list!(admin.list_instances(ListInstancesRequest {}), "instances", ZONE_COLUMNS, every),
        Verb::Players { zone } => {
            list!(
                admin.list_players(ListPlayersRequest { zone: zone.clone().unwrap_or_default() }),
                "players",
                PLAYER_COLUMNS,
                every
            )
        }
        &Verb::Player { character } => one(admin.get_player(GetPlayerRequest { character_id: character }).await?),
        &Verb::Character { character } => {
            one(admin.get_character(GetCharacterRequest { character_id: character }).await?)
        }
        &Verb::Ledger { character: character_id, limit } => {
            list!(
                admin.list_ledger_entries(ListLedgerEntriesRequest { character_id }),
                "entries",
                "unix_ms from to item amount key",
                limit
            )
        }
        Verb::Bans => list!(admin.list_bans(ListBansRequest {}), "bans", "account_id until_unix_ms reason", every),
        &Verb::Audit { limit } => {
            list!(
                admin.list_audit_entries(ListAuditEntriesRequest {}),
                "entries",
                "id unix_ms actor action outcome request",
                limit
            )
        }
        Verb::Keys => list!(admin.list_keys(ListKeysRequest {}), "keys", "name roles created_unix_ms revoked", every),
        Verb::Characters { account } => {
            list!(
                accounts.list_characters(ListCharactersRequest { account_id: account.clone() }),
                "characters",
                "id name created_unix_ms summary",
                every
            )
        }
        Verb::Events => {
            let mut events = admin.watch_events(WatchEventsRequest {}).await?.into_inner();
            while let Some(event) = events.message().await?.map(to_json) {
                let line = table::list(std::slice::from_ref(&event), "unix_ms kind subject detail");
                writeln!(
                    std::io::stdout(),
                    "{}",
                    if is_json { table::json(&event) } else { line.lines().skip(1).collect() }
                )?;
            }
            return Ok(None);
        }
        Verb::Kick { character, reason } => {
            one(admin.kick_player(KickPlayerRequest { character_id: *character, reason: reason.clone() }).await?)
        }
        Verb::Ban { account, reason, span } => {
            let duration_s = span.map_or(0, |span| span.as_secs().max(1) as u32);
            one(admin
                .ban_account(BanAccountRequest { account_id: account.clone(), reason: reason.clone(), duration_s })
                .await?)
        }
        Verb::Unban { account } => {
            one(admin.unban_account(UnbanAccountRequest { account_id: account.clone() }).await?)
        }
        &Verb::Teleport { character, x, y, z, ref map } => {
            let request = TeleportPlayerRequest {
                character_id: character,
                position: Some(Position { x, y, z }),
                map: map.clone(),
            };
            one(admin.teleport_player(request).await?)
        }
        Verb::Broadcast { text } => one(admin.broadcast(BroadcastRequest { text: text.clone() }).await?),
        &Verb::Grant { character, ref item, amount, ref idempotency_key } => {
            let request =
                GrantItemsRequest { character_id: character, item: item.clone(), amount, key: idempotency_key.clone() };
            one(admin.grant_items(request).await?)
        }
        Verb::MoveZone { zone, server } => one(admin
            .move_zone(MoveZoneRequest { zone: zone.clone(), server_id: server.clone().unwrap_or_default() })
            .await?),
        Verb::Split { zone } => parts(admin.split_zone(SplitZoneRequest { zone: zone.clone() }).await?),
        Verb::Merge { zone } => parts(admin.merge_zone(MergeZoneRequest { zone: zone.clone() }).await?),
        Verb::Record { zone, out, span } => {
            Answer(record::fetch(remote, zone, out, span.unwrap_or_default()).await?, None)
        }
        Verb::Drain { server } => one(admin.drain_server(DrainServerRequest { server_id: server.clone() }).await?),
        Verb::Cordon { server } | Verb::Uncordon { server } => {
            let cordoned = matches!(verb, Verb::Cordon { .. });
            one(admin.cordon_server(CordonServerRequest { server_id: server.clone(), cordoned }).await?)
        }
        Verb::OpenInstance { map, key } => {
            one(admin.open_instance(OpenInstanceRequest { map: map.clone(), key: key.clone() }).await?)
        }
        Verb::CloseInstance { instance } => {
            one(admin.close_instance(CloseInstanceRequest { zone: instance.clone() }).await?)
        }
        &Verb::Maintenance { switch, ref reason, kick } => one(admin
            .set_maintenance(SetMaintenanceRequest { enabled: switch == Switch::On, reason: reason.clone(), kick })
            .await?),
        Verb::Save => one(admin.save_now(SaveNowRequest {}).await?),
        &Verb::Settings { reset, ref changes } => {
            let settings = Settings {
                buffer_ticks: changes.buffer_ticks.map(Into::into),
                max_rewind_ms: changes.max_rewind.map(|span| span.as_millis().try_into().unwrap_or(u32::MAX)),
                crowd_limit: changes.crowd_limit.map(Into::into),
                crowd_kbit_s: changes.crowd_kbit_s.map(Into::into),
                snapshot_bytes: changes.snapshot_bytes.map(Into::into),
                grace_s: changes.grace.map(|span| span.as_secs() as u32),
                zone_capacity: changes.zone_capacity,
                max_instances: changes.max_instances,
                instances_per_player: changes.instances_per_player,
                world_capacity: changes.world_capacity,
                split_players: changes.split_players,
                max_parts: changes.max_parts.map(Into::into),
                recording_mib: changes.recording_mib.map(Into::into),
            };
            if reset || settings != Settings::default() {
                one(admin.update_settings(UpdateSettingsRequest { settings: Some(settings), reset }).await?)
            } else {
                Answer(json!({ "settings": admin.get_status(GetStatusRequest {}).await?.into_inner().settings }), None)
            }
        }
        Verb::CreateKey { name, roles } => one(admin
            .create_key(CreateKeyRequest { name: name.clone(), roles: roles.iter().map(|&role| role as i32).collect() })
            .await?),
        Verb::RevokeKey { name } => one(admin.revoke_key(RevokeKeyRequest { name: name.clone() }).await?),
        Verb::Token { account, character, out, data, queue } => {
            let request = IssueTokenRequest {
                account_id: account.clone(),
                character_name: character.clone(),
                must_exist: false,
                character_data: data.clone(),
                wait_in_queue: *queue,
            };
            let issued = token::wait_for(remote, request, is_json).await?;
            let mut answer = json!({ "character_id": issued.character_id, "gateway_address": issued.gateway_address });
            match out {
                Some(path) => {
                    std::fs::write(path, &issued.token).with_context(|| format!("--out {}", path.display()))?
                }
                None if is_json => answer["token"] = BASE64_STANDARD.encode(&issued.token).into(),
                None => {
                    return Ok(writeln!(std::io::stdout(), "{}", BASE64_STANDARD.encode(&issued.token)).map(|()| None)?);
                }
            }
            Answer(answer, None)
        }
        Verb::CreateCharacter { account, name, data } => one(accounts
            .create_character(CreateCharacterRequest {
                account_id: account.clone(),
                name: name.clone(),
                data: data.clone(),
            })
            .await?),
        Verb::DeleteCharacter { account, character } => one(accounts
            .delete_character(DeleteCharacterRequest { account_id: account.clone(), character_id: *character })
            .await?),
        Verb::World(verb) => return worlds::call(remote, verb, movement, is_json).await,
        Verb::GameMaster(verb) => return game_masters::call(remote, verb, is_json).await,
        Verb::Completions { shell } => return print_completions(*shell).map(|()| None),
    }))
}

pub(crate) async fn run(
    Flags { json, remote, verb }: Flags,
    movement: Movement,
    print_completions: PrintCompletions,
) -> anyhow::Result<()> {
    let mut remote = remote.connect()?;
    // First, so that a call which acts is never sent twice.
    remote.find_replica().await;
    let answer = call(&remote, &verb, json, movement, print_completions)
        .await
        .map_err(|error| error.downcast().map_or_else(|other| other, |it| remote.explain(&it)));
    let text = match answer? {
        None => return Ok(()),
        Some(Answer(value, _)) if json => table::json(&value),
        Some(Answer(value, Some((key, columns)))) => {
            table::list(value[key].as_array().map_or(&[], Vec::as_slice), columns)
        }
        Some(Answer(value, None)) => table::record(&value),
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

//! `admin world`: publishes a world, and shows its versions.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{Args, Subcommand};
use serde_json::json;
use tickmesh_nav::Meshes;
use tickmesh_proto::admin::*;
use tickmesh_world::{Movement, Pack, World};

use super::{Answer, to_json};
use crate::flags::duration;
use crate::log::say;
use crate::remote::Remote;
use crate::table::{self, plain};
use crate::world::warn_of_cut_off_places;

/// Under control's limit on a message.
const PIECE_BYTES: usize = 60_000;
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long control may be away while a publish goes on without this command.
const OUTAGE_LIMIT: Duration = Duration::from_secs(60);
/// How long zones may take to follow, once the version is the present one.
const SETTLING_LIMIT: Duration = Duration::from_secs(120);

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Change the running world to this one, and say first what will change
    Publish {
        /// A world file, a .glb, .gltf or .obj level, a pack, or a built-in: frontier, haven or field
        #[arg(value_name = "W")]
        world: PathBuf,
        #[command(flatten)]
        how: HowFlags,
    },
    /// Show which version each server has, and how many clients lack it
    Status,
    /// List the versions, newest first
    History,
    /// Publish the version before the present one, or give up a publish that is under way
    Rollback {
        /// Publish the version with this number instead
        #[arg(long, value_name = "N")]
        to: Option<u32>,
        #[command(flatten)]
        how: HowFlags,
    },
}

#[derive(Args)]
pub(super) struct HowFlags {
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// Words for the history
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// How long to wait for clients to download it. The others stand still until they have it
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    wait: Duration,
}

impl HowFlags {
    fn request(&self, pack: String, note: String) -> PublishWorldRequest {
        let wait_ms = self.wait.as_millis().try_into().unwrap_or(u32::MAX);
        let note = self.note.clone().unwrap_or(note);
        PublishWorldRequest { pack, dry_run: self.dry_run, note, wait_ms, movement_version: None }
    }
}

/// `movement` is this binary's.
pub(super) async fn call(
    remote: &Remote,
    verb: &Verb,
    movement: Movement,
    is_json: bool,
) -> anyhow::Result<Option<Answer>> {
    let request = match verb {
        Verb::Publish { world, how } => {
            let pack = upload(remote, world).await?;
            // The stock binary knows nothing of a studio's movement, and can publish to any cluster.
            let movement_version = Some(movement.version()).filter(|&own| own != Movement::default().version());
            PublishWorldRequest { movement_version, ..how.request(pack, String::new()) }
        }
        Verb::Rollback { to, how } => {
            let version = find_version(remote, *to).await?;
            how.request(version.pack, format!("back to version {}", version.number))
        }
        Verb::Status => return show_status(status(remote).await?, is_json),
        Verb::History => {
            let versions = remote.admin().list_world_versions(ListWorldVersionsRequest {}).await?.into_inner();
            return Ok(Some(Answer(to_json(versions), Some(("versions", "number unix_ms author note pack changes")))));
        }
    };
    let answer = publish(remote, request, is_json).await?;
    Ok(is_json.then(|| Answer(json!(answer), None)))
}

/// The game's own checks are left to control, whose build is the one that will run the world.
fn pack(source: &Path) -> anyhow::Result<Pack> {
    let world = World::load(source)?;
    for warning in world.warnings() {
        say(format_args!("warning: {warning}"));
    }
    // A pack keeps its bytes, and so its name, whichever build made it.
    let pack = if world.pack_id().is_some() { Pack::new(std::fs::read(source)?) } else { world.pack()? };
    warn_of_cut_off_places(world, &Meshes::default());
    Ok(pack)
}

async fn upload(remote: &Remote, source: &Path) -> anyhow::Result<String> {
    let pack = pack(source)?;
    let pieces: Vec<_> =
        pack.bytes().chunks(PIECE_BYTES).map(|piece| UploadWorldRequest { piece: piece.into() }).collect();
    // Control knows no file's name.
    let named = |status: tonic::Status| match status.message().strip_prefix("the pack:") {
        Some(cause) => tonic::Status::new(status.code(), format!("{}:{cause}", source.display())),
        None => status,
    };
    Ok(remote.admin().upload_world(tokio_stream::iter(pieces)).await.map_err(named)?.into_inner().pack)
}

async fn status(remote: &Remote) -> Result<GetWorldStatusResponse, tonic::Status> {
    Ok(remote.admin().get_world_status(GetWorldStatusRequest {}).await?.into_inner())
}

async fn find_version(remote: &Remote, number: Option<u32>) -> anyhow::Result<WorldVersion> {
    let mut versions =
        remote.admin().list_world_versions(ListWorldVersionsRequest {}).await?.into_inner().versions.into_iter();
    match number {
        Some(number) => versions
            .find(|version| version.number == number)
            .with_context(|| format!("there is no version {number}; `admin world history` lists those that are kept")),
        None if status(remote).await?.pending.is_some() => versions.next().context("there is no version"),
        None => versions.nth(1).context("there is no version before the present one"),
    }
}

async fn publish(remote: &Remote, request: PublishWorldRequest, is_json: bool) -> anyhow::Result<PublishWorldResponse> {
    // Standard output has only the answer when that is JSON.
    let tell = |line: String| match is_json {
        true => say(format_args!("{}", plain(&line))),
        false => _ = writeln!(std::io::stdout(), "{}", plain(&line)),
    };
    let preview =
        remote.admin().publish_world(PublishWorldRequest { dry_run: true, ..request.clone() }).await?.into_inner();
    for warning in &preview.warnings {
        say(format_args!("warning: {}", plain(warning)));
    }
    describe(&preview).into_iter().for_each(tell);
    if request.dry_run {
        return Ok(preview);
    }
    let pending = status(remote).await?.pending;
    let answer = remote.admin().publish_world(request).await?.into_inner();
    if let Some(pending) = pending {
        tell(format!("Version {}, which was being published, is given up.", pending.number));
    }
    if !answer.unchanged {
        tell(format!("Servers and clients are loading version {}.", answer.number));
        let downloading = await_version(remote.clone(), answer.number).await?.players_downloading;
        tell(format!("Every zone runs version {}. {downloading} players are still downloading it.", answer.number));
    }
    Ok(answer)
}

fn describe(preview: &PublishWorldResponse) -> Vec<String> {
    let PublishWorldResponse { changes, players, players_turned_away, .. } = preview;
    if preview.unchanged {
        return vec!["The cluster has this world already.".into()];
    }
    let head = if changes.is_empty() {
        "Nothing that plays changes, but every server loads the pack."
    } else {
        "What changes:"
    };
    let tail =
        format!("{players_turned_away} of {players} players have a client that cannot follow, and get level_mismatch.");
    [head.into()].into_iter().chain(changes.iter().map(|change| format!("  {change}"))).chain([tail]).collect()
}

async fn await_version(mut remote: Remote, number: u32) -> anyhow::Result<GetWorldStatusResponse> {
    let (mut heard_at, mut pending_at) = (std::time::Instant::now(), std::time::Instant::now());
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let status = match status(&remote).await {
            Ok(status) => status,
            Err(error) if heard_at.elapsed() > OUTAGE_LIMIT => {
                return Err(remote.explain(&error).context("the publish may still go on; see `admin world status`"));
            }
            Err(_) => {
                remote.rotate();
                continue;
            }
        };
        heard_at = std::time::Instant::now();
        let current = status.current.as_ref().map_or(0, |version| version.number);
        let newest = status.pending.as_ref().map_or(current, |version| version.number);
        if status.failed_number == number {
            bail!("version {number} was given up, and the running world stays: {}", plain(&status.failure));
        } else if current == number && status.settled {
            return Ok(status);
        } else if current != number && newest > number {
            bail!("version {newest} has been published since, in place of version {number}");
        } else if current != number {
            pending_at = heard_at;
        } else if pending_at.elapsed() > SETTLING_LIMIT {
            bail!("version {number} is published, but some zone has yet to follow; see `admin world status`");
        }
    }
}

fn show_status(status: GetWorldStatusResponse, is_json: bool) -> anyhow::Result<Option<Answer>> {
    let json = to_json(&status);
    if is_json {
        return Ok(Some(Answer(json, None)));
    }
    let out = &mut std::io::stdout().lock();
    let GetWorldStatusResponse { players, players_downloading, players_not_following, failed_number, .. } = status;
    let current = status.current.unwrap_or_default();
    let state = if status.settled { "every zone runs it" } else { "some zones have yet to follow" };
    writeln!(out, "Version {} is the present one, and {state}. Its pack is {}.", current.number, current.pack)?;
    if let Some(pending) = status.pending {
        writeln!(out, "Version {} is being published. Its pack is {}.", pending.number, pending.pack)?;
    } else if failed_number > current.number {
        writeln!(out, "Version {failed_number} was given up: {}.", plain(&status.failure))?;
    }
    writeln!(
        out,
        "Of {players} players, {players_downloading} are downloading, and {players_not_following} have a client that cannot \
         follow a change of geometry."
    )?;
    let servers = json["servers"].as_array().map_or(&[][..], Vec::as_slice);
    writeln!(out, "{}", table::list(servers, "server_id kind running loaded web_url failure"))?;
    Ok(None)
}

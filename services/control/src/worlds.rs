//! The calls that publish a world, and tell of its versions.

use std::sync::Arc;
use std::time::Duration;

use tickmesh_core::cluster::placement::{Cluster, ServerRow};
use tickmesh_core::format::directory::Role;
use tickmesh_core::format::layout::home_of;
use tickmesh_core::format::worlds::{Pending, Publications, Version};
use tickmesh_proto::admin::*;
use tickmesh_service::in_background;
use tickmesh_store::StoredPublications;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_world::{MAX_PACK_BYTES, Pack, PackId};
use tokio_stream::{Stream, StreamExt};
use tonic::{Status, Streaming};

use crate::Control;
use crate::library::Opened;
use crate::requests::{MAX_NAME_BYTES, check_text, now_ms, store_failed, unavailable};

const MAX_WAIT_MS: u32 = 600_000;
/// Between two pieces of an upload.
const UPLOAD_SILENCE: Duration = Duration::from_secs(30);
/// For a save in `dev`, whose clients are near.
const SAVE_WAIT: Duration = Duration::from_millis(300);
const MAX_WARNINGS: usize = 20;

/// Who publishes, and how.
struct Proposal {
    author: String,
    note: String,
    wait: Duration,
    is_from_flag: bool,
    is_dry_run: bool,
}

pub(crate) async fn upload_world(
    control: &Control,
    pieces: Streaming<UploadWorldRequest>,
) -> Result<UploadWorldResponse, Status> {
    let _turn = control.uploads.try_acquire().map_err(|_| unavailable("two other worlds are being uploaded", 3))?;
    let opened = store_pack(control, read_upload(pieces).await?.into()).await?;
    Ok(UploadWorldResponse { pack: opened.pack.id().to_string() })
}

async fn read_upload(
    mut pieces: impl Stream<Item = Result<UploadWorldRequest, Status>> + Unpin,
) -> Result<Vec<u8>, Status> {
    let mut bytes = Vec::new();
    let silence = |_| Status::deadline_exceeded("the upload has stalled");
    while let Some(request) = tokio::time::timeout(UPLOAD_SILENCE, pieces.try_next()).await.map_err(silence)?? {
        bytes.extend(request.piece);
        if bytes.len() as u64 > MAX_PACK_BYTES {
            return Err(Status::invalid_argument(format!(
                "the pack is over the limit of {} MiB",
                MAX_PACK_BYTES >> 20
            )));
        }
    }
    Ok(bytes)
}

async fn store_pack(control: &Control, bytes: bytes::Bytes) -> Result<Arc<Opened>, Status> {
    let opened = control.library.open_bytes(bytes).await?;
    check_with_game(control, &opened).await?;
    control.store.worlds().put_pack(&opened.pack).await.map_err(store_failed)?;
    Ok(opened)
}

/// Returns the game's warnings.
async fn check_with_game(control: &Control, opened: &Opened) -> Result<Vec<String>, Status> {
    let (rules, world) = (control.rules.clone(), opened.world.clone());
    let checked = in_background(move || rules.check_world(&world)).await;
    let checked = checked.map_err(|why| Status::invalid_argument(format!("the game's check failed: {why}")))?;
    let warnings = checked.map_err(|error| Status::invalid_argument(error.to_string()))?;
    Ok(warnings.iter().take(MAX_WARNINGS).map(ToString::to_string).collect())
}

pub(crate) async fn publish_world(
    control: &Control,
    author: String,
    request: PublishWorldRequest,
) -> Result<PublishWorldResponse, Status> {
    let PublishWorldRequest { pack, dry_run, note, wait_ms, movement_version } = request;
    check_text("note", &note, 0..=MAX_NAME_BYTES)?;
    let pack: PackId = pack.parse().map_err(Status::invalid_argument)?;
    if wait_ms > MAX_WAIT_MS {
        return Err(Status::invalid_argument(format!("wait_ms is {wait_ms}; give at most {MAX_WAIT_MS}")));
    } else if movement_version.is_some_and(|version| version != control.rules.movement().version()) {
        return Err(Status::failed_precondition(
            "this world is for other movement code than the cluster runs, and that is a cut-over: clients have the code \
             built in; stop every service, and start them with the new binary",
        ));
    }
    let wait = Duration::from_millis(wait_ms.into());
    let opened = control.library.open(pack).await?;
    publish(control, opened, Proposal { author, note, wait, is_from_flag: false, is_dry_run: dry_run }).await
}

/// Publishes what `--world` names now.
pub(crate) async fn publish_save(control: &Control, pack: Pack) -> Result<PublishWorldResponse, Status> {
    let opened = store_pack(control, pack.bytes().clone()).await?;
    let (author, note) = ("dev".into(), "saved".into());
    publish(control, opened, Proposal { author, note, wait: SAVE_WAIT, is_from_flag: true, is_dry_run: false }).await
}

async fn publish(control: &Control, opened: Arc<Opened>, proposal: Proposal) -> Result<PublishWorldResponse, Status> {
    let warnings = check_with_game(control, &opened).await?;
    loop {
        let StoredPublications { revision, mut publications } =
            control.store.worlds().read().await.map_err(store_failed)?;
        let current = publications.current().cloned().ok_or_else(|| unavailable("control is starting", 1))?;
        let pending = compare(control, &current, opened.clone(), &proposal).await?;
        let view = control.views.fresh()?;
        let needs_more = !current.needs.contains(pending.version.needs);
        let is_new_level = pending.version.level != current.level;
        let mut response = PublishWorldResponse {
            changes: pending.version.changes.clone(),
            warnings: warnings.clone(),
            players: players(&view.cluster),
            players_turned_away: if is_new_level || needs_more { not_following(&view.cluster) } else { 0 },
            ..PublishWorldResponse::default()
        };
        if is_new_level && !view.directory.serves_packs() {
            response.players_turned_away = response.players;
            response.warnings.push("no gateway has --web, so no client can download this world".into());
        }
        let number = publications.propose(&view.cluster, pending).map_err(Status::failed_precondition)?;
        response.unchanged = number.is_none();
        if proposal.is_dry_run {
            return Ok(response);
        } else if control.store.worlds().replace(revision, &publications, None).await.map_err(store_failed)? {
            control.rounds.run(control, false).await;
            return Ok(PublishWorldResponse { number: number.unwrap_or(0), ..response });
        }
    }
}

async fn compare(
    control: &Control,
    current: &Version,
    opened: Arc<Opened>,
    proposal: &Proposal,
) -> Result<Pending, Status> {
    let before = control.library.follow(current).await?;
    let Opened { pack, world } = &*opened;
    let version = Version {
        author: proposal.author.clone(),
        note: proposal.note.clone(),
        ..Version::new(control.clock.now(), world, pack, control.rules.movement())
    };
    let wait = proposal.wait;
    let compared = in_background(move || Pending::new(&before, &opened.world, version, wait)).await;
    let pending = compared.map_err(Status::internal)?.map_err(Status::failed_precondition)?;
    Ok(Pending { is_from_flag: proposal.is_from_flag, ..pending })
}

fn players(cluster: &Cluster) -> u32 {
    cluster.zones.keys().map(|&zone| cluster.players(zone)).sum()
}

fn not_following(cluster: &Cluster) -> u32 {
    cluster.followers().map(|zone| zone.fixed).sum()
}

fn to_version(control: &Control, version: &Version) -> WorldVersion {
    let Version { number, is_published, pack, bytes, at, author, note, changes, .. } = version.clone();
    let unix_ms = now_ms() - control.clock.now().saturating_sub(at).as_millis() as i64;
    WorldVersion {
        number,
        pack: pack.to_string(),
        pack_bytes: bytes,
        published: is_published,
        unix_ms,
        author,
        note,
        changes,
    }
}

fn to_server(row: &ServerRow, publications: &Publications) -> ServerWorld {
    let unpublished = publications.history.iter().rfind(|version| !version.is_published).map_or(0, |it| it.number);
    let number = |world: WorldNumber| if world.is_unpublished() { unpublished } else { world.0 };
    let kind = if matches!(row.report.role, Role::Gateway(_)) { ServerKind::Gateway } else { ServerKind::Zone };
    let server = ServerWorld { server_id: row.report.id.to_string(), kind: kind.into(), ..ServerWorld::default() };
    let Some(worlds) = row.report.worlds.clone() else { return server };
    let zones = row.report.holdings.iter().filter(|holding| !holding.is_loading).map(|holding| holding.followers.world);
    ServerWorld {
        running: number(zones.fold(worlds.running, Ord::min)),
        loaded: number(worlds.loaded),
        failure: worlds.failure.map(|(_, why)| why).unwrap_or_default(),
        web_url: worlds.url.unwrap_or_default(),
        ..server
    }
}

pub(crate) async fn get_world_status(
    control: &Control,
    _: GetWorldStatusRequest,
) -> Result<GetWorldStatusResponse, Status> {
    let view = control.views.fresh()?;
    let (cluster, publications) = (&view.cluster, &view.publications);
    let (failed_number, failure) = publications.failure.clone().unwrap_or_default();
    let world = control.library.current();
    let is_open = publications.current().is_some_and(|it| !it.is_published || world.pack_id() == Some(it.pack));
    let is_instance = |map: u16| world.maps.get(usize::from(map)).is_some_and(|map| map.instanced);
    let fixed_zones = cluster.zones.iter().filter(|&(&zone, it)| !is_instance(it.map) && home_of(zone) == zone).count();
    let has_zones = fixed_zones == world.zones().count() && world.zones().all(|(_, area)| cluster.is_running(area.id));
    Ok(GetWorldStatusResponse {
        current: publications.current().map(|version| to_version(control, version)),
        settled: is_open && has_zones && cluster.runs(publications.world()),
        pending: publications.pending.as_ref().map(|pending| to_version(control, &pending.version)),
        failed_number,
        failure,
        servers: cluster.servers.values().map(|row| to_server(row, publications)).collect(),
        players: players(cluster),
        players_downloading: cluster.followers().map(|zone| zone.downloading).sum(),
        players_not_following: not_following(cluster),
    })
}

pub(crate) async fn list_world_versions(
    control: &Control,
    _: ListWorldVersionsRequest,
) -> Result<ListWorldVersionsResponse, Status> {
    let history = control.store.worlds().read().await.map_err(store_failed)?.publications.history;
    Ok(ListWorldVersionsResponse { versions: history.iter().rev().map(|it| to_version(control, it)).collect() })
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;
    use tokio::time::{Instant, sleep, timeout};
    use tokio_stream::wrappers::ReceiverStream;
    use tonic::Code;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_upload_goes_on_until_it_is_silent_for_30_seconds() {
        let (sender, pieces) = mpsc::channel(1);
        let upload = tokio::spawn(read_upload(ReceiverStream::new(pieces)));
        for _ in 0..3 {
            sleep(Duration::from_secs(29)).await;
            let is_open = sender.send(Ok(UploadWorldRequest { piece: vec![0] })).await.is_ok();
            assert!(is_open, "it was ended while pieces still came");
        }

        let silent_since = Instant::now();
        let status = timeout(Duration::from_secs(60), upload).await.expect("it is still open").unwrap().unwrap_err();
        assert_eq!((status.code(), silent_since.elapsed().as_secs()), (Code::DeadlineExceeded, 30));
    }
}

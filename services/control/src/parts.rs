//! An operator's splits and merges.

use std::time::Duration;

use tickmesh_core::cluster::shaping::Situation;
use tickmesh_core::format::layout::{Layout, home_of};
use tickmesh_proto::admin::*;
use tickmesh_wire::ZoneId;
use tonic::Status;

use crate::Control;
use crate::queries::{find_zone, zones};
use crate::requests::{store_failed, unavailable};
use crate::view::View;

/// For the change that is under way, and again for this one.
const PATIENCE: Duration = Duration::from_secs(10);

type Decide = fn(&Situation, Duration, ZoneId) -> Result<Option<Layout>, String>;

pub(crate) async fn split_zone(control: &Control, request: SplitZoneRequest) -> Result<SplitZoneResponse, Status> {
    let zones = reshape(control, &request.zone, |situation, now, part| situation.split(now, part)).await?;
    Ok(SplitZoneResponse { zones })
}

pub(crate) async fn merge_zone(control: &Control, request: MergeZoneRequest) -> Result<MergeZoneResponse, Status> {
    let zones = reshape(control, &request.zone, |situation, now, part| situation.merge(now, part)).await?;
    Ok(MergeZoneResponse { zones })
}

async fn reshape(control: &Control, name: &str, decide: Decide) -> Result<Vec<Zone>, Status> {
    let (part, _) = find_zone(control, &*control.views.fresh()?, name)?;
    let busy = |_| unavailable("the zone keeps changing, or one of its parts is not running", 3);
    let revision = tokio::time::timeout(PATIENCE, begin(control, part, decide)).await.map_err(busy)??;
    let (home, mut views) = (home_of(part), control.views.subscribe());
    let not_yet = |_| Status::deadline_exceeded("it has begun, but is not over yet");
    tokio::time::timeout(PATIENCE, views.wait_for(|view| is_over(view, home, revision)))
        .await
        .map(drop)
        .map_err(not_yet)?;
    Ok(zones(control, &control.views.last()).filter(|(id, _)| home_of(*id) == home).map(|(_, zone)| zone).collect())
}

/// Stores the new layout as soon as the zone is at rest, and returns its revision.
async fn begin(control: &Control, part: ZoneId, decide: Decide) -> Result<u64, Status> {
    let mut views = control.views.subscribe();
    loop {
        let (view, world) = (control.views.fresh()?, control.world());
        let situation = Situation::new(&view.cluster, &world, view.directory.settings, control.rules.is_elastic());
        if let Some(layout) = decide(&situation, control.clock.now(), part).map_err(Status::failed_precondition)?
            && control.store.cluster().reshape(home_of(part), &layout).await.map_err(store_failed)?
        {
            return Ok(layout.revision);
        }
        _ = views.changed().await;
    }
}

/// Whether the cuts have moved, the new parts run, and the merged ones have closed.
fn is_over(View { cluster, .. }: &View, home: ZoneId, revision: u64) -> bool {
    let Some(parts) = cluster.layouts.get(&home).filter(|it| it.revision > revision).map(Layout::parts) else {
        return false;
    };
    let mut listed = cluster.zones.keys().filter(|&&zone| home_of(zone) == home);
    listed.all(|zone| parts.contains(zone) && cluster.is_running(*zone))
}

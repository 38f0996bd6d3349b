//! The stream of events. They come from what the database shows, so every replica tells of the same.

use std::pin::Pin;

use tickmesh_core::format::directory::Role;
use tickmesh_proto::admin::{self, WatchEventsResponse};
use tickmesh_store::AuditEntry;
use tickmesh_world::World;
use tokio::sync::broadcast;
use tokio_stream::wrappers::BroadcastStream;
use tokio_stream::{Stream, StreamExt};
use tonic::Status;

use crate::auth::Auth;
use crate::requests::now_ms;
use crate::view::View;

/// A reader that falls this far behind is cut off. Nothing ever waits for one.
const MAX_BACKLOG: usize = 1_024;

pub(crate) type Events = Pin<Box<dyn Stream<Item = Result<WatchEventsResponse, Status>> + Send>>;

/// Tells every reader of each event.
pub(crate) struct EventFeed {
    sender: broadcast::Sender<WatchEventsResponse>,
}

impl EventFeed {
    pub(crate) fn new() -> Self {
        Self { sender: broadcast::Sender::new(MAX_BACKLOG) }
    }

    pub(crate) fn watch(&self, auth: Auth, credential: Option<Vec<u8>>) -> Events {
        Box::pin(BroadcastStream::new(self.sender.subscribe()).map(move |event| {
            auth.authorize(credential.as_deref(), admin::Role::Read)?;
            event.map_err(|_| Status::resource_exhausted(format!("this reader fell {MAX_BACKLOG} events behind")))
        }))
    }

    fn tell(&self, kind: &str, subject: String, detail: String) {
        if kind != "audit" {
            tracing::info!(subject, detail, "{kind}");
        }
        _ = self.sender.send(WatchEventsResponse { unix_ms: now_ms(), kind: kind.into(), subject, detail });
    }

    pub(crate) fn tell_audit(&self, entry: &AuditEntry) {
        self.tell("audit", entry.action.clone(), format!("{} asked for {}", entry.actor, entry.request));
    }

    pub(crate) fn tell_changes(&self, before: &View, after: &View, world: &World) {
        let (old, new) = (&before.publications, &after.publications);
        if let Some(version) = new.current().filter(|it| old.current().is_none_or(|old| old.number != it.number)) {
            self.tell("world_published", version.number.to_string(), version.changes.join("; "));
        }
        if let Some((number, why)) = new.failure.clone().filter(|_| new.failure != old.failure) {
            self.tell("world_given_up", number.to_string(), why);
        }
        for (kind, has, lacks) in [("server_joined", after, before), ("server_left", before, after)] {
            for (id, row) in has.cluster.servers.iter().filter(|(id, _)| !lacks.cluster.servers.contains_key(id)) {
                let detail = match &row.report.role {
                    Role::Gateway(address) => format!("the gateway at {address}"),
                    Role::Zone(url) => format!("the zone server at {url}"),
                };
                self.tell(kind, id.to_string(), detail);
            }
        }
        for (&zone, layout) in &after.cluster.layouts {
            let (had, has) = (before.cluster.layouts.get(&zone).map_or(1, |it| it.parts().len()), layout.parts().len());
            if had != has {
                let kind = if has > had { "zone_split" } else { "zone_merged" };
                self.tell(kind, after.directory.zone_name(world, zone), format!("from {had} parts to {has}"));
            }
        }
        for (&zone, placement) in &after.cluster.zones {
            let was = before.cluster.zones.get(&zone).map(|was| was.epoch).unwrap_or_default();
            if let Some(server) = placement.server.filter(|_| was != placement.epoch) {
                let kind = if was.generation == placement.epoch.generation { "zone_moved" } else { "zone_started" };
                self.tell(
                    kind,
                    after.directory.zone_name(world, zone),
                    format!("on server {server} at epoch {}", placement.epoch),
                );
            }
        }
        for &zone in before.cluster.zones.keys().filter(|zone| !after.cluster.zones.contains_key(zone)) {
            self.tell("zone_closed", before.directory.zone_name(world, zone), String::new());
        }
    }
}

//! Notices at once that a zone server's process has ended. Only one that is frozen or cut off needs its lease to run out.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tickmesh_proto::mesh::AttendRequest;
use tickmesh_proto::mesh::mesh_service_client::MeshServiceClient;
use tickmesh_service::Transport;
use tickmesh_wire::ServerId;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use crate::Control;

/// From a call's end to the next, which doubles while they keep failing.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A call that lasted this long has reached its server.
const HELD: Duration = Duration::from_millis(200);

/// Keeps a call open to each zone server.
pub(crate) async fn keep_watching(control: &Arc<Control>, transport: &Transport) {
    let (mut views, mut watches) = (control.views.subscribe(), HashMap::new());
    while views.changed().await.is_ok() {
        let servers = &control.views.last().directory.servers;
        watches.retain(|server, _| servers.contains_key(server));
        for (&server, url) in servers {
            let watch = || tokio::spawn(watch(control.clone(), transport.clone(), server, url.clone()));
            watches.entry(server).or_insert_with(|| AbortOnDropHandle::new(watch()));
        }
    }
}

async fn watch(control: Arc<Control>, transport: Transport, server: ServerId, url: String) {
    let Ok(endpoint) = transport.endpoint(&url) else { return };
    // A refusal says nothing of a server that this replica has never reached: a firewall may be in the way.
    let (mut pause, mut was_reached) = (FIRST_PAUSE, false);
    loop {
        let (mut client, began_at) = (MeshServiceClient::new(endpoint.connect_lazy()), tokio::time::Instant::now());
        match client.attend(control.secret.sign(AttendRequest { to: server.0 })).await {
            Err(status) if status.code() == Code::Unimplemented => return,
            Err(status) if is_gone(&status) && std::mem::take(&mut was_reached) => {
                control.planning.note_death(server);
                control.rounds.hurry();
            }
            // A closed connection alone proves nothing, but the next is refused if the process has gone.
            Err(status) if !is_gone(&status) && began_at.elapsed() > HELD => (pause, was_reached) = (FIRST_PAUSE, true),
            _ => pause = (2 * pause).min(LONGEST_PAUSE),
        }
        tokio::time::sleep(pause).await;
    }
}

/// Whether nothing listens at its address, or another run does.
fn is_gone(status: &Status) -> bool {
    let mut causes = std::iter::successors(status.source(), |&error| error.source());
    let is_refusal = |error: &io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    status.code() == Code::NotFound || causes.any(|error| error.downcast_ref().is_some_and(is_refusal))
}

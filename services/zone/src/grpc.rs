//! The zone server's gRPC port, which only the cluster's own services may call.

use std::net::TcpListener;
use std::pin::Pin;
use std::sync::Arc;

use actix::Addr;
use tickmesh_core::format;
use tickmesh_core::format::order::Order;
use tickmesh_core::format::question::Question;
use tickmesh_core::hosting::excerpt::Since;
use tickmesh_proto::mesh::mesh_service_server::{MeshService, MeshServiceServer};
use tickmesh_proto::mesh::{
    AskRequest, AskResponse, AttendRequest, AttendResponse, LinkRequest, LinkResponse, ObeyRequest, ObeyResponse,
    RecordRequest, RecordResponse,
};
use tickmesh_service::{Links, MAX_MESSAGE_BYTES, Secret, ServiceError, Transport, incoming};
use tickmesh_wire::ZoneId;
use tokio::sync::oneshot;
use tokio_stream::{Stream, StreamExt};
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status, Streaming};

use crate::router::Zones;
use crate::zone_actor::{Ask, AwaitSave, Obey, Record, ZoneActor};

/// Of a recording. Copying one holds up the router's thread.
const PIECE_BYTES: usize = 64 << 10;

pub(crate) struct Mesh {
    pub(crate) links: Arc<Links>,
    pub(crate) zones: Zones,
    pub(crate) secret: Secret,
}

impl Mesh {
    fn zones(&self) -> Vec<Addr<ZoneActor>> {
        self.zones.lock().expect("no holder panics").values().map(|(actor, _)| actor.clone()).collect()
    }
}

/// Serves until the thread ends. Nothing waits for its streams, so a frozen peer cannot hold up an exit.
pub(crate) fn spawn(listener: TcpListener, transport: &Transport, mesh: Mesh) -> Result<(), ServiceError> {
    let secret = mesh.secret.clone();
    let service = MeshServiceServer::new(mesh).max_decoding_message_size(MAX_MESSAGE_BYTES);
    // Before any body is read.
    let guarded = InterceptedService::new(service, move |request: Request<()>| {
        secret.check(request.metadata()).map(|()| request)
    });
    tokio::spawn(transport.server()?.add_service(guarded).serve_with_incoming(incoming(listener)?));
    Ok(())
}

/// Waits until the zones have saved. Returns how many entities they could not.
async fn save(zones: &[Addr<ZoneActor>]) -> Result<u64, Status> {
    let (mut answers, mut unsaved_rows) = (Vec::new(), 0);
    for zone in zones {
        let (sender, answer) = oneshot::channel();
        zone.do_send(AwaitSave(sender));
        answers.push(answer);
    }
    for answer in answers {
        unsaved_rows += answer.await.map_err(|_| Status::unavailable("a zone moved or stopped before it had saved"))?;
    }
    Ok(unsaved_rows as u64)
}

#[tonic::async_trait]
impl MeshService for Mesh {
    type LinkStream = Pin<Box<dyn Stream<Item = Result<LinkResponse, Status>> + Send>>;

    async fn link(&self, request: Request<Streaming<LinkRequest>>) -> Result<Response<Self::LinkStream>, Status> {
        let batches = self.links.clone().accept(request.into_inner()).await?;
        Ok(Response::new(Box::pin(batches.map(|messages| Ok(LinkResponse { messages })))))
    }

    async fn attend(&self, request: Request<AttendRequest>) -> Result<Response<AttendResponse>, Status> {
        self.links.check_addressee(request.get_ref().to)?;
        std::future::pending().await
    }

    type RecordStream = Pin<Box<dyn Stream<Item = Result<RecordResponse, Status>> + Send>>;

    async fn record(&self, request: Request<RecordRequest>) -> Result<Response<Self::RecordStream>, Status> {
        let RecordRequest { zone, bookmark } = request.into_inner();
        let absent = || Status::unavailable("the zone is moving or starting");
        let zone = self.zones.lock().expect("no holder panics").get(&ZoneId(zone)).map(|(actor, _)| actor.clone());
        let excerpt = zone
            .ok_or_else(absent)?
            .send(Record(format::decode(&bookmark).map_or(Since::FirstKeyframe, Since::Bookmark)))
            .await;
        let excerpt = excerpt.ok().flatten().ok_or_else(absent)?.map_err(Status::failed_precondition)?;
        let bookmark = format::encode(&excerpt.end());
        let blocks = tokio::task::spawn_blocking(move || excerpt.blocks()).await;
        let blocks = blocks.map_err(|error| error.to_string()).flatten().map_err(Status::internal)?;
        let pieces = blocks.iter().flat_map(|block| block.chunks(PIECE_BYTES).map(|piece| block.slice_ref(piece)));
        let responses = Vec::from_iter(pieces.map(|data| RecordResponse { data, bookmark: bookmark.clone() }));
        Ok(Response::new(Box::pin(tokio_stream::iter(responses).map(Ok))))
    }

    async fn obey(&self, request: Request<ObeyRequest>) -> Result<Response<ObeyResponse>, Status> {
        let order = Arc::<Order>::new(format::decode(&request.into_inner().order).map_err(Status::invalid_argument)?);
        let zones = self.zones();
        let (answers, mut players) =
            (Vec::from_iter(zones.iter().map(|zone| zone.send(Obey(Arc::clone(&order))))), Vec::new());
        for answer in answers {
            players.extend(answer.await.unwrap_or_default());
        }
        let unsaved_rows = if matches!(*order, Order::Save) { save(&zones).await? } else { 0 };
        Ok(Response::new(ObeyResponse { players: format::encode(&players), unsaved_rows }))
    }

    async fn ask(&self, request: Request<AskRequest>) -> Result<Response<AskResponse>, Status> {
        let question =
            Arc::<Question>::new(format::decode(&request.into_inner().question).map_err(Status::invalid_argument)?);
        let mut answer = None;
        for asked in Vec::from_iter(self.zones().iter().map(|zone| zone.send(Ask(Arc::clone(&question))))) {
            answer =
                answer.or(asked.await.map_err(|_| Status::unavailable("a zone stopped before it had answered"))?);
        }
        Ok(Response::new(AskResponse { answer: format::encode(&answer) }))
    }
}

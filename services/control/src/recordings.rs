//! Fetches a zone's recording for an operator, and follows the zone from server to server for as long as is asked.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickmesh_core::format::recording::{self, SIGNATURE};
use tickmesh_proto::admin::{RecordZoneRequest, RecordZoneResponse};
use tickmesh_proto::mesh::RecordRequest;
use tickmesh_wire::ZoneId;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status};

use crate::Control;
use crate::queries::find_zone;
use crate::requests::{check_name, unavailable};

const MAX_DURATION_S: u32 = 3_600;
/// What a zone did in less than this before it moved or crashed is not fetched.
const INTERVAL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) type Pieces = ReceiverStream<Result<RecordZoneResponse, Status>>;

struct Fetcher {
    control: Arc<Control>,
    zone: ZoneId,
    bookmark: Bytes,
}

impl Fetcher {
    /// All that is new, or nothing, so that a file never has part of a block.
    async fn fetch(&mut self) -> Result<Vec<Bytes>, Status> {
        let Control { views, orders, secret, .. } = &*self.control;
        let server = views.last().cluster.zones.get(&self.zone).and_then(|placement| placement.server);
        let client = server.and_then(|server| orders.client(server));
        let mut client = client.ok_or_else(|| unavailable("the zone is not running", 3))?;
        let request = secret.sign(RecordRequest { zone: self.zone.0, bookmark: self.bookmark.clone() });
        let (mut pieces, mut bookmark) = (Vec::new(), self.bookmark.clone());
        let read = async {
            let mut responses = client.record(request).await?.into_inner();
            while let Some(response) = responses.message().await? {
                pieces.push(response.data);
                bookmark = response.bookmark;
            }
            Ok::<_, Status>(())
        };
        match tokio::time::timeout(TIMEOUT, read).await {
            Ok(Ok(())) => self.bookmark = bookmark,
            Ok(Err(status)) if status.code() == Code::FailedPrecondition => return Err(status),
            Ok(Err(status)) if status.code() == Code::Unimplemented => {
                return Err(Status::failed_precondition(
                    "the zone's server is of a release that does not record; upgrade it",
                ));
            }
            Ok(Err(status)) => return Err(unavailable(&format!("the zone's server failed: {}", status.message()), 3)),
            Err(_) => return Err(unavailable("the zone's server did not answer", 3)),
        }
        Ok(pieces)
    }

    fn has_zone(&self) -> bool {
        self.control.views.last().cluster.zones.contains_key(&self.zone)
    }
}

pub(crate) async fn record_zone(control: Arc<Control>, request: RecordZoneRequest) -> Result<Pieces, Status> {
    check_name("zone", &request.zone)?;
    if request.duration_s > MAX_DURATION_S {
        return Err(Status::invalid_argument(format!("a recording goes on for {MAX_DURATION_S} s at most")));
    }
    let (zone, _) = find_zone(&control, &*control.views.fresh()?, &request.zone)?;
    let mut fetcher = Fetcher { control, zone, bookmark: Bytes::new() };
    let (first, (sender, receiver)) = (fetcher.fetch().await?, mpsc::channel(4));
    let end = Instant::now() + Duration::from_secs(request.duration_s.into());
    tokio::spawn(async move {
        let send = async |pieces: Vec<Bytes>| {
            for data in pieces {
                sender.send(Ok(RecordZoneResponse { data: data.into() })).await.ok()?;
            }
            (!sender.is_closed()).then_some(())
        };
        send([vec![Bytes::from_static(SIGNATURE)], first].concat()).await?;
        while Instant::now() < end && fetcher.has_zone() {
            tokio::time::sleep(INTERVAL).await;
            match fetcher.fetch().await {
                Ok(pieces) => send(pieces).await?,
                // A zone that is moving or starting again is asked at the next turn.
                Err(status) if status.code() == Code::Unavailable => {}
                Err(status) => return sender.send(Err(status)).await.ok(),
            }
        }
        send(vec![recording::end()]).await
    });
    Ok(receiver.into())
}

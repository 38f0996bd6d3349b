//! A gRPC stream for each pair of servers that have business, carrying batches of messages. Sending never waits.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use prometheus::{IntCounter, IntGauge};
use tickmesh_core::format;
use tickmesh_core::format::directory::Directory;
use tickmesh_core::format::mesh::Message;
use tickmesh_proto::mesh::LinkRequest;
use tickmesh_proto::mesh::mesh_service_client::MeshServiceClient;
use tickmesh_wire::ServerId;
use tokio::sync::mpsc;
use tokio_stream::{Stream, StreamExt};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use crate::{Metrics, Secret, Transport, describe};

/// Above what the largest zone takes to migrate.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;
/// What waits for one peer. Past either limit a message is dropped and counted; every one may be lost.
const MAX_QUEUED: usize = 16_384;
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// What waits to be handled. Past it the streams are not read, and their senders' queues fill.
const MAX_RECEIVED: usize = 1_024;
const MAX_BATCH: usize = 512;
const REDIAL: Duration = Duration::from_millis(100);
/// A stream that was opened on demand is closed once nothing has passed on it for this long.
const IDLE: Duration = Duration::from_secs(30);

/// The messages that have arrived, each with its sender.
pub type Inbox = mpsc::Receiver<(ServerId, Message)>;

type Outbox = (mpsc::Sender<Bytes>, Arc<AtomicUsize>);

struct Dialler {
    _task: AbortOnDropHandle<()>,
    needed_at: Instant,
}

#[derive(Default)]
struct Peers {
    directory: Arc<Directory>,
    outboxes: HashMap<ServerId, Outbox>,
    diallers: HashMap<ServerId, Dialler>,
}

impl Peers {
    /// Unless another stream has taken its place.
    fn close(&mut self, peer: ServerId, queued: &Arc<AtomicUsize>) {
        if self.outboxes.get(&peer).is_some_and(|(_, other)| Arc::ptr_eq(other, queued)) {
            self.outboxes.remove(&peer);
        }
    }
}

/// One server's links.
pub struct Links {
    id: ServerId,
    transport: Transport,
    secret: Secret,
    peers: Mutex<Peers>,
    inbox: mpsc::Sender<(ServerId, Message)>,
    linked: IntGauge,
    queue_bytes: IntGauge,
    bytes_in: IntCounter,
    bytes_out: IntCounter,
    dropped: IntCounter,
}

/// What is to be sent to one peer, in batches. The first is empty.
pub struct Batches {
    receiver: mpsc::Receiver<Bytes>,
    queued_bytes: Arc<AtomicUsize>,
    has_begun: bool,
}

impl Stream for Batches {
    type Item = Vec<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Vec<Bytes>>> {
        let mut batch = Vec::new();
        if std::mem::replace(&mut self.has_begun, true)
            && ready!(self.receiver.poll_recv_many(cx, &mut batch, MAX_BATCH)) == 0
        {
            return Poll::Ready(None);
        }
        self.queued_bytes.fetch_sub(batch.iter().map(Bytes::len).sum(), Relaxed);
        Poll::Ready(Some(batch))
    }
}

impl Links {
    /// Starts with none.
    pub fn new(
        id: ServerId,
        (metrics, service): (&Metrics, &'static str),
        transport: Transport,
        secret: Secret,
    ) -> (Arc<Self>, Inbox) {
        let (metrics, (inbox, received)) = (metrics.of(service), mpsc::channel(MAX_RECEIVED));
        let bytes = metrics.counters("link_bytes_total", "Bytes between servers.", "direction", ["in", "out"]);
        let links = Self {
            id,
            transport,
            secret,
            peers: Mutex::default(),
            inbox,
            linked: metrics.gauge("link_peers", "Servers that this one has a stream with."),
            queue_bytes: metrics.gauge("link_queue_bytes", "Bytes that wait to be sent to other servers."),
            bytes_in: bytes.with_label_values(&["in"]),
            bytes_out: bytes.with_label_values(&["out"]),
            dropped: metrics.counter(
                "link_dropped_total",
                "Messages for another server that had no stream or no room, or did not decode.",
            ),
        };
        (Arc::new(links), received)
    }

    fn peers(&self) -> MutexGuard<'_, Peers> {
        self.peers.lock().expect("no holder panics")
    }

    /// Queues a message, and calls its zone server if there is no stream yet.
    pub fn send(self: &Arc<Self>, to: ServerId, message: &Message) {
        let (bytes, peers) = (format::encode(message), &mut *self.peers());
        if let Some(dialler) = peers.diallers.get_mut(&to) {
            dialler.needed_at = Instant::now();
        } else if peers.directory.links_on_demand && !peers.outboxes.contains_key(&to) {
            self.start_dialling(peers, to);
        }
        let room = peers.outboxes.get(&to).filter(|(_, queued)| queued.load(Relaxed) < MAX_QUEUED_BYTES);
        let Some((permit, queued)) = room.and_then(|(sender, queued)| Some((sender.try_reserve().ok()?, queued)))
        else {
            return self.dropped.inc();
        };
        queued.fetch_add(bytes.len(), Relaxed);
        self.bytes_out.inc_by(bytes.len() as u64);
        permit.send(bytes);
    }

    /// Keeps a stream to each zone server of the directory that is `always` to have one, and closes those that are idle.
    pub fn follow(self: &Arc<Self>, directory: &Arc<Directory>, always: impl Fn(ServerId) -> bool) {
        let peers = &mut *self.peers();
        peers.directory = directory.clone();
        for &peer in directory.servers.keys().filter(|&&peer| always(peer)) {
            match peers.diallers.get_mut(&peer) {
                Some(dialler) => dialler.needed_at = Instant::now(),
                None => self.start_dialling(peers, peer),
            }
        }
        let is_needless = |peer: &ServerId, dialler: &mut Dialler| {
            // A server of release 1 keeps one stream to a peer, so two that call each other would end both.
            let is_theirs_to_call = !directory.links_on_demand && !always(*peer);
            !directory.servers.contains_key(peer) || dialler.needed_at.elapsed() > IDLE || is_theirs_to_call
        };
        for (peer, _) in peers.diallers.extract_if(is_needless) {
            peers.outboxes.remove(&peer);
        }
        peers.outboxes.retain(|_, (sender, _)| !sender.is_closed());
        self.linked.set(peers.outboxes.len() as i64);
        self.queue_bytes.set(peers.outboxes.values().map(|(_, queued)| queued.load(Relaxed) as i64).sum());
    }

    /// What is sent during the first call waits for it. Later calls are to a server that is in trouble.
    fn start_dialling(self: &Arc<Self>, peers: &mut Peers, peer: ServerId) {
        let Some(url) = peers.directory.servers.get(&peer).filter(|_| peer != self.id).cloned() else { return };
        let first = outbox();
        peers.outboxes.insert(peer, first.0.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(self.clone().dial(peer, url, first)));
        peers.diallers.insert(peer, Dialler { _task: task, needed_at: Instant::now() });
    }

    async fn dial(self: Arc<Self>, peer: ServerId, url: String, first: (Outbox, Batches)) {
        let mut last = None;
        for (outbox, batches) in std::iter::once(first).chain(std::iter::repeat_with(outbox)) {
            let queued = outbox.1.clone();
            let why = self.call(peer, &url, outbox, batches).await.err().map(|error| describe(&*error));
            self.peers().close(peer, &queued);
            // The first failure is usually a peer that has just stopped, and control has not said so yet.
            let count = last.take().filter(|(before, _)| *before == why).map_or(1, |(_, count)| count + 1u64);
            if count == 10 {
                tracing::warn!(%peer, url, why, "a zone server cannot be reached");
            }
            last = Some((why, count));
            tokio::time::sleep(REDIAL).await;
        }
    }

    async fn call(
        &self,
        peer: ServerId,
        url: &str,
        outbox: Outbox,
        batches: Batches,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let channel = self.transport.endpoint(url)?.connect().await?;
        let mut client = MeshServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let from = self.id.0;
        let requests = batches.map(move |messages| LinkRequest { from, to: peer.0, messages });
        let responses = client.link(self.secret.sign(requests)).await?.into_inner();
        self.peers().outboxes.insert(peer, outbox);
        Ok(self.receive(peer, responses.map(|response| Ok(response?.messages))).await?)
    }

    /// Whether a call is for this run of the server.
    pub fn check_addressee(&self, to: u64) -> Result<(), Status> {
        if to == self.id.0 { Ok(()) } else { Err(Status::not_found("another run of the server has this address now")) }
    }

    /// Takes a stream that another server has opened, and returns what to answer it with.
    pub async fn accept(self: Arc<Self>, mut requests: tonic::Streaming<LinkRequest>) -> Result<Batches, Status> {
        let first = requests.message().await?.ok_or_else(|| Status::invalid_argument("the stream is empty"))?;
        self.check_addressee(first.to)?;
        let (peer, (outbox, batches)) = (ServerId(first.from), outbox());
        let queued = outbox.1.clone();
        // If both have called at once, each sends on its own stream, and keeps the other's open.
        let mut peers = self.peers();
        let has_called = peers.diallers.contains_key(&peer) && peers.outboxes.contains_key(&peer);
        let unused = if has_called { Some(outbox) } else { peers.outboxes.insert(peer, outbox).and(None) };
        drop(peers);
        tokio::spawn(async move {
            _ = self.receive(peer, requests.map(|request| Ok(request?.messages))).await;
            self.peers().close(peer, &queued);
            drop(unused);
        });
        Ok(batches)
    }

    async fn receive(
        &self,
        peer: ServerId,
        mut batches: impl Stream<Item = Result<Vec<Bytes>, Status>> + Unpin,
    ) -> Result<(), Status> {
        while let Some(batch) = batches.next().await {
            if let Some(dialler) = self.peers().diallers.get_mut(&peer) {
                dialler.needed_at = Instant::now();
            }
            for bytes in batch? {
                self.bytes_in.inc_by(bytes.len() as u64);
                match format::decode(&bytes) {
                    Ok(message) => _ = self.inbox.send((peer, message)).await,
                    Err(_) => self.dropped.inc(),
                }
            }
        }
        Ok(())
    }
}

fn outbox() -> (Outbox, Batches) {
    let ((sender, receiver), queued_bytes) = (mpsc::channel(MAX_QUEUED), Arc::<AtomicUsize>::default());
    ((sender, queued_bytes.clone()), Batches { receiver, queued_bytes, has_begun: false })
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use tickmesh_wire::ZoneId;

    use super::*;
    use crate::Tls;

    const PEER: ServerId = ServerId(2);

    fn links() -> (Arc<Links>, Inbox) {
        Links::new(ServerId(1), (&Metrics::new(), "zone"), Tls::default().load().unwrap(), Secret::random())
    }

    fn migration(bytes: usize) -> Message {
        Message::Migration { zone: ZoneId(1), epoch: Default::default(), image: vec![0; bytes].into() }
    }

    #[test]
    fn past_16_384_messages_or_64_mib_for_a_peer_more_are_dropped_until_it_reads() {
        for (message, room) in [(migration(0), 16_384), (migration(1 << 20), 64)] {
            let ((links, _inbox), (outbox, mut batches)) = (links(), outbox());
            links.peers().outboxes.insert(PEER, outbox);
            for round in 1..=2 {
                (0..room + 10).for_each(|_| links.send(PEER, &message));
                let (cx, mut taken) = (&mut Context::from_waker(Waker::noop()), 0);
                while let Poll::Ready(Some(batch)) = Pin::new(&mut batches).poll_next(cx) {
                    taken += batch.len();
                }
                assert_eq!((taken, links.dropped.get()), (room, 10 * round));
            }
        }
    }

    #[test]
    fn reading_pauses_while_1_024_messages_wait_and_none_is_lost() {
        let ((links, mut inbox), cx) = (links(), &mut Context::from_waker(Waker::noop()));
        let batch = vec![format::encode(&migration(0)); 1_500];
        let mut reading = std::pin::pin!(links.receive(PEER, tokio_stream::iter([Ok(batch)])));
        for (is_done, waiting) in [(false, 1_024), (true, 476)] {
            assert_eq!(reading.as_mut().poll(cx).is_ready(), is_done);
            assert_eq!(std::iter::from_fn(|| inbox.try_recv().ok()).count(), waiting);
        }
        assert_eq!(links.dropped.get(), 0);
    }
}

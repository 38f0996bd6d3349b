//! Either end of a WebTransport session, which has a QUIC connection to itself.
//!
//! wtransport encodes HTTP/3 here. Its own session is not used, since that cannot close a connection whose handshake
//! has stalled.

use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::FutureExt;
use tickmesh_wire::MAX_DATAGRAM_BYTES;
use tokio::io::AsyncReadExt;
use tokio::task::JoinSet;
use tokio::time::timeout;
use wtransport::proto::frame::{Frame, FrameKind};
use wtransport::proto::headers::Headers;
use wtransport::proto::settings::Settings;
use wtransport::quinn::{Connection, RecvStream, SendDatagramError, SendStream};

/// Each of these names the session by its request's stream, which is a connection's first.
const DATAGRAM_PREFIX: [u8; 1] = [0];
const STREAM_PREFIX: [u8; 3] = [0x40, 0x54, 0];
const CONTROL_STREAM: u8 = 0;
const MAX_HEADER_BYTES: usize = 8 << 10;
/// For a datagram on a stream. After that it is of no use.
const STREAM_TIMEOUT: Duration = Duration::from_secs(2);
/// HTTP/3's code for a close that is no error.
const NO_ERROR: u32 = 0x100;

enum Read {
    Datagram(Bytes),
    Nothing,
    /// The other end has closed the session.
    End,
}

/// Dropping it closes the connection.
pub(super) struct Session {
    connection: Connection,
    /// HTTP/3 ends with its control stream, and the session with its request's.
    held: Vec<SendStream>,
    reads: JoinSet<Read>,
}

fn encode(mut bytes: Vec<u8>, frame: &Frame) -> Vec<u8> {
    frame.write(&mut bytes).expect("a vector has room");
    bytes
}

impl Session {
    pub(super) async fn start(connection: Connection) -> Option<Self> {
        let mut session = Self { connection, held: Vec::new(), reads: JoinSet::new() };
        let settings = Settings::builder().enable_connect_protocol().enable_webtransport().enable_h3_datagrams();
        let settings = settings.webtransport_max_sessions(1u32.into()).build();
        let mut control = session.connection.open_uni().await.ok()?;
        control.write_all(&encode(vec![CONTROL_STREAM], &settings.generate_frame())).await.ok()?;
        session.held.push(control);
        Some(session)
    }

    /// The server's side. [`Self::answer`] follows.
    pub(super) async fn await_request(&mut self) -> Option<Headers> {
        let (send, receive) = self.connection.accept_bi().await.ok()?;
        self.held.push(send);
        self.read_headers(receive).await
    }

    pub(super) async fn answer(&mut self, headers: &Headers) -> Option<()> {
        self.held.last_mut()?.write_all(&encode(Vec::new(), &headers.generate_frame())).await.ok()
    }

    /// Waits until the other end has had the answer, which refuses it.
    pub(super) async fn finish(&mut self) -> Option<()> {
        let stream = self.held.last_mut()?;
        stream.finish().ok()?;
        stream.stopped().await.ok().map(drop)
    }

    /// The client's side. Returns the answer.
    pub(super) async fn request(&mut self, headers: &Headers) -> Option<Headers> {
        let (send, receive) = self.connection.open_bi().await.ok()?;
        self.held.push(send);
        self.answer(headers).await?;
        self.read_headers(receive).await
    }

    async fn read_headers(&mut self, mut stream: RecvStream) -> Option<Headers> {
        let mut bytes = Vec::new();
        while bytes.len() < MAX_HEADER_BYTES {
            bytes.extend(stream.read_chunk(MAX_HEADER_BYTES, true).await.ok()??.bytes);
            let mut rest = &bytes[..];
            while let Some(frame) = Frame::read(&mut rest).ok()? {
                if matches!(frame.kind(), FrameKind::Headers) {
                    self.reads.spawn(discard(stream).map(|()| Read::End));
                    return Headers::with_frame(&frame).ok();
                }
            }
        }
        None
    }

    /// One that is too large for a datagram of QUIC's goes on a stream of its own.
    pub(super) fn send(&self, datagram: &[u8]) {
        if self.connection.send_datagram([&DATAGRAM_PREFIX, datagram].concat().into())
            == Err(SendDatagramError::TooLarge)
            && let Some(Ok(mut stream)) = self.connection.open_uni().now_or_never()
        {
            _ = stream.write_all(&[&STREAM_PREFIX, datagram].concat()).now_or_never();
        }
    }

    /// Gives nothing once the session has ended.
    pub(super) async fn receive(&mut self) -> Option<Bytes> {
        loop {
            tokio::select! {
                biased;
                Some(read) = self.reads.join_next() => match read.ok()? {
                    Read::Datagram(datagram) => return Some(datagram),
                    Read::Nothing => {}
                    Read::End => return None,
                },
                datagram = self.connection.read_datagram() => {
                    let mut datagram = datagram.ok()?;
                    datagram.try_get_u8().ok()?;
                    return Some(datagram);
                }
                stream = self.connection.accept_uni() => drop(self.reads.spawn(read_stream(stream.ok()?))),
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.connection.close(NO_ERROR.into(), b"");
    }
}

async fn discard(mut stream: RecvStream) {
    while let Ok(Some(_)) = stream.read_chunk(usize::MAX, false).await {}
}

/// It reads one byte more than a datagram may have, so that a longer one shows as too long.
async fn read_stream(mut stream: RecvStream) -> Read {
    let (mut prefix, mut bytes) = ([0; STREAM_PREFIX.len()], Vec::new());
    if stream.read_exact(&mut prefix).await.is_err() || prefix != STREAM_PREFIX {
        // HTTP/3's own streams say nothing that matters here, but must stay open.
        return discard(stream).map(|()| Read::Nothing).await;
    }
    match timeout(STREAM_TIMEOUT, stream.take(MAX_DATAGRAM_BYTES as u64 + 1).read_to_end(&mut bytes)).await {
        Ok(Ok(_)) => Read::Datagram(bytes.into()),
        _ => Read::Nothing,
    }
}

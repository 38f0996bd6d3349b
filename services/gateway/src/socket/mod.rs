//! The gateway's UDP socket: many datagrams in one call on Linux, and one at a time elsewhere.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::net::{SocketAddr, UdpSocket};

use socket2::{Domain, Type};
use tickmesh_service::ServiceError;
use tickmesh_wire::MAX_DATAGRAM_BYTES;

#[cfg(target_os = "linux")]
pub(crate) use self::linux::Batcher;
#[cfg(not(target_os = "linux"))]
pub(crate) use self::portable::Batcher;

/// Room for some 4,000 clients that all send in the same millisecond.
const BUFFER_BYTES: usize = 4 << 20;
/// One more than any datagram may have, so that a longer one shows as too long.
const READ_BYTES: usize = MAX_DATAGRAM_BYTES + 1;

/// A bound UDP socket.
#[derive(Debug)]
pub struct Socket {
    socket: UdpSocket,
    address: SocketAddr,
    buffer_bytes: usize,
}

/// What one call moved.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub(crate) datagrams: usize,
    pub(crate) bytes: usize,
    pub(crate) largest_bytes: usize,
    pub(crate) errors: usize,
}

impl Traffic {
    pub(crate) fn add(&mut self, bytes: usize) {
        (self.datagrams, self.bytes, self.largest_bytes) =
            (self.datagrams + 1, self.bytes + bytes, self.largest_bytes.max(bytes));
    }
}

fn log_buffer(way: &str, setting: &str, granted_bytes: usize) {
    let wanted_bytes = BUFFER_BYTES;
    if granted_bytes < wanted_bytes {
        tracing::warn!(granted_bytes, wanted_bytes, "the UDP {way} buffer is small; for many players raise {setting}");
    } else {
        tracing::info!(granted_bytes, "the UDP {way} buffer is set");
    }
}

/// With large buffers. `[::]` takes IPv4 too.
pub(crate) fn bind_udp(address: SocketAddr) -> std::io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // Linux grants what it can. Others refuse what is too much.
    let mut sizes = (0..6).map(|halvings| BUFFER_BYTES >> halvings);
    sizes.find(|&bytes| socket.set_recv_buffer_size(bytes).and_then(|()| socket.set_send_buffer_size(bytes)).is_ok());
    socket.bind(&address.into()).map(|()| socket)
}

impl Socket {
    /// Binds.
    pub fn bind(address: SocketAddr) -> Result<Self, ServiceError> {
        let open = || {
            let socket = bind_udp(address)?;
            let (buffer_bytes, send_bytes) = (socket.recv_buffer_size()?, socket.send_buffer_size()?);
            let socket = UdpSocket::from(socket);
            Ok((Self { address: socket.local_addr()?, socket, buffer_bytes }, send_bytes))
        };
        let (socket, send_bytes) = open().map_err(|error| ServiceError::bind("--udp", address, &error))?;
        log_buffer("receive", "net.core.rmem_max", socket.buffer_bytes);
        log_buffer("send", "net.core.wmem_max", send_bytes);
        Ok(socket)
    }

    /// Where it is bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn buffer_bytes(&self) -> usize {
        self.buffer_bytes
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    macro_rules! suite {
        ($name:ident, $batcher:ty) => {
            #[test]
            fn $name() {
                // Many containers have no IPv6. IPv4 is never skipped.
                let ipv6 = Some("[::1]:0").filter(|it| UdpSocket::bind(it).is_ok());
                for loopback in ["127.0.0.1:0"].into_iter().chain(ipv6) {
                    let socket = Socket::bind(loopback.parse().unwrap()).unwrap();
                    let (address, room) = (socket.address(), socket.buffer_bytes() / 1_024);
                    let mut batcher = <$batcher>::new(socket);
                    let (peer, closed) =
                        (UdpSocket::bind(loopback).unwrap(), UdpSocket::bind(loopback).unwrap().local_addr().unwrap());
                    let (peer_address, nowhere) = (peer.local_addr().unwrap(), SocketAddr::new(address.ip(), 0));

                    // A closed port and an impossible one cost the others nothing.
                    let out = [
                        (closed, &b"a"[..]),
                        (nowhere, b"b"),
                        (peer_address, b"c"),
                        (closed, b"d"),
                        (peer_address, b"e"),
                    ];
                    let sent = batcher.send(&mut out.into_iter().map(|(to, bytes)| (to.into(), bytes)));
                    assert_eq!((sent.datagrams, sent.errors), (4, 1));
                    peer.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
                    for expected in *b"ce" {
                        let mut byte = [0];
                        assert_eq!((peer.recv(&mut byte).unwrap(), byte), (1, [expected]));
                    }

                    // A burst waits whole in the buffer, after an empty datagram and an oversized one.
                    let sizes: Vec<_> = [0, 5_000].into_iter().chain(std::iter::repeat_n(50, room.min(500))).collect();
                    sizes.iter().for_each(|&size| _ = peer.send_to(&vec![7; size], address).unwrap());
                    let (mut got, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(10));
                    while got.len() < sizes.len() && Instant::now() < deadline {
                        batcher.receive(4_096, |from, bytes| got.push((from.remote, bytes.len())));
                    }
                    assert_eq!(got, sizes.iter().map(|&size| (peer_address, READ_BYTES.min(size))).collect::<Vec<_>>());
                }
            }
        };
    }

    #[test]
    fn the_buffer_holds_500_datagrams_if_the_system_allows() {
        let probe = socket2::Socket::new(Domain::IPV4, Type::DGRAM, None).unwrap();
        probe.set_recv_buffer_size(500 * MAX_DATAGRAM_BYTES).unwrap();
        let allowed_bytes = probe.recv_buffer_size().unwrap();
        let granted_bytes = Socket::bind("127.0.0.1:0".parse().unwrap()).unwrap().buffer_bytes();
        assert!(granted_bytes >= allowed_bytes, "it has {granted_bytes} bytes, and could have {allowed_bytes}");
    }

    /// Calls a socket that is bound to every address by some of them, and returns where each answer came from.
    #[cfg(target_os = "linux")]
    fn answerers(any: &str, caller: &str, called: &[&str]) -> Vec<String> {
        let socket = Socket::bind(any.parse().unwrap()).unwrap();
        let (port, mut batcher, caller) =
            (socket.address().port(), Batcher::new(socket), UdpSocket::bind(caller).unwrap());
        for &address in called {
            caller.send_to(b"call", (address, port)).unwrap();
        }
        let (mut flows, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(10));
        while flows.len() < called.len() && Instant::now() < deadline {
            batcher.receive(64, |flow, _| flows.push(flow));
        }
        batcher.send(&mut flows.into_iter().map(|flow| (flow, &b"answer"[..])));
        caller.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        let mut answerers =
            Vec::from_iter(called.iter().map(|_| caller.recv_from(&mut [0; 9]).unwrap().1.ip().to_string()));
        answerers.sort();
        answerers
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn an_answer_comes_from_the_address_that_was_called() {
        let called = ["127.0.0.2", "127.0.0.1", "127.0.0.3", "127.0.0.2"];
        assert_eq!(
            answerers("0.0.0.0:0", "127.0.0.1:0", &called),
            ["127.0.0.1", "127.0.0.2", "127.0.0.2", "127.0.0.3"]
        );
    }

    #[test]
    #[cfg(target_os = "linux")]
    #[ignore = "needs IPv6, `ip`, and the right to make a network namespace"]
    fn so_does_an_answer_over_ipv6() {
        const INSIDE: &str = "TICKMESH_TEST_IN_NAMESPACE";
        if std::env::var_os(INSIDE).is_some() {
            assert_eq!(answerers("[::]:0", "[::1]:0", &["fd00::2", "::1", "fd00::2"]), ["::1", "fd00::2", "fd00::2"]);
            assert_eq!(answerers("[::]:0", "127.0.0.1:0", &["127.0.0.2"]), ["127.0.0.2"]);
            return;
        }
        let script = r#"ip link set lo up && ip address add fd00::2 dev lo nodad && exec "$0" --ignored over_ipv6"#;
        let mut command = std::process::Command::new("unshare");
        command.args(["--map-root-user", "--net", "sh", "-c", script]).arg(std::env::current_exe().unwrap());
        let output = command.env(INSIDE, "1").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    }

    suite!(this_platforms_path_survives_closed_ports_odd_sizes_and_bursts, Batcher);
    suite!(the_portable_path_survives_closed_ports_odd_sizes_and_bursts, portable::Batcher);
}

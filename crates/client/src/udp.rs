//! A [`Client`] with its own sockets and clock.
#![allow(clippy::disallowed_methods, reason = "this is the shell that reads the clock")]

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Instant;

use dns_lookup::{AddrInfoHints, SockType, getaddrinfo};
use tickmesh_wire::MAX_DATAGRAM_BYTES;

use crate::{Client, Config, Controls, InvalidToken, PathId};

/// Datagrams read from one socket in one frame, so that a flood cannot hold up the game.
const MAX_READS: usize = 4_096;

/// A socket for one path, with the address by which this network reaches the path's gateway.
#[doc(hidden)]
pub struct PathSocket {
    socket: UdpSocket,
    server: SocketAddr,
}

impl PathSocket {
    /// On an IPv6-only network, such as an iPhone's may be, only `getaddrinfo` knows the way to an IPv4 address. The
    /// standard library does not call it for a number. It asks no name server for one, so it does not block.
    pub fn open(gateway: SocketAddr) -> std::io::Result<Self> {
        let hints = AddrInfoHints { socktype: SockType::DGram.into(), ..AddrInfoHints::default() };
        let found = getaddrinfo(Some(&gateway.ip().to_string()), Some(&gateway.port().to_string()), Some(hints));
        let server = found.into_iter().flatten().flatten().next().map_or(gateway, |found| found.sockaddr);
        Ok(Self { socket: UdpClient::bind_for(server)?, server })
    }

    /// The socket, to read from.
    pub fn socket(&self) -> &UdpSocket {
        &self.socket
    }

    /// Sends the gateway a datagram.
    pub fn send(&self, bytes: &[u8]) -> std::io::Result<usize> {
        self.socket.send_to(bytes, self.server)
    }
}

/// A client over UDP. It never blocks, and starts a thread only to download a world. Dropping it logs out.
pub struct UdpClient {
    client: Client,
    origin: Instant,
    sockets: Vec<(PathId, PathSocket)>,
    #[cfg(feature = "download")]
    downloader: crate::Downloader,
}

impl UdpClient {
    /// Starts connecting with a token from the studio's backend.
    pub fn connect(config: Config, token: &[u8]) -> Result<Self, InvalidToken> {
        Ok(Self {
            #[cfg(feature = "download")]
            downloader: crate::Downloader::new(config.world_cache.clone()),
            client: Client::new(std::time::Duration::ZERO, config, token)?,
            origin: Instant::now(),
            sockets: Vec::new(),
        })
    }

    /// Runs one frame: receives, predicts and sends. A socket's error counts as loss, which resuming then mends.
    pub fn update(&mut self, controls: &Controls) {
        let (now, mut buffer) = (self.origin.elapsed(), [0; MAX_DATAGRAM_BYTES + 100]);
        for (path, socket) in &self.sockets {
            for _ in 0..MAX_READS {
                match socket.socket.recv(&mut buffer) {
                    Ok(length) => self.client.handle_datagram(now, *path, &mut buffer[..length]),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(_) => {}
                }
            }
        }
        #[cfg(feature = "download")]
        self.downloader.serve(&mut self.client);
        self.client.update(now, controls);
        self.flush();
    }

    /// Logs out.
    pub fn disconnect(&mut self) {
        self.client.disconnect();
        self.flush();
    }

    fn flush(&mut self) {
        while let Some(transmit) = self.client.poll_transmit() {
            if self.sockets.iter().all(|(path, _)| *path != transmit.path) {
                self.sockets.extend(PathSocket::open(transmit.to).map(|socket| (transmit.path, socket)));
            }
            if let Some((_, socket)) = self.sockets.iter().find(|(path, _)| *path == transmit.path) {
                _ = socket.send(&transmit.bytes);
            }
        }
        self.sockets.retain(|(path, _)| self.client.is_path_open(*path));
    }

    /// A socket that does not block, from which `server` can be reached.
    pub fn bind_for(server: SocketAddr) -> std::io::Result<UdpSocket> {
        let any = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = UdpSocket::bind(SocketAddr::new(if server.ip().is_loopback() { server.ip() } else { any }, 0))?;
        socket.set_nonblocking(true).map(|()| socket)
    }
}

impl std::ops::Deref for UdpClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl std::ops::DerefMut for UdpClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

impl Drop for UdpClient {
    fn drop(&mut self) {
        self.disconnect();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::World;
    use crate::paths::tests::token;

    #[test]
    fn a_frame_reads_4_096_datagrams_of_a_flood_and_leaves_the_rest() {
        let server = UdpSocket::bind("127.0.0.1:0").unwrap();
        let token = token(server.local_addr().unwrap().port()).to_bytes();
        let mut client = UdpClient::connect(Config::new(World::load("field").unwrap()), &token).unwrap();
        client.update(&Controls::default());
        // A socket's buffer holds too few, so this one waits for more, and never seems empty while the flood lasts.
        let (socket, deadline) = (&client.sockets[0].1.socket, Instant::now() + Duration::from_secs(30));
        socket.set_nonblocking(false).and(socket.set_read_timeout(Some(Duration::from_secs(10)))).unwrap();
        let to = socket.local_addr().unwrap();
        let frames = std::thread::spawn(move || {
            [(); 2].map(|()| {
                client.update(&Controls::default());
                client.stats().dropped
            })
        });
        while !frames.is_finished() && Instant::now() < deadline {
            _ = server.send_to(b"noise", to);
        }
        assert_eq!(frames.join().unwrap(), [4_096, 8_192]);
    }
}

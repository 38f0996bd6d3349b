//! `bots --transport`.

use std::path::PathBuf;
use std::time::Instant;

use bytes::Bytes;
use clap::{Args, ValueEnum};
use tickmesh_gateway::{Carrier, Dialer, Line};
use tickmesh_lab::{Swarm, Tunnel};

#[derive(Clone, Copy, ValueEnum)]
enum Transport {
    Udp,
    Websocket,
    Webtransport,
}

#[derive(Args)]
pub(crate) struct TransportFlags {
    /// How they reach gateways. The last two need a gateway with --web
    #[arg(long, value_name = "T", default_value = "udp", ignore_case = true)]
    transport: Transport,
    /// Trust this PEM authority for the gateways' --web-cert, in place of the public ones
    #[arg(long, value_name = "FILE")]
    web_ca: Option<PathBuf>,
}

impl TransportFlags {
    /// There is none for UDP.
    pub(crate) fn dialer(&self) -> anyhow::Result<Option<Dialer>> {
        let carrier = match self.transport {
            Transport::Udp => return Ok(None),
            Transport::Websocket => Carrier::WebSocket,
            Transport::Webtransport => Carrier::WebTransport,
        };
        Ok(Some(Dialer::new(carrier, self.web_ca.as_deref())?))
    }
}

struct Dialed(Line);

impl Tunnel for Dialed {
    fn send(&mut self, datagram: Vec<u8>) {
        self.0.send(datagram);
    }

    fn receive(&mut self) -> Option<(Instant, Bytes)> {
        self.0.receive()
    }
}

pub(crate) fn connect_through(swarm: &mut Swarm, dialer: Dialer) {
    swarm.use_tunnels(move |address| Box::new(Dialed(dialer.dial(address))));
}

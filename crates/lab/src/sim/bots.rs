//! The players: when each wakes, and the datagrams that it sends and gets.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use rand::{Rng, RngExt};
use tickmesh_client::PathId;
use tickmesh_wire::EntityId;

use super::network::{Happening, Input, Network, gateway_at};
use super::worlds::{Download, Worlds};
use crate::bot::{Bot, BotSetup};

/// Bots are numbered from this address.
const FIRST_BOT: u32 = 0x0A00_0000;

struct Member {
    bot: Bot,
    character: EntityId,
    download: Download,
    wake_at: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Bots {
    members: Vec<Member>,
}

impl Bots {
    pub(super) fn add(&mut self, network: &mut Network, setup: BotSetup, character: EntityId) -> usize {
        let index = self.members.len();
        // Real clients do not all tick at one instant.
        let at = network.now() + Duration::from_micros(network.rng().random_range(0..100_000));
        self.members.push(Member {
            bot: Bot::new(at, setup, network.rng().next_u64()),
            character,
            download: Download::default(),
            wake_at: None,
        });
        self.wake_when_due(network, index);
        index
    }

    pub(super) fn count(&self) -> usize {
        self.members.len()
    }

    pub(super) fn get(&self, index: usize) -> &Bot {
        &self.members[index].bot
    }

    pub(super) fn get_mut(&mut self, index: usize) -> &mut Bot {
        &mut self.members[index].bot
    }

    pub(super) fn character(&self, index: usize) -> EntityId {
        self.members[index].character
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Bot> {
        self.members.iter().map(|member| &member.bot)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Bot> {
        self.members.iter_mut().map(|member| &mut member.bot)
    }

    pub(super) fn receive(&mut self, network: &mut Network, to: SocketAddr, bytes: &[u8]) {
        let IpAddr::V4(ip) = to.ip() else { return };
        let index = (ip.to_bits() - FIRST_BOT) as usize;
        self.members[index].bot.receive(network.now(), PathId(to.port().into()), bytes);
        self.wake_when_due(network, index);
    }

    pub(super) fn serve_download(&mut self, now: Duration, index: usize, worlds: &Worlds) {
        let Member { bot, download, .. } = &mut self.members[index];
        let span = bot.download_time;
        if let Some(client) = bot.client_mut() {
            download.serve(now, client, span, worlds);
        }
    }

    /// Returns false for a wake that an earlier one has replaced.
    pub(super) fn take_wake(&mut self, now: Duration, index: usize) -> bool {
        self.members[index].wake_at.take_if(|at| *at == now).is_some()
    }

    /// Sends what a bot has to send, and schedules its next wake.
    pub(super) fn transmit(&mut self, network: &mut Network, index: usize) {
        let now = network.now();
        while let Some(transmit) = self.members[index].bot.poll_transmit(now) {
            let from = (Ipv4Addr::from_bits(FIRST_BOT + index as u32), transmit.path.0 as u16).into();
            network.schedule(now, Happening::At(gateway_at(transmit.to), Input::Datagram(from, transmit.bytes)));
        }
        self.wake_when_due(network, index);
    }

    fn wake_when_due(&mut self, network: &mut Network, index: usize) {
        let member = &mut self.members[index];
        let due_at = member.bot.next_at().map(|at| at.max(network.now()));
        if let Some(at) = due_at.filter(|&at| member.wake_at.is_none_or(|wake_at| at < wake_at)) {
            member.wake_at = Some(at);
            network.schedule(at, Happening::Bot(index));
        }
    }
}

//! Runs bots over real sockets, all in one thread.
#![allow(clippy::disallowed_methods, reason = "this is a shell, and reads the clock")]

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tickmesh_client::{Downloader, PathId, PathSocket, WebAddress};

use crate::arrivals::Arrivals;
use crate::bot::{Bot, BotSetup};
use crate::report::Report;

/// How long the goodbyes of the bots get to cross their links.
const FAREWELL: Duration = Duration::from_secs(1);
/// Waking for each bot would cost more than its frame.
const SHORTEST_TURN: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_millis(10);

/// A bot's index, and its token if one could be had.
pub type TokenReply = (usize, Option<Vec<u8>>);

/// A connection that carries a bot's datagrams in place of a UDP socket.
pub trait Tunnel {
    /// Sends a datagram, or drops it.
    fn send(&mut self, datagram: Vec<u8>);

    /// The next datagram, and when it came.
    fn receive(&mut self) -> Option<(Instant, Bytes)>;
}

type Dial = Box<dyn FnMut(Option<WebAddress>) -> Box<dyn Tunnel>>;

enum Socket {
    Udp(PathSocket),
    Tunnel(Box<dyn Tunnel>),
}

struct Member {
    bot: Bot,
    sockets: Vec<(PathId, Socket)>,
    served_at: Duration,
    wake_at: Option<Duration>,
}

/// Bots with one socket for each of their connections.
pub struct Swarm {
    arrivals: Arrivals,
    /// A pack is fetched once for all the bots.
    downloader: Downloader,
    origin: Instant,
    members: Vec<Member>,
    agenda: BinaryHeap<Reverse<(Duration, usize)>>,
    ask: Box<dyn FnMut(usize)>,
    tokens: Receiver<TokenReply>,
    dial: Option<Dial>,
}

impl Swarm {
    /// Makes a bot from each setup. Each calls `ask` with its index when it needs a token, and waits for one reply on
    /// `tokens`.
    pub fn new(setups: &[BotSetup], seed: u64, ask: impl FnMut(usize) + 'static, tokens: Receiver<TokenReply>) -> Self {
        let count = setups.len();
        let members = setups.iter().enumerate().map(|(index, setup)| {
            // Stays differ, so that the bots do not all leave together.
            let mut setup = setup.clone();
            setup.stay = setup.stay.map(|stay| stay.mul_f64(0.5 + index as f64 / count as f64));
            let bot = Bot::new(Duration::ZERO, setup, seed.rotate_left(32) ^ index as u64);
            Member { bot, sockets: Vec::new(), served_at: Duration::ZERO, wake_at: Some(Duration::ZERO) }
        });
        let agenda = (0..count).map(|index| Reverse((Duration::ZERO, index))).collect();
        let (arrivals, origin, ask) = (Arrivals::new(), Instant::now(), Box::new(ask));
        let downloader = Downloader::new(setups.first().and_then(|setup| setup.config.world_cache.clone()));
        Self { arrivals, downloader, origin, members: members.collect(), agenda, ask, tokens, dial: None }
    }

    /// Has the bots connect through what `dial` opens for a gateway.
    pub fn use_tunnels(&mut self, dial: impl FnMut(Option<WebAddress>) -> Box<dyn Tunnel> + 'static) {
        self.dial = Some(Box::new(dial));
    }

    /// Plays until `goes_on` says no or every bot's session has ended, and logs out. `goes_on` is given the time so
    /// far and the number of bots in the world, ten times a second.
    pub fn run(mut self, mut goes_on: impl FnMut(Duration, usize) -> bool) -> io::Result<Report> {
        let mut ask_at = Duration::ZERO;
        loop {
            self.turn()?;
            let now = self.origin.elapsed();
            if now >= ask_at {
                ask_at = now + Duration::from_millis(100);
                let playing = self.members.iter().filter(|member| member.bot.is_playing()).count();
                if !goes_on(now, playing) || self.members.iter().all(|member| member.bot.is_done()) {
                    break;
                }
            }
        }
        (0..self.members.len()).try_for_each(|index| self.serve(index))?;
        let end = self.origin.elapsed();
        // A run that is cut short since every session has ended would have lasted longer.
        let planned_end = if self.members.iter().all(|member| member.bot.is_done()) { Duration::MAX } else { end };
        self.members.iter_mut().for_each(|member| member.bot.quit(end));
        self.tokens = std::sync::mpsc::channel().1;
        (0..self.members.len()).try_for_each(|index| self.serve(index))?;
        while self.origin.elapsed() < end + FAREWELL && self.members.iter().any(|member| member.bot.is_sending()) {
            self.turn()?;
        }
        Ok(Report::of(self.members.iter().map(|member| &member.bot), planned_end))
    }

    fn turn(&mut self) -> io::Result<()> {
        let began = self.origin.elapsed();
        while let Ok((index, token)) = self.tokens.try_recv() {
            self.members[index].bot.handle_token(self.origin.elapsed(), token.as_deref());
            self.serve(index)?;
        }
        let now = self.origin.elapsed();
        while let Some(&Reverse((at, index))) = self.agenda.peek().filter(|Reverse((at, _))| *at <= now) {
            self.agenda.pop();
            if self.members[index].wake_at.take_if(|wake_at| *wake_at == at).is_some() {
                self.serve(index)?;
            }
        }
        let next_at = self.agenda.peek().map_or(Duration::MAX, |Reverse((at, _))| *at);
        std::thread::sleep(
            next_at.clamp(began + SHORTEST_TURN, began + LONGEST_WAIT).saturating_sub(self.origin.elapsed()),
        );
        Ok(())
    }

    fn serve(&mut self, index: usize) -> io::Result<()> {
        let (Member { bot, sockets, served_at, wake_at }, now) = (&mut self.members[index], self.origin.elapsed());
        for (path, socket) in sockets.iter_mut() {
            let mut take = |waited, bytes: &[u8]| bot.receive(now.saturating_sub(waited).max(*served_at), *path, bytes);
            match socket {
                Socket::Udp(socket) => self.arrivals.drain(socket.socket(), take),
                Socket::Tunnel(tunnel) => {
                    while let Some((at, bytes)) = tunnel.receive() {
                        take(at.elapsed(), &bytes);
                    }
                }
            }
        }
        *served_at = now;
        if let Some(client) = bot.client_mut() {
            self.downloader.serve(client);
        }
        bot.update(now);
        if bot.wants_token(now) {
            (self.ask)(index);
        }
        while let Some(transmit) = bot.poll_transmit(now) {
            if sockets.iter().all(|(path, _)| *path != transmit.path) {
                let socket = match &mut self.dial {
                    Some(dial) => Socket::Tunnel(dial(bot.web_address(transmit.path))),
                    None => {
                        let socket = PathSocket::open(transmit.to)?;
                        Arrivals::watch(socket.socket())?;
                        Socket::Udp(socket)
                    }
                };
                sockets.retain(|(path, _)| bot.is_path_open(*path));
                sockets.push((transmit.path, socket));
            }
            match sockets.iter_mut().find(|(path, _)| *path == transmit.path) {
                Some((_, Socket::Udp(socket))) => _ = socket.send(&transmit.bytes),
                Some((_, Socket::Tunnel(tunnel))) => tunnel.send(transmit.bytes),
                None => {}
            }
        }
        if let Some(at) = bot.next_work_at().filter(|&at| wake_at.is_none_or(|wake_at| at < wake_at)) {
            *wake_at = Some(at);
            self.agenda.push(Reverse((at, index)));
        }
        Ok(())
    }
}

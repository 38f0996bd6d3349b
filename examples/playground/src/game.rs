//! One frame of play: input goes to the SDK, and its events become things to show.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use macroquad::prelude::{Color, KeyCode, is_key_pressed};
use tickmesh_client::{Client, Config, Controls, Delivery, Event, Mode, Pose, SnapCause, Stance, Vec3};
use tickmesh_frontier::{self as frontier, Command, NAME, STEALTH};

use crate::backend::Backend;
use crate::chat::{self, Chat};
use crate::graph::Graph;
use crate::keys::{self, Keys};
use crate::net::Net;
use crate::text::{ALARM, DIM, GOLD, INK};

/// Past it the oldest are dropped.
const MAX_TRACERS: usize = 128;

pub struct Tracer {
    pub at: Duration,
    pub from: Vec3,
    pub to: Vec3,
}

pub struct Game {
    pub now: Duration,
    pub net: Net,
    pub keys: Keys,
    pub chat: Chat,
    pub graph: Graph,
    pub tracers: VecDeque<Tracer>,
    /// When the server last ruled on an attack of the player's, and whether it met anything.
    pub attacked: Option<(Duration, bool)>,
    pub config: Config,
    origin: Instant,
    backend: Backend,
    party: String,
    fetching: Option<JoinHandle<Result<Vec<u8>>>>,
    /// Of the token that is being fetched. Zero is none.
    queue_place: Arc<AtomicU64>,
}

impl Game {
    #[allow(clippy::disallowed_methods, reason = "this is the shell that reads the clock")]
    pub fn log_in(config: Config, backend: Backend, party: String) -> Result<Self> {
        let token = backend.token(|place| eprintln!("The world is full: place {place} in the queue"))?;
        let now = Duration::ZERO;
        Ok(Self {
            now,
            net: Net::new(now, Client::new(now, config.clone(), &token)?),
            keys: Keys::default(),
            chat: Chat::default(),
            graph: Graph::default(),
            tracers: VecDeque::new(),
            attacked: None,
            config,
            origin: Instant::now(),
            backend,
            party,
            fetching: None,
            queue_place: Arc::default(),
        })
    }

    /// Where the player is shown. With prediction off, that is where the server last said that it was.
    pub fn pose(&self) -> Option<Pose> {
        let (mut pose, server) = (self.net.client.pose()?, self.net.client.confirmed()?);
        if self.keys.hides_prediction {
            (pose.position, pose.velocity) = (server.position_m().as_vec3(), server.velocity_m_s().as_vec3());
            pose.rotation = server.angles.to_quat();
        }
        Some(pose)
    }

    /// How the player is shown to hold itself, by the same rule.
    pub fn stance(&self) -> Option<Stance> {
        let client = &self.net.client;
        Some(if self.keys.hides_prediction { client.confirmed()? } else { client.predicted()? }.stance)
    }

    /// The player's place in the login queue, while it waits there.
    pub fn queue_place(&self) -> Option<u64> {
        Some(self.queue_place.load(Ordering::Relaxed)).filter(|&place| place > 0 && self.fetching.is_some())
    }

    pub fn update(&mut self) {
        self.now = self.origin.elapsed();
        if let Err(error) = self.take_token() {
            self.note(ALARM, &format!("{error:#}"));
        }
        let controls = self.read_input();
        self.net.update(self.now, &controls, self.keys.trouble);
        while let Some(event) = self.net.client.poll_event() {
            self.handle_event(event);
        }
        self.graph.sample(self.now, &self.net.client.stats());
    }

    fn read_input(&mut self) -> Controls {
        if self.net.client.goodbye().is_some() {
            self.chat.close();
            if is_key_pressed(KeyCode::Enter) {
                self.fetch_token();
            }
            return self.keys.read(Mode::Walking);
        }
        let was_typing = self.chat.is_open();
        for line in self.chat.read() {
            self.send(&chat::command(&line));
        }
        if was_typing || self.chat.is_open() || is_key_pressed(KeyCode::Enter) {
            self.keys.skip();
            return self.keys.idle();
        }
        for command in keys::commands(&self.net.client, &self.party) {
            self.send(&command);
        }
        if let Some(ability) = keys::ability() {
            self.net.client.use_ability(ability);
        }
        self.keys.read(self.net.client.mode().unwrap_or_default())
    }

    fn send(&mut self, command: &Command) {
        let json = serde_json::to_vec(command).expect("a command is plain data");
        if let Err(error) = self.net.client.send_command(Delivery::Reliable, json) {
            self.note(ALARM, &format!("Not sent: {error}"));
        }
    }

    fn fetch_token(&mut self) {
        if self.fetching.is_none() {
            self.queue_place = Arc::default();
            let (backend, shown) = (self.backend.clone(), self.queue_place.clone());
            let fetch = move || backend.token(|place| shown.store(place, Ordering::Relaxed));
            self.fetching = Some(std::thread::spawn(fetch));
        }
    }

    fn take_token(&mut self) -> Result<()> {
        let Some(fetch) = self.fetching.take_if(|fetch| fetch.is_finished()) else { return Ok(()) };
        let token = fetch.join().expect("fetching a token does not panic")?;
        if self.net.client.goodbye().is_some() {
            self.net = Net::new(self.now, Client::new(self.now, self.config.clone(), &token)?);
        } else {
            self.net.client.offer_token(&token)?;
        }
        Ok(())
    }

    fn handle_event(&mut self, event: Event) {
        match event {
            Event::Joined => {
                self.face_as_placed();
                self.send(&Command::Listen(true));
            }
            Event::NeedToken => self.fetch_token(),
            Event::Resumed => self.note(DIM, "Resumed on another connection"),
            Event::Restarted => self.note(DIM, "The stream started again"),
            Event::Zone(id) => {
                let zones = self.net.client.world().into_iter().flat_map(|world| world.zones());
                let name = zones.map(|(_, zone)| zone).find(|zone| zone.id == id).map_or("an instance", |it| &it.name);
                self.chat.push(self.now, DIM, &format!("Entered {name}"));
            }
            Event::Snapped(SnapCause::Teleport | SnapCause::Spawn) => self.face_as_placed(),
            Event::Snapped(SnapCause::Authority) => {}
            Event::Snapped(cause) => self.note(ALARM, &format!("Snapped: {cause:?}")),
            Event::Used(ability) if ability == STEALTH.0 => self.note(DIM, "Others cannot see you for a while"),
            Event::Broadcast(text) => self.note(GOLD, &format!("[world] {text}")),
            Event::Game(json) => match serde_json::from_slice(&json) {
                Ok(event) => self.handle_game_event(event),
                Err(_) => self.note(ALARM, "The server sent an event that is not frontier's"),
            },
            // A token still on its way would let a kicked player straight back in.
            Event::Disconnected(_) => self.fetching = None,
            _ => {}
        }
    }

    fn handle_game_event(&mut self, event: frontier::Event) {
        match event {
            frontier::Event::Said { name, text, .. } => self.note(INK, &format!("{name}: {text}")),
            frontier::Event::Whispered { name, text, .. } => self.note(GOLD, &format!("{name} whispers: {text}")),
            frontier::Event::Chat { channel, name, text, .. } => {
                self.note(INK, &format!("[{channel:?}] {name}: {text}"));
            }
            frontier::Event::Guild { members, .. } => self.note(DIM, &format!("Guild members: {}", members.len())),
            frontier::Event::Refused { why } => self.note(ALARM, &format!("Refused: {why}")),
            frontier::Event::Attacked { met, .. } => self.attacked = Some((self.now, !met.is_empty())),
            frontier::Event::Tracer { from, to } => {
                self.tracers.push_back(Tracer { at: self.now, from, to });
                self.tracers.drain(..self.tracers.len().saturating_sub(MAX_TRACERS));
            }
            frontier::Event::Died { by } => {
                let killer = self.net.client.entity(by).and_then(|killer| killer.get(NAME));
                self.note(ALARM, &format!("Killed by {}", killer.as_deref().unwrap_or("someone out of sight")));
            }
            frontier::Event::Settled { key, done: true } if key.starts_with("pickup:") => {
                self.note(DIM, "Picked a herb");
            }
            frontier::Event::Looted { done: true } => self.note(GOLD, "Found gold"),
            frontier::Event::Looted { done: false } => self.note(DIM, "The chest is empty"),
            frontier::Event::Bought { item, done: true } => self.note(DIM, &format!("Bought {item}")),
            frontier::Event::TurnedIn { done: true } => self.note(GOLD, "The warden gives you a medal"),
            frontier::Event::Journal { quest, .. } => match quest.stage {
                frontier::Stage::Open => self.note(INK, "The warden has a task for you"),
                frontier::Stage::Taken => self.note(INK, "Pray at the shrine in the west"),
                frontier::Stage::Prayed => self.note(INK, "Bring the warden oil"),
            },
            _ => {}
        }
    }

    fn face_as_placed(&mut self) {
        if let Some(motion) = self.net.client.confirmed() {
            [self.keys.yaw, self.keys.pitch, _] = motion.angles.radians();
        }
    }

    fn note(&mut self, color: Color, line: &str) {
        self.chat.push(self.now, color, line);
    }
}

//! A player on the public SDK, with a frame loop of its own.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tickmesh::client::{Config, Controls, Delivery, Event, Reason, UdpClient, Vec3, World};
use tickmesh_frontier::Command;

use crate::harness::{Control, run, until, wait};

pub(crate) struct Seat {
    pub(crate) client: UdpClient,
    pub(crate) controls: Controls,
    pub(crate) events: Vec<Event>,
}

pub(crate) struct Player {
    pub(crate) id: u64,
    seat: Arc<Mutex<Seat>>,
}

/// A token for the character that is named as its account is, and that character's id.
#[track_caller]
pub(crate) fn token(control: &Control, name: &str) -> (Vec<u8>, u64) {
    let json = run(control.command("--json token").args([name, name])).unwrap();
    let issued: serde_json::Value = serde_json::from_str(&json).unwrap();
    (BASE64_STANDARD.decode(issued["token"].as_str().unwrap()).unwrap(), issued["character_id"].as_u64().unwrap())
}

impl Player {
    pub(crate) fn connect(world: &str, token: (Vec<u8>, u64)) -> Self {
        Self::connect_with(Config::new(World::load(world).unwrap()), token)
    }

    pub(crate) fn connect_with(config: Config, (token, id): (Vec<u8>, u64)) -> Self {
        let client = UdpClient::connect(config, &token).unwrap();
        let seat = Arc::new(Mutex::new(Seat { client, controls: Controls::default(), events: Vec::new() }));
        let shared = Arc::downgrade(&seat);
        std::thread::spawn(move || {
            while let Some(seat) = shared.upgrade() {
                if let Ok(Seat { client, controls, events }) = seat.lock().as_deref_mut() {
                    client.update(controls);
                    events.extend(std::iter::from_fn(|| client.poll_event()));
                }
                std::thread::sleep(Duration::from_millis(8));
            }
        });
        Self { id, seat }
    }

    #[track_caller]
    pub(crate) fn join(control: &Control, world: &str, name: &str) -> Self {
        let player = Self::connect(world, token(control, name));
        player.plays();
        player
    }

    pub(crate) fn seat(&self) -> MutexGuard<'_, Seat> {
        self.seat.lock().unwrap()
    }

    /// Waits until the server has stepped more of its inputs.
    #[track_caller]
    pub(crate) fn plays(&self) {
        self.plays_for(3);
    }

    #[track_caller]
    pub(crate) fn plays_for(&self, ticks: u64) {
        let checks = || self.seat().client.stats().checks;
        let goal = checks() + ticks;
        // Each wait is for one step, so that a slow machine may take as long as it needs for them all.
        while checks() < goal && self.seat().client.goodbye().is_none() {
            let before = checks();
            wait("play", || checks() > before || self.seat().client.goodbye().is_some());
        }
        assert_eq!(self.seat().client.goodbye(), None);
    }

    pub(crate) fn position(&self) -> Vec3 {
        self.seat().client.confirmed().map_or(Vec3::NAN, |motion| motion.position_m().as_vec3())
    }

    pub(crate) fn gold(&self) -> Option<i64> {
        self.seat().client.entity(tickmesh::client::EntityId(self.id))?.get(tickmesh_frontier::GOLD)
    }

    pub(crate) fn say(&self, command: &Command) {
        _ = self.seat().client.send_command(Delivery::Reliable, serde_json::to_vec(command).unwrap());
    }

    pub(crate) fn take_game_counts(&self) -> Vec<tickmesh_frontier::Event> {
        let decode = |event| if let Event::Game(json) = event { serde_json::from_slice(&json).ok() } else { None };
        std::mem::take(&mut self.seat().events).into_iter().filter_map(decode).collect()
    }

    #[track_caller]
    pub(crate) fn goodbye(&self) -> (Reason, String) {
        until("a goodbye", || self.seat().client.goodbye().map(|it| (it.reason, it.detail.clone())))
    }
}

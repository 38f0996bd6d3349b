//! A scripted server on loopback, and a client that is driven only through the C functions.
#![allow(dead_code, reason = "each test binary uses a part")]
#![allow(clippy::disallowed_methods, reason = "the library runs on the real clock")]

use std::ffi::CStr;
use std::net::UdpSocket;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use tickmesh_client_abi::*;
use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::entity::{EntityState, Transform};
use tickmesh_wire::input::InputHistory;
use tickmesh_wire::message::{Message, ToClient, ToServer, Welcome};
use tickmesh_wire::netcode::{self, ConnectToken, ServerConfig, ServerEvent, TokenRequest};
use tickmesh_wire::notice::{Hello, Notice};
use tickmesh_wire::schema::{KindInfo, Shape, Value};
use tickmesh_wire::snapshot::{Basis, Change, Header, Mode, Pacing, SnapCause, UpdateWriter};
use tickmesh_wire::{Connection, Delivery, EntityId, Envelope, Tick, TickRate, Tuning};
use tickmesh_world::Vec3;

pub(crate) const ME: u64 = 7;
const KEY: [u8; 32] = [1; 32];
/// Only a broken test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// Checks a call's status, and that its message has these words.
#[track_caller]
pub(crate) fn fails(status: TickmeshStatus, expected: TickmeshStatus, words: &str) {
    let message = last_error();
    assert_eq!(status, expected, "{message}");
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

#[track_caller]
pub(crate) fn ok(status: TickmeshStatus) {
    assert_eq!(status, TickmeshStatus::Ok, "{}", last_error());
}

pub(crate) fn last_error() -> String {
    unsafe { CStr::from_ptr(tickmesh_last_error()) }.to_str().unwrap().into()
}

/// The result of a function that fills a struct.
#[track_caller]
pub(crate) fn get<T: Default>(call: impl FnOnce(*mut T, usize) -> TickmeshStatus) -> T {
    let mut value = T::default();
    ok(call(&mut value, size_of::<T>()));
    value
}

/// The result of a function that lists things.
#[track_caller]
pub(crate) fn list<T>(call: impl FnOnce(*mut T, usize, usize, *mut usize) -> TickmeshStatus) -> Vec<T> {
    let (mut items, mut count) = (Vec::with_capacity(64), 0);
    ok(call(items.as_mut_ptr(), size_of::<T>(), items.capacity(), &mut count));
    unsafe { items.set_len(count) };
    items
}

/// The result of a function that copies text.
#[track_caller]
pub(crate) fn text(call: impl FnOnce(*mut std::ffi::c_char, usize, *mut usize) -> TickmeshStatus) -> String {
    let (mut buffer, mut length) = ([0xFF_u8; TICKMESH_TEXT_CAPACITY], 0);
    ok(call(buffer.as_mut_ptr().cast(), buffer.len(), &mut length));
    assert_eq!(buffer[length], 0);
    str::from_utf8(&buffer[..length]).unwrap().into()
}

pub(crate) fn world(source: &CStr) -> Box<TickmeshWorld> {
    let mut world = null_mut();
    ok(unsafe { tickmesh_world_load(source.as_ptr(), &mut world) });
    unsafe { Box::from_raw(world) }
}

pub(crate) fn welcome() -> Welcome {
    let mut player = KindInfo::new("player", Shape::Character);
    player.declare("name", Value::Text("".into()), false);
    player.declare("gold", Value::Int(0), true);
    player.declare("armed", Value::Bool(false), false);
    player.declare("heat", Value::Float(0.0), false);
    player.declare("target", Value::Entity(None), false);
    let kinds = vec![player, KindInfo::new("ship", Shape::Ball(2.0))];
    Welcome { you: EntityId(ME), rate: TickRate::default(), tick: Tick(1_000), tuning: Tuning::default(), kinds }
}

/// An entity at rest, whole.
pub(crate) fn resting(id: u64, kind: u16, position: Vec3, fields: Vec<Value>) -> (Change, EntityState) {
    let motion = Motion::at(position);
    let transform = Transform::new(&motion, motion.position, TickRate::default(), 0);
    (Change::Whole { age: 0, id: EntityId(id), kind }, EntityState { transform, fields: Arc::new(fields) })
}

pub(crate) struct Stage {
    handle: Option<Box<TickmeshClient>>,
    pub(crate) token: Vec<u8>,
    pub(crate) controls: TickmeshControls,
    /// What the server's snapshots say.
    pub(crate) header: Header,
    pub(crate) entities: Vec<(Change, EntityState)>,
    /// The bits that follow their updates.
    pub(crate) tail: BitWriter,
    /// What the server has heard.
    pub(crate) hello: Option<Hello>,
    pub(crate) newest_input: Option<Input>,
    pub(crate) commands: Vec<Vec<u8>>,
    pub(crate) has_left: bool,
    socket: UdpSocket,
    server: netcode::Server,
    connection: Connection<()>,
    origin: Instant,
}

impl Stage {
    /// A client that has not had a frame yet.
    pub(crate) fn connecting(source: &CStr) -> Self {
        Self::connecting_with(source, None, 0)
    }

    pub(crate) fn connecting_with(source: &CStr, options: Option<&TickmeshOptions>, size: usize) -> Self {
        let options = options.map_or(std::ptr::null(), std::ptr::from_ref);
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let address = socket.local_addr().unwrap();
        let request = TokenRequest { address, now_s: 0, lifetime_s: 600, timeout_s: 600, user_data: [0; _] };
        let token = ConnectToken::generate(&request, &KEY, &mut ChaCha20Rng::seed_from_u64(1)).to_bytes();
        let (world, mut client) = (world(source), null_mut());
        ok(unsafe { tickmesh_client_connect(Some(&world), token.as_ptr(), token.len(), options, size, &mut client) });
        tickmesh_world_free(Some(world));
        Self {
            handle: Some(unsafe { Box::from_raw(client) }),
            token,
            controls: TickmeshControls::default(),
            header: Header {
                status: None,
                tick: welcome().tick.short(),
                snap: 1,
                basis: Basis::Snap { cause: SnapCause::Spawn, mode: Mode::Walking, map: 0 },
                motion: Motion::default(),
                pacing: Pacing::default(),
                switches: Vec::new(),
                world: None,
            },
            entities: Vec::new(),
            tail: BitWriter::default(),
            hello: None,
            newest_input: None,
            commands: Vec::new(),
            has_left: false,
            socket,
            server: netcode::Server::new(ServerConfig {
                key: KEY,
                challenge_key: [2; 32],
                public_address: address,
                user_data_prefix: Vec::new(),
                max_clients: 1,
            }),
            connection: Connection::new(Duration::ZERO, 0),
            origin: Instant::now(),
        }
    }

    /// A client that stands at the origin of a flat field.
    pub(crate) fn playing() -> Self {
        Self::connecting(c"field:100").join()
    }

    pub(crate) fn join(self) -> Self {
        self.join_with(welcome())
    }

    pub(crate) fn join_with(mut self, welcome: Welcome) -> Self {
        self.until(|stage| stage.hello.is_some());
        self.say(&Message::System(ToClient::Welcome(welcome)));
        self.snapshot();
        self.event(TickmeshEventType::Joined);
        self
    }

    pub(crate) fn client(&self) -> Option<&TickmeshClient> {
        self.handle.as_deref()
    }

    pub(crate) fn free(&mut self) {
        tickmesh_client_free(self.handle.take());
    }

    pub(crate) fn update(&self) -> TickmeshStatus {
        unsafe { tickmesh_client_update(self.client(), &self.controls, size_of::<TickmeshControls>()) }
    }

    pub(crate) fn state(&self) -> TickmeshState {
        let mut state = TickmeshState::Connecting;
        ok(unsafe { tickmesh_client_state(self.client(), &mut state) });
        state
    }

    pub(crate) fn player(&self) -> TickmeshPlayer {
        get(|to, size| unsafe { tickmesh_client_player(self.client(), to, size) })
    }

    pub(crate) fn stats(&self) -> TickmeshStats {
        get(|to, size| unsafe { tickmesh_client_stats(self.client(), to, size) })
    }

    pub(crate) fn command(&self, delivery: u32, json: &[u8]) -> TickmeshStatus {
        unsafe { tickmesh_client_send_command(self.client(), delivery, json.as_ptr().cast(), json.len()) }
    }

    pub(crate) fn poll(&self) -> Option<(TickmeshEvent, String)> {
        let event: TickmeshEvent = get(|to, size| unsafe { tickmesh_client_poll_event(self.client(), to, size) });
        let bytes = unsafe { std::slice::from_raw_parts(event.text.cast::<u8>(), event.text_length + 1) };
        let text = str::from_utf8(bytes).unwrap().strip_suffix('\0').unwrap();
        (event.event_type != TickmeshEventType::None).then(|| (event, text.into()))
    }

    /// Plays until an event of this type.
    pub(crate) fn event(&mut self, wanted: TickmeshEventType) -> (TickmeshEvent, String) {
        let mut found = None;
        self.until(|stage| {
            found = std::iter::from_fn(|| stage.poll()).find(|(event, _)| event.event_type == wanted);
            found.is_some()
        });
        found.unwrap()
    }

    /// Runs frames, unless the client is gone, until a condition holds.
    #[track_caller]
    pub(crate) fn until(&mut self, mut holds: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            assert!(Instant::now() < deadline, "the condition never held");
            if self.handle.is_some() && self.state() != TickmeshState::Disconnected {
                ok(self.update());
            }
            self.listen();
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub(crate) fn listen(&mut self) {
        let (now, mut buffer) = (self.origin.elapsed(), [0; 1_500]);
        while let Ok((length, from)) = self.socket.recv_from(&mut buffer) {
            match self.server.handle_datagram(now, from, &mut buffer[..length]) {
                Ok(Some(ServerEvent::Payload(_, payload))) => self.hear(now, payload),
                Ok(Some(ServerEvent::Disconnected(_))) => self.has_left = true,
                _ => {}
            }
        }
        self.server.handle_time(now);
        self.flush();
    }

    fn hear(&mut self, now: Duration, payload: &[u8]) {
        if Notice::is_notice(payload) {
            let Ok(Notice::Hello(hello)) = Notice::decode(payload) else { panic!("a client's only notice is hello") };
            self.hello = Some(hello);
            return;
        }
        let reader = &mut BitReader::new(payload);
        let envelope = Envelope::read(reader).unwrap();
        let history = reader.optional(InputHistory::read).unwrap();
        self.newest_input = history.and_then(|history| history.inputs.first().copied()).or(self.newest_input);
        for message in self.connection.handle_packet(now, envelope, |_, ()| {}).unwrap_or_default() {
            if let Ok(Message::<ToServer>::Game(json)) = Message::decode(message) {
                self.commands.push(json.into());
            }
        }
    }

    fn flush(&mut self) {
        self.server.transmits().for_each(|(to, bytes)| _ = self.socket.send_to(bytes, to.remote));
        self.server.clear_transmits();
    }

    /// Encrypts and sends any payload.
    pub(crate) fn send(&mut self, payload: &[u8]) {
        self.server.send(self.origin.elapsed(), 0, payload);
        self.flush();
    }

    pub(crate) fn restart_stream(&mut self) {
        self.connection = Connection::new(self.origin.elapsed(), self.connection.stream().wrapping_add(1));
    }

    /// Sends a message: unreliably if it fits one packet.
    pub(crate) fn say(&mut self, message: &Message<ToClient>) {
        let (now, mut writer) = (self.origin.elapsed(), BitWriter::default());
        let is_long = self.connection.send(now, Delivery::Unreliable, message.encode()).is_err();
        if is_long {
            self.connection.send(now, Delivery::Reliable, message.encode()).unwrap();
        }
        loop {
            self.connection.write_packet(now, (1_000, 1), &mut writer, |writer| _ = writer.flag(false));
            self.send(writer.finish());
            if !is_long || !self.connection.has_messages_due(now) {
                break;
            }
        }
    }

    /// The payload of a snapshot of `header` and `entities`.
    pub(crate) fn encode_snapshot(&mut self) -> Vec<u8> {
        let mut writer = BitWriter::default();
        self.connection.write_packet(self.origin.elapsed(), (1, 1_000), &mut writer, |writer| {
            writer.flag(true);
            self.header.write(writer);
            let mut updates = UpdateWriter::default();
            for (slot, (change, state)) in (0..).zip(&self.entities) {
                updates.begin(slot, *change, writer);
                state.write_delta(&EntityState::default(), 0, TickRate::default(), writer);
            }
            updates.finish(writer);
            if self.tail.len_bits() > 0 {
                writer.copy(&self.tail, 0..self.tail.len_bits());
            }
        });
        writer.finish().into()
    }

    pub(crate) fn snapshot(&mut self) {
        let payload = self.encode_snapshot();
        self.send(&payload);
    }

    /// Sends a snapshot, and plays until the client has it.
    pub(crate) fn show(&mut self) {
        let before = self.stats().snapshots;
        self.snapshot();
        self.until(|stage| stage.stats().snapshots > before);
    }

    /// Sends a snapshot, and plays until the moment that is drawn has reached its entities.
    pub(crate) fn show_entities(&mut self) {
        self.show();
        self.until(|stage| {
            let mut count = 0;
            unsafe { tickmesh_client_entities(stage.client(), null_mut(), size_of::<TickmeshEntity>(), 0, &mut count) };
            count > 0
        });
    }

    pub(crate) fn snap(&mut self, cause: SnapCause, mode: Mode, position: Vec3) {
        self.header.snap = self.header.snap.wrapping_add(1);
        (self.header.basis, self.header.motion) = (Basis::Snap { cause, mode, map: 0 }, Motion::at(position));
        self.show();
    }
}

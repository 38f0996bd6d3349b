//! A client's life: connecting, frames, commands and logging out.

use std::ffi::c_char;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickmesh_client::{Client, Config, Delivery, SendError, UdpClient, World};

use crate::event::EventReader;
use crate::memory::{Growable, null, read_bytes, read_string, read_struct, utf8, write};
use crate::status::TickmeshStatus::{Full, InvalidArgument, InvalidToken, Panic, TooLarge, WrongState};
use crate::status::{Failure, TickmeshStatus, guard};
use crate::{MOVEMENT, TickmeshControls, TickmeshEvent, TickmeshWorld};

/// The size of a connect token.
pub const TICKMESH_TOKEN_BYTES: usize = 2048;
const _: () = assert!(TICKMESH_TOKEN_BYTES == tickmesh_wire::netcode::TOKEN_BYTES);

/// One player's session, with its own UDP sockets. It starts a thread only to download a world. Calls from several
/// threads take turns.
pub struct TickmeshClient(Mutex<Session>);

pub(crate) struct Session {
    client: UdpClient,
    events: EventReader,
}

/// How to run a client. Zero is each field's default.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshOptions {
    /// A prediction whose position is within this of the server's is left alone. By default it must be exact.
    pub tolerance_m: f32,
    /// How long to go on trying to resume a silent session. By default 100 s.
    pub patience_s: f32,
    /// Unless it is 0, events of the type USED are reported.
    pub ability_events: u32,
    /// Unless it is 0, events of the types ENTERED, LEFT and CHANGED are reported.
    pub entity_events: u32,
    /// Unless it is 0, a crowd is followed in tiers, and tickmesh_client_figures has all of it.
    pub crowds: u32,
}

unsafe impl Growable for TickmeshOptions {
    const FIRST_BYTES: usize = 8;
}

/// Where a session is.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshState {
    /// Waiting for the first snapshot: at the start, and for a moment after TICKMESH_EVENT_TYPE_RESTARTED.
    Connecting = 0,
    /// In the world.
    Playing = 1,
    /// Over. Events and statistics can still be read.
    Disconnected = 2,
}

/// Whether a command may be lost.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshDelivery {
    /// Arrives once and in order. At most 256 KiB, or the game's own limit if that is less.
    Reliable = 0,
    /// Arrives at most once, in any order. At most 800 bytes.
    Unreliable = 1,
}

/// Runs the body of an exported function with the client locked.
pub(crate) fn with_session(
    client: Option<&TickmeshClient>,
    body: impl FnOnce(&mut Session) -> Result<(), Failure>,
) -> TickmeshStatus {
    guard(|| {
        let locked = client.ok_or_else(|| null("client"))?.0.lock();
        body(&mut *locked.map_err(|_| Panic.because("an earlier call on this client panicked; free it"))?)
    })
}

pub(crate) fn not_playing() -> Failure {
    WrongState.because("the player is not in the world; wait for TICKMESH_STATE_PLAYING")
}

impl Session {
    /// The client, in any state.
    pub(crate) fn client(&self) -> &UdpClient {
        &self.client
    }

    pub(crate) fn world(&self) -> Result<Arc<World>, Failure> {
        self.client.world().cloned().ok_or_else(|| WrongState.because("the client has yet to download its world"))
    }

    /// The client to list things from, which is there only while playing.
    pub(crate) fn sight(&self) -> impl Iterator<Item = &UdpClient> {
        (self.state() == TickmeshState::Playing).then_some(&self.client).into_iter()
    }

    pub(crate) fn next_event(&mut self) -> TickmeshEvent {
        self.events.poll(&mut self.client)
    }

    /// The client, unless its session is over.
    pub(crate) fn open(&mut self) -> Result<&mut UdpClient, Failure> {
        match self.client.goodbye() {
            Some(goodbye) => Err(WrongState.because(format_args!("the session is over: {goodbye}"))),
            None => Ok(&mut self.client),
        }
    }

    /// The client, if its player is in the world.
    pub(crate) fn playing(&mut self) -> Result<&Client, Failure> {
        let client = self.open()?;
        if client.me().is_some() { Ok(client) } else { Err(not_playing()) }
    }

    pub(crate) fn state(&self) -> TickmeshState {
        match (self.client.goodbye(), self.client.me()) {
            (Some(_), _) => TickmeshState::Disconnected,
            (None, Some(_)) => TickmeshState::Playing,
            (None, None) => TickmeshState::Connecting,
        }
    }
}

impl TickmeshOptions {
    fn apply(&self, config: &mut Config) -> Result<(), Failure> {
        for (name, value) in [("tolerance_m", self.tolerance_m), ("patience_s", self.patience_s)] {
            if !(0.0..=1e6).contains(&value) {
                return Err(InvalidArgument.because(format_args!("{name} is {value}; give a number from 0 to 1000000")));
            }
        }
        config.tolerance_m = self.tolerance_m;
        config.entity_events = self.entity_events != 0;
        config.crowds = self.crowds != 0;
        if self.patience_s > 0.0 {
            config.patience = Duration::from_secs_f32(self.patience_s);
        }
        Ok(())
    }
}

/// Starts connecting with the raw bytes of a token from the studio's backend. `options` may be NULL. It does not wait:
/// updates lead to TICKMESH_EVENT_TYPE_JOINED or TICKMESH_EVENT_TYPE_DISCONNECTED.
///
/// Any thread. The caller owns `*client`, and frees it with tickmesh_client_free. On failure it is NULL. The token is
/// copied, and `world` may be freed at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_connect(
    world: Option<&TickmeshWorld>,
    token: *const u8,
    token_length: usize,
    options: *const TickmeshOptions,
    options_size: usize,
    client: *mut *mut TickmeshClient,
) -> TickmeshStatus {
    guard(|| unsafe {
        write(client, "client", std::ptr::null_mut())?;
        let config = Config::new(world.ok_or_else(|| null("world"))?.0.clone());
        let options = read_options(options, options_size)?;
        write(client, "client", connect(config, &options, read_bytes(token, token_length, "token")?)?)
    })
}

/// The same for a client that downloads the worlds that are published, and plays on in them. If `world` is NULL, it
/// downloads the server's first. `cache` is a folder for the last few, or NULL.
///
/// Any thread. The caller owns `*client`, and frees it with tickmesh_client_free. On failure it is NULL. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_connect_following(
    world: Option<&TickmeshWorld>,
    token: *const u8,
    token_length: usize,
    options: *const TickmeshOptions,
    options_size: usize,
    cache: *const c_char,
    client: *mut *mut TickmeshClient,
) -> TickmeshStatus {
    guard(|| unsafe {
        write(client, "client", std::ptr::null_mut())?;
        let mut config = world.map_or_else(Config::without_world, |world| Config::new(world.0.clone()));
        config.follows_world = true;
        config.world_cache = if cache.is_null() { None } else { Some(read_string(cache, "cache")?.into()) };
        let options = read_options(options, options_size)?;
        write(client, "client", connect(config, &options, read_bytes(token, token_length, "token")?)?)
    })
}

unsafe fn read_options(options: *const TickmeshOptions, size: usize) -> Result<TickmeshOptions, Failure> {
    if options.is_null() { Ok(TickmeshOptions::default()) } else { unsafe { read_struct(options, size, "options") } }
}

fn connect(mut config: Config, options: &TickmeshOptions, token: &[u8]) -> Result<*mut TickmeshClient, Failure> {
    config.movement = MOVEMENT();
    options.apply(&mut config)?;
    let client = UdpClient::connect(config, token).map_err(|error| InvalidToken.because(error))?;
    Ok(Box::into_raw(Box::new(TickmeshClient(Mutex::new(Session { client, events: EventReader::new(options) })))))
}

/// Runs one frame, at any frame rate: receives, predicts and sends. It never blocks. Once the session is over it fails
/// with WRONG_STATE.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_update(
    client: Option<&TickmeshClient>,
    controls: *const TickmeshControls,
    controls_size: usize,
) -> TickmeshStatus {
    with_session(client, |session| {
        let controls = unsafe { read_struct(controls, controls_size, "controls") }?.check()?;
        session.open()?.update(&controls);
        Ok(())
    })
}

/// Gets where the session is. Only an update or a disconnect changes it.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_state(
    client: Option<&TickmeshClient>,
    state: *mut TickmeshState,
) -> TickmeshStatus {
    with_session(client, |session| unsafe { write(state, "state", session.state()) })
}

/// Queues a command for the game, which is JSON, while playing. `delivery` is a TickmeshDelivery. The server drops a
/// command that its game cannot parse.
///
/// Any thread. The text is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_send_command(
    client: Option<&TickmeshClient>,
    delivery: u32,
    json: *const c_char,
    json_length: usize,
) -> TickmeshStatus {
    with_session(client, |session| {
        let delivery = match delivery {
            _ if delivery == TickmeshDelivery::Reliable as u32 => Delivery::Reliable,
            _ if delivery == TickmeshDelivery::Unreliable as u32 => Delivery::Unreliable,
            _ => return Err(InvalidArgument.because(format_args!("delivery is {delivery}; give a TickmeshDelivery"))),
        };
        let json = utf8(unsafe { read_bytes(json.cast(), json_length, "json") }?, "json")?;
        if json.is_empty() {
            return Err(InvalidArgument.because("json is empty; pass its length in bytes"));
        }
        session.playing()?;
        session.client.send_command(delivery, json).map_err(|error| match error {
            SendError::TooLarge(_) => TooLarge.because(error),
            SendError::Full => Full.because(error),
            _ => WrongState.because(error),
        })
    })
}

/// Answers TICKMESH_EVENT_TYPE_NEED_TOKEN with a new token from the studio's backend.
///
/// Any thread. The token is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_offer_token(
    client: Option<&TickmeshClient>,
    token: *const u8,
    token_length: usize,
) -> TickmeshStatus {
    with_session(client, |session| {
        let token = unsafe { read_bytes(token, token_length, "token") }?;
        session.open()?.offer_token(token).map_err(|error| InvalidToken.because(error))
    })
}

/// Logs out, unless the session is over already. Commands that are still queued are lost.
///
/// Any thread. The caller still owns `client`.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_client_disconnect(client: Option<&TickmeshClient>) -> TickmeshStatus {
    with_session(client, |session| {
        session.client.disconnect();
        Ok(())
    })
}

/// Logs out and frees a client. NULL is ignored.
///
/// Any thread, once no other call is using `client`. Takes ownership.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_client_free(client: Option<Box<TickmeshClient>>) {
    guard(|| {
        drop(client);
        Ok(())
    });
}

//! What the client tells the application.

use std::ffi::c_char;

use tickmesh_client::{Client, Event, UdpClient};

use crate::client::with_session;
use crate::memory::{Growable, write_struct};
use crate::{TickmeshClient, TickmeshOptions, TickmeshStatus};

/// What happened. Ignore a value that you do not know.
#[repr(u32)]
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshEventType {
    /// No event is waiting.
    #[default]
    None = 0,
    /// The player is in the world, for the first time.
    Joined = 1,
    /// The stream started again. Commands and events on their way may be lost, and all entities are sent afresh.
    Restarted = 2,
    /// The session goes on over another connection, with nothing lost.
    Resumed = 3,
    /// Get a new token, and pass it to tickmesh_client_offer_token. Repeated until the client is back.
    NeedToken = 4,
    /// The player is now run by `zone`.
    Zone = 5,
    /// The server put the player somewhere, for `cause`.
    Snapped = 6,
    /// A prediction was wrong by `distance_m`, and has been replayed. `text` says what differed.
    Corrected = 7,
    /// An event of the game's. `text` is its JSON.
    Game = 8,
    /// `text` is an operator's words for everyone.
    Broadcast = 9,
    /// The session is over, for `reason`, which `text` puts in words. This is the last event.
    Disconnected = 10,
    /// By its own prediction, the player has just used the ability that `text` names. It needs `ability_events`.
    Used = 11,
    /// `entity` is now listed by tickmesh_client_entities. This and the next two need `entity_events` in the options.
    Entered = 12,
    /// `entity` no longer is. After RESTARTED, all leave and enter again.
    Left = 13,
    /// The field that `text` names has a new value in `entity`, which is in view or is the player's own.
    Changed = 14,
    /// The player stands still until a download has ended. This and the next need tickmesh_client_connect_following.
    WaitingForWorld = 15,
    /// tickmesh_client_world gives another world, and any wait is over.
    WorldChanged = 16,
}

/// Why the server put the player somewhere.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshSnapCause {
    /// The character entered the world.
    Spawn = 0,
    /// The rules or an operator moved it, or it fell out of the world.
    Teleport = 1,
    /// It boarded, took over or left a ship.
    Authority = 2,
    /// A move of its ship broke the limits.
    Rejected = 3,
    /// Its zone restarted.
    Recovery = 4,
    /// No input came for longer than the server waits.
    Starved = 5,
    /// More inputs came than the server holds.
    Overrun = 6,
}

/// Why a session ended or never began.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the event's text explains each")]
pub enum TickmeshReason {
    Unknown = 0,
    Left = 1,
    TimedOut = 2,
    ProtocolMismatch = 3,
    MovementMismatch = 4,
    LevelMismatch = 5,
    Replaced = 6,
    SessionEnded = 7,
    Full = 8,
    Unavailable = 9,
    ShuttingDown = 10,
    Kicked = 11,
    Banned = 12,
    Maintenance = 13,
    NoSuchCharacter = 14,
    UnreadableCharacter = 15,
    Violation = 16,
    TooSlow = 17,
    TokenExpired = 18,
}

/// Something that happened. Fields that its type does not name are zero.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshEvent {
    /// What.
    pub event_type: TickmeshEventType,
    /// A TickmeshSnapCause.
    pub cause: u32,
    /// A TickmeshReason.
    pub reason: u32,
    /// With `reason`: in how many seconds another login may succeed, or zero if the server did not say.
    pub retry_after_s: u32,
    /// A zone's id.
    pub zone: u64,
    /// The size of a correction.
    pub distance_m: f64,
    /// Valid UTF-8, then a NUL. Never NULL.
    pub text: *const c_char,
    /// Its bytes, without that NUL.
    pub text_length: usize,
    /// An entity's id.
    pub entity: u64,
}

unsafe impl Growable for TickmeshEvent {
    const FIRST_BYTES: usize = 32 + 2 * size_of::<usize>();
}

fn describe(event: Event, client: &Client) -> Option<(TickmeshEvent, String)> {
    use TickmeshEventType as Type;
    let mut fields = TickmeshEvent::default();
    let (event_type, text) = match event {
        Event::Joined => (Type::Joined, String::new()),
        Event::Restarted => (Type::Restarted, String::new()),
        Event::Resumed => (Type::Resumed, String::new()),
        Event::NeedToken => (Type::NeedToken, String::new()),
        Event::WaitingForWorld => (Type::WaitingForWorld, String::new()),
        Event::WorldChanged => (Type::WorldChanged, String::new()),
        Event::Zone(zone) => {
            fields.zone = zone.0;
            (Type::Zone, String::new())
        }
        Event::Snapped(cause) => {
            fields.cause = cause as u32;
            (Type::Snapped, String::new())
        }
        Event::Corrected(correction) => {
            fields.distance_m = correction.distance_m();
            (Type::Corrected, correction.to_string())
        }
        Event::Game(json) => (Type::Game, String::from_utf8_lossy(&json).into()),
        Event::Broadcast(text) => (Type::Broadcast, text),
        Event::Disconnected(goodbye) => {
            fields.reason = goodbye.reason as u32;
            fields.retry_after_s = goodbye.retry_after.unwrap_or_default().as_secs() as u32;
            (Type::Disconnected, goodbye.to_string())
        }
        Event::Used(ability) => (Type::Used, ability),
        Event::Entered(entity) => {
            fields.entity = entity.0;
            (Type::Entered, String::new())
        }
        Event::Left(entity) => {
            fields.entity = entity.0;
            (Type::Left, String::new())
        }
        Event::Changed { entity, field } => {
            fields.entity = entity.0;
            // An entity that has gone by the time of the poll has no value to read, so the change is skipped.
            (Type::Changed, client.entity(entity)?.kind.fields.get(field)?.name.clone())
        }
        _ => return None,
    };
    Some((TickmeshEvent { event_type, ..fields }, text))
}

/// Takes a client's events, and keeps the last one's text for the caller to read.
pub(crate) struct EventReader {
    /// A program that was built before there were abilities must not get their events.
    reports_uses: bool,
    /// With a NUL after it.
    text: String,
}

impl EventReader {
    pub(crate) fn new(options: &TickmeshOptions) -> Self {
        Self { reports_uses: options.ability_events != 0, text: String::new() }
    }

    fn next(&self, client: &mut UdpClient) -> Option<(TickmeshEvent, String)> {
        loop {
            let event = client.poll_event()?;
            let is_wanted = self.reports_uses || !matches!(event, Event::Used(_));
            if is_wanted && let Some(described) = describe(event, client) {
                return Some(described);
            }
        }
    }

    pub(crate) fn poll(&mut self, client: &mut UdpClient) -> TickmeshEvent {
        let (event, text) = self.next(client).unwrap_or_default();
        self.text.clear();
        self.text.extend([&text, "\0"]);
        TickmeshEvent { text: self.text.as_ptr().cast(), text_length: text.len(), ..event }
    }
}

/// Takes the next event, or one of type NONE. Take them all after each update: 32 MiB of them end the session.
///
/// One thread at a time. The client owns `event->text`, which lasts until its next poll or until it is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_poll_event(
    client: Option<&TickmeshClient>,
    event: *mut TickmeshEvent,
    event_size: usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe { write_struct(event, event_size, "event", || Ok(session.next_event())) })
}

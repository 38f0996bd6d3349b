//! What a zone knows of its players beyond their entities.

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use tickmesh_wire::entity::HISTORY;
use tickmesh_wire::input::{Buttons, Input, VIEW_STEPS};
use tickmesh_wire::notice::{Goodbye, Reason};
use tickmesh_wire::snapshot::{Mode, SnapCause};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, EntityId, Tick, TickRate, ZoneId};
use tickmesh_world::character::MAX_PLATFORM_LAG_S;

use crate::format::ledger::Balance;
use crate::format::payment::Balances;
use crate::format::player::AvatarImage;
use crate::format::ticket::SessionId;
use crate::format::travel::{Destination, Journey, Place};
use crate::format::worlds::ClientWorld;
use crate::frame::{Sight, Snap};

/// The longest that a client draws behind its newest snapshot, with room for a round trip that is underestimated.
const DRAW_DELAY_S: f64 = 0.6;
/// An input whose own packet was lost is older than its link explains, and a platform time that is cut is a correction.
const PLATFORM_SLACK_TICKS: f64 = 6.0;
/// The furthest that it draws ahead of it.
const DRAW_AHEAD_S: f64 = 0.1;
/// Longer than two zones' copies of one announcement are apart.
const ANNOUNCEMENT_MEMORY: Duration = Duration::from_secs(10);

/// Who has come to play a character.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    pub(crate) account: String,
    pub(crate) name: String,
    /// A recording leaves it out, here and in a profile.
    #[serde(skip, default = "no_session")]
    pub(crate) session: SessionId,
    pub(crate) balances: Vec<Balance>,
    /// Why its client is told where it is.
    pub(crate) cause: SnapCause,
    pub(crate) capabilities: Capabilities,
    /// The zone's world, if its client is known to have that.
    pub(crate) world: Option<WorldNumber>,
}

/// The moment that was on a player's screen at its latest input.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Seen {
    pub(super) tick: f64,
    /// Whether its client claimed another, which it cannot have seen.
    pub(super) was_clamped: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Player {
    /// Of its entity in the scene.
    place: usize,
    snap: Snap,
    mode: Mode,
    buttons: Buttons,
    seen: Option<Seen>,
    capabilities: Capabilities,
    world: ClientWorld,
    /// The tick that its inputs have reached if every tick in its bank is counted as missed, plus the rewind limit.
    excused_until: Option<Tick>,
    profile: Box<Profile>,
}

/// What a tick seldom reads of a player.
#[derive(Serialize, Deserialize)]
struct Profile {
    account: String,
    name: String,
    #[serde(skip, default = "no_session")]
    session: SessionId,
    balances: BTreeMap<String, Balance>,
    exit: Option<Place>,
    /// The far-reaching announcements that it has lately had. One who is near a border may be told by two zones.
    heard: BTreeMap<u64, Duration>,
    /// When its session ended, if the rules keep it in the world.
    left_at: Option<Duration>,
}

pub(super) fn no_session() -> SessionId {
    SessionId(0)
}

/// Whether a player can end its session in this way, in order to escape. What an operator or the rules end is over.
fn is_own_doing(goodbye: &Goodbye) -> bool {
    matches!(goodbye.reason, Reason::Left | Reason::TimedOut | Reason::TooSlow | Reason::Violation)
}

impl Player {
    pub(super) fn place(&self) -> usize {
        self.place
    }

    pub(crate) fn account(&self) -> &str {
        &self.profile.account
    }

    pub(crate) fn name(&self) -> &str {
        &self.profile.name
    }

    pub(crate) fn session(&self) -> SessionId {
        self.profile.session
    }

    /// Where it entered its instance.
    pub(crate) fn exit(&self) -> Option<&Place> {
        self.profile.exit.as_ref()
    }

    pub(crate) fn snap(&self) -> Snap {
        self.snap
    }

    pub(crate) fn mode(&self) -> Mode {
        self.mode
    }

    pub(crate) fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    /// The one that its client predicts in, if that is known.
    pub(crate) fn world(&self) -> Option<WorldNumber> {
        self.world.named
    }

    pub(crate) fn follows_world(&self) -> bool {
        self.capabilities.contains(Capabilities::FOLLOWS_WORLD)
    }

    /// Whether its client could play in a world now.
    pub(crate) fn is_ready_for(&self, world: WorldNumber) -> bool {
        self.world.named == Some(world) || self.world.ready_for >= world && !world.is_unpublished()
    }

    pub(super) fn note_ready_for(&mut self, world: WorldNumber) {
        self.world.ready_for = world;
    }

    /// Returns whether that is news.
    pub(super) fn name_world(&mut self, world: WorldNumber) -> bool {
        self.world.named.replace(world) != Some(world)
    }

    pub(super) fn predicts_abilities(&self) -> bool {
        self.capabilities.contains(Capabilities::ABILITIES)
    }

    /// How many ticks it has saved up beyond the rewind limit. It could spend them at once, and so cut a root short.
    pub(super) fn unexplained_ticks(&self, now: Tick, rate: TickRate) -> u32 {
        self.excused_until.map_or(0, |until| (now - until).clamp(0, rate.ticks_in(HISTORY)) as u32)
    }

    pub(super) fn set_name(&mut self, name: String) {
        self.profile.name = name;
    }

    pub(super) fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
    }

    pub(super) fn forget_view(&mut self) {
        self.seen = None;
    }

    pub(super) fn seen(&self) -> Option<Seen> {
        self.seen
    }

    pub(super) fn balance(&self, item: &str) -> i64 {
        self.profile.balances.get(item).map_or(0, |balance| balance.amount)
    }

    pub(super) fn balances(&self) -> Balances {
        let held = self.profile.balances.values().filter(|balance| balance.amount > 0);
        held.map(|balance| (balance.item.clone(), balance.amount)).collect()
    }

    /// It rises with each change of a balance.
    pub(crate) fn balance_versions(&self) -> i64 {
        self.profile.balances.values().fold(0, |sum, balance| balance.version.saturating_add(sum))
    }

    /// Returns whether anything was news.
    pub(super) fn update_balances(&mut self, balances: Vec<Balance>) -> bool {
        let mut is_news = false;
        for balance in balances {
            if self.profile.balances.get(&balance.item).is_none_or(|known| known.version < balance.version) {
                self.profile.balances.insert(balance.item.clone(), balance);
                is_news = true;
            }
        }
        is_news
    }

    /// Returns whether an announcement is new to it.
    pub(super) fn hear(&mut self, now: Duration, announcement: u64) -> bool {
        self.profile.heard.insert(announcement, now + ANNOUNCEMENT_MEMORY).is_none()
    }

    /// Takes the buttons that are down, and returns those that were not.
    pub(super) fn press(&mut self, buttons: Buttons) -> Buttons {
        let before = std::mem::replace(&mut self.buttons, buttons);
        Buttons(buttons.0 & !before.0)
    }

    /// It cannot have seen what was not sent, nor anything older than its link and buffers explain. Returns the tick
    /// that it is taken to have seen.
    pub(super) fn note_view(
        &mut self,
        input: &Input,
        sight: Sight,
        now: Tick,
        rate: TickRate,
        max_rewind_ticks: f64,
    ) -> f64 {
        self.excused_until = Some(now - i64::from(sight.banked_ticks) + max_rewind_ticks as i64);
        let now = now.0 as f64;
        let hz = f64::from(rate.hz());
        let claimed = input.view.nearest((now * VIEW_STEPS) as u64) as f64 / VIEW_STEPS;
        let oldest = now - (f64::from(sight.lag_ticks) + DRAW_DELAY_S * hz).min(max_rewind_ticks);
        let tick = claimed.min(sight.sent_tick.0 as f64 + DRAW_AHEAD_S * hz).clamp(oldest, now);
        self.seen = Some(Seen { tick, was_clamped: claimed < oldest || claimed > tick + DRAW_AHEAD_S * hz });
        tick
    }
}

/// The tick at which an input has the platforms, and whether its client named another. It is never ahead of the
/// present, so no claim takes a rider where its platform has not been.
pub(super) fn platform_tick(input: &Input, sight: Sight, now: Tick, rate: TickRate) -> (f64, bool) {
    let (now, hz) = (now.0 as f64, f64::from(rate.hz()));
    let claimed = input.view.nearest((now * VIEW_STEPS) as u64) as f64 / VIEW_STEPS;
    let lag_ticks = f64::from(sight.lag_ticks) + f64::from(sight.banked_ticks) + PLATFORM_SLACK_TICKS;
    let oldest = now - (lag_ticks + DRAW_DELAY_S * hz).min(MAX_PLATFORM_LAG_S * hz);
    (claimed.clamp(oldest, now), !(oldest..=now).contains(&claimed))
}

/// Each has an own entity in the scene.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Players {
    /// In order of arrival, which is about their entities' order in memory.
    all: IndexMap<EntityId, Player, FxBuildHasher>,
    journeys: BTreeMap<EntityId, Journey>,
    /// Of those whose sessions are to end with this pass.
    pending_goodbyes: BTreeMap<EntityId, Goodbye>,
    #[serde(skip)]
    snaps: BTreeMap<SnapCause, u64>,
}

impl Players {
    /// A server of release 1 passes none on, so a resume may be the first to tell of them.
    pub(super) fn add_capabilities(&mut self, id: EntityId, capabilities: Capabilities) {
        if let Some(player) = self.get_mut(id) {
            player.capabilities = player.capabilities | capabilities;
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn ids(&self) -> Vec<EntityId> {
        self.all.keys().copied().collect()
    }

    pub(crate) fn contains(&self, id: EntityId) -> bool {
        self.all.contains_key(&id)
    }

    pub(crate) fn get(&self, id: EntityId) -> Option<&Player> {
        self.all.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: EntityId) -> Option<&mut Player> {
        self.all.get_mut(&id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (EntityId, &Player)> {
        self.all.iter().map(|(&id, player)| (id, player))
    }

    pub(super) fn ship_of(&self, id: EntityId) -> Option<EntityId> {
        self.get(id)?.mode.ship()
    }

    pub(super) fn is_flying(&self, id: EntityId) -> bool {
        self.get(id).is_some_and(|player| matches!(player.mode, Mode::Flying(..)))
    }

    /// Whether it is here, and not about to leave.
    pub(crate) fn is_staying(&self, id: EntityId) -> bool {
        self.contains(id) && !self.pending_goodbyes.contains_key(&id)
    }

    pub(crate) fn pending_goodbyes(&self) -> &BTreeMap<EntityId, Goodbye> {
        &self.pending_goodbyes
    }

    /// Whether its session has ended, and the rules keep it in the world.
    pub(crate) fn is_lingering(&self, id: EntityId) -> bool {
        self.get(id).is_some_and(|player| player.profile.left_at.is_some())
    }

    /// Whether a new login gets the character as it stands. One that is about to leave is loaded afresh.
    pub(crate) fn can_be_taken_over(&self, id: EntityId) -> bool {
        self.is_staying(id) || self.is_lingering(id) && self.pending_goodbyes.get(&id).is_some_and(is_own_doing)
    }

    /// How long ago a player ended its own session.
    pub(super) fn gone_for(&self, id: EntityId, now: Duration) -> Option<Duration> {
        let player = self.get(id).filter(|_| self.pending_goodbyes.get(&id).is_some_and(is_own_doing))?;
        Some(now.saturating_sub(player.profile.left_at.unwrap_or(now)))
    }

    /// Returns false if it was lingering already.
    pub(super) fn begin_lingering(&mut self, id: EntityId, now: Duration) -> bool {
        let Some(player) = self.get_mut(id).filter(|player| player.profile.left_at.is_none()) else { return false };
        player.profile.left_at = Some(now);
        true
    }

    pub(super) fn dismiss(&mut self, id: EntityId, goodbye: Goodbye) {
        if self.is_staying(id) || self.is_lingering(id) && !is_own_doing(&goodbye) {
            self.pending_goodbyes.insert(id, goodbye);
        }
    }

    /// Like a dismissal, but its reason replaces any other.
    pub(super) fn kick(&mut self, id: EntityId, goodbye: Goodbye) {
        if self.contains(id) {
            self.pending_goodbyes.insert(id, goodbye);
        }
    }

    /// Orders a client to be where its entity now is.
    pub(super) fn snap(&mut self, id: EntityId, cause: SnapCause) {
        if let Some(player) = self.all.get_mut(&id) {
            player.snap.raise(cause);
            *self.snaps.entry(cause).or_default() += 1;
        }
    }

    pub(super) fn take_snaps(&mut self) -> BTreeMap<SnapCause, u64> {
        std::mem::take(&mut self.snaps)
    }

    pub(super) fn set_exit(&mut self, id: EntityId, exit: Place) {
        if let Some(player) = self.get_mut(id) {
            player.profile.exit = Some(exit);
        }
    }

    pub(crate) fn has_journey(&self, id: EntityId) -> bool {
        self.journeys.contains_key(&id)
    }

    pub(super) fn begin_journey(&mut self, id: EntityId, journey: Journey) {
        self.journeys.insert(id, journey);
    }

    /// Ends a journey, if it leads to this zone.
    pub(super) fn end_journey(&mut self, id: EntityId, zone: ZoneId) -> Option<Journey> {
        if self.journeys.get(&id)?.zone == zone { self.journeys.remove(&id) } else { None }
    }

    /// Ends every journey, and returns where the rules had sent each player.
    pub(super) fn take_destinations(&mut self) -> Vec<(EntityId, Destination)> {
        let journeys = std::mem::take(&mut self.journeys).into_iter();
        journeys.filter_map(|(id, journey)| Some((id, journey.destination?))).collect()
    }

    pub(super) fn journeys_mut(&mut self) -> impl Iterator<Item = (EntityId, &mut Journey)> {
        self.journeys.iter_mut().map(|(&id, journey)| (id, journey))
    }

    pub(super) fn forget_old_announcements(&mut self, now: Duration) {
        for player in self.all.values_mut().filter(|player| !player.profile.heard.is_empty()) {
            player.profile.heard.retain(|_, until| now < *until);
        }
    }

    pub(super) fn join(&mut self, id: EntityId, place: usize, exit: Option<Place>, login: Login) {
        let Login { account, name, session, balances, cause, capabilities, world } = login;
        let profile =
            Profile { account, name, session, balances: BTreeMap::new(), exit, heard: BTreeMap::new(), left_at: None };
        let profile = Box::new(profile);
        let mut player = Player {
            place,
            snap: Snap::NONE,
            mode: Mode::Walking,
            buttons: Buttons::NONE,
            seen: None,
            capabilities,
            world: ClientWorld { named: world, ..ClientWorld::default() },
            excused_until: None,
            profile,
        };
        player.update_balances(balances);
        self.all.insert(id, player);
        self.snap(id, cause);
    }

    /// The character keeps its ship, its exit and what it has. All else starts again.
    pub(super) fn take_over(&mut self, id: EntityId, login: Login) {
        let Some(place) = self.get(id).map(Player::place) else { return };
        let Some(old) = self.remove(id) else { return };
        self.join(id, place, old.exit, login);
        if let Some(player) = self.get_mut(id) {
            player.mode = old.mode;
            player.update_balances(old.balances.into_values().collect());
        }
    }

    pub(super) fn insert(&mut self, id: EntityId, place: usize, session: SessionId, image: AvatarImage) {
        let AvatarImage { account, name, balances, exit, heard, left_at, .. } = image;
        let player = Player {
            place,
            snap: Snap { number: image.snap, cause: image.snap_cause },
            mode: image.mode,
            buttons: image.buttons,
            seen: image.seen.map(|(tick, was_clamped)| Seen { tick, was_clamped }),
            capabilities: image.capabilities,
            world: image.world,
            excused_until: None,
            profile: Box::new(Profile { account, name, session, balances, exit, heard, left_at }),
        };
        self.all.insert(id, player);
        if let Some(journey) = image.journey {
            self.journeys.insert(id, journey);
        }
        if let Some(goodbye) = image.pending_goodbye {
            self.pending_goodbyes.insert(id, goodbye);
        }
    }

    pub(super) fn remove(&mut self, id: EntityId) -> Option<AvatarImage> {
        let player = self.all.swap_remove(&id)?;
        let Profile { account, name, balances, exit, heard, left_at, .. } = *player.profile;
        Some(AvatarImage {
            account,
            name,
            snap: player.snap.number,
            snap_cause: player.snap.cause,
            mode: player.mode,
            buttons: player.buttons,
            seen: player.seen.map(|seen| (seen.tick, seen.was_clamped)),
            balances,
            journey: self.journeys.remove(&id),
            exit,
            pending_goodbye: self.pending_goodbyes.remove(&id),
            heard,
            left_at,
            capabilities: player.capabilities,
            world: player.world,
        })
    }

    pub(super) fn drain(&mut self) -> Vec<(EntityId, SessionId, AvatarImage)> {
        let sessions: Vec<_> = self.iter().map(|(id, player)| (id, player.session())).collect();
        sessions.into_iter().filter_map(|(id, session)| Some((id, session, self.remove(id)?))).collect()
    }
}

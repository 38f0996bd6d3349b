//! What the client tells the application.

use tickmesh_wire::motion::Motion;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::snapshot::SnapCause;
use tickmesh_wire::{EntityId, ZoneId};

/// Something that happened.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The player is in the world, for the first time. It comes before any [`Self::Game`] or [`Self::Broadcast`].
    Joined,
    /// The stream started again, after a zone's recovery or with a new token. Messages that were on their way, in
    /// either direction, may be lost, and all entities are sent afresh.
    Restarted,
    /// The session goes on over another connection, with nothing lost.
    Resumed,
    /// No gateway answers to the tokens that the client has. Get a new one and pass it to `offer_token`.
    /// Repeated until the client is back.
    NeedToken,
    /// The player is now run by this zone.
    Zone(ZoneId),
    /// The server put the player somewhere. The first spawn is [`Self::Joined`] instead.
    Snapped(SnapCause),
    /// A prediction was wrong, and has been replayed.
    Corrected(Box<Correction>),
    /// An event of the game's, as JSON.
    Game(Vec<u8>),
    /// An operator's words for everyone.
    Broadcast(String),
    /// The session is over. This is the last event.
    Disconnected(Goodbye),
    /// The player has just used the ability of this name, by its own prediction.
    Used(String),
    /// An entity is now among [`crate::Client::entities`]. This and the next two need [`crate::Config::entity_events`].
    Entered(EntityId),
    /// An entity no longer is. After [`Self::Restarted`], all leave and enter again.
    Left(EntityId),
    /// A field of an entity in view, or of the player's own, has a new value.
    Changed {
        /// Whose.
        entity: EntityId,
        /// The field's place among its kind's.
        field: usize,
    },
    /// The server plays in a world that the client has yet to download. The player stands still meanwhile, and
    /// [`crate::Client::download`] says how far that has come. It ends with [`Self::WorldChanged`].
    WaitingForWorld,
    /// [`crate::Client::world`] is another, so draw that and read its game data. For a client that began with no world,
    /// the first comes before [`Self::Joined`].
    WorldChanged,
}

/// A part of [`Motion`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the field of that name")]
pub enum MotionField {
    Position,
    Velocity,
    Angles,
    Grounded,
    Dodge,
    Custom,
    Stance,
    Ride,
    /// Abilities, resources or modifiers, which are kept beside the motion.
    Status,
}

/// Where a prediction and the server first differed.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Correction {
    /// The number of the first input after which they were seen to differ.
    pub input: u64,
    /// The last after which they were seen to agree. The cause is later than this; it is `input - 1` unless snapshots
    /// were lost.
    pub agreed_input: u64,
    /// What the client predicted.
    pub predicted: Motion,
    /// What the server says.
    pub server: Motion,
    pub(crate) has_other_status: bool,
}

impl Correction {
    /// Each field that differs, and by how much: in metres, metres a second, radians or ticks.
    pub fn differences(&self) -> impl Iterator<Item = (MotionField, f64)> {
        let (ours, theirs) = (&self.predicted, &self.server);
        let turn = (0..3)
            .map(|axis| ours.angles.0[axis].wrapping_sub(theirs.angles.0[axis]).unsigned_abs())
            .max()
            .unwrap_or(0);
        let ticks =
            ours.dodge_ticks.abs_diff(theirs.dodge_ticks).max(ours.cooldown_ticks.abs_diff(theirs.cooldown_ticks));
        [
            (MotionField::Position, self.distance_m()),
            (MotionField::Velocity, ours.velocity_m_s().distance(theirs.velocity_m_s())),
            (MotionField::Angles, f64::from(turn) / 65_536.0 * std::f64::consts::TAU),
            (MotionField::Grounded, f64::from(ours.grounded != theirs.grounded)),
            (MotionField::Dodge, ticks.into()),
            (MotionField::Custom, ours.custom.abs_diff(theirs.custom).into()),
            (MotionField::Stance, f64::from(ours.stance != theirs.stance)),
            (MotionField::Ride, f64::from(ours.ride.map(|it| it.platform) != theirs.ride.map(|it| it.platform))),
            (MotionField::Status, f64::from(self.has_other_status)),
        ]
        .into_iter()
        .filter(|&(_, amount)| amount > 0.0)
    }

    /// How far apart the two positions are. For a rider, that is on its platform.
    pub fn distance_m(&self) -> f64 {
        distance_m(&self.predicted, &self.server)
    }
}

pub(crate) fn distance_m(ours: &Motion, theirs: &Motion) -> f64 {
    match ours.ride.zip(theirs.ride).filter(|(ours, theirs)| ours.platform == theirs.platform) {
        Some((ours, theirs)) => ours.position_m().distance(theirs.position_m()),
        None => ours.position_m().distance(theirs.position_m()),
    }
}

impl std::fmt::Display for Correction {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "input {} (agreed at {}) near {:.2}",
            self.input,
            self.agreed_input,
            self.server.position_m()
        )?;
        self.differences().try_for_each(|(field, amount)| write!(formatter, "; {field:?} differs by {amount:.4}"))
    }
}

//! What the cores count, for a shell to turn into metrics.

use std::collections::BTreeMap;

use strum::EnumCount;
use tickmesh_wire::DropReason;
use tickmesh_wire::notice::Reason;
use tickmesh_wire::snapshot::SnapCause;

/// Something that a zone counts. The name is its metric's, and the doc comment its help text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumCount, strum::EnumIter, strum::EnumMessage, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Count {
    /// Ticks that zones ran.
    Ticks,
    /// Ticks that ran late, in a pass with the next.
    LateTicks,
    /// Ticks that were too late to run at all.
    SkippedTicks,
    /// Ticks of all players, added up.
    PlayerTicks,
    /// Inputs that were stepped.
    Inputs,
    /// Ticks on which a player had no input.
    StarvedTicks,
    /// Inputs whose own packet was lost, and which a later one's history brought.
    RecoveredInputs,
    /// Corrections that clients reported.
    Corrections,
    /// The sizes of the reported corrections, added up.
    CorrectionMillimeters,
    /// Packets that clients acknowledged.
    DownstreamDeliveredPackets,
    /// Packets that clients never acknowledged.
    DownstreamLostPackets,
    /// Packets that came from clients.
    UpstreamDeliveredPackets,
    /// Packets from clients that never came.
    UpstreamLostPackets,
    /// Unreliable events and lines of topics that were dropped because their client's link had no room.
    UnsentEvents,
    /// Snapshots that could not hold every update.
    TruncatedSnapshots,
    /// Snapshots for clients that follow a crowd in tiers.
    TieredSnapshots,
    /// Bytes of the far tier that clients were sent.
    FarTierBytes,
    /// Snapshots for clients whose far tier ended short of the view radius, for want of bandwidth.
    NarrowedSnapshots,
    /// Unreliable announcements in a crowd, of which each player is sent only the nearest.
    CrowdAnnouncements,
    /// Characters that logged in.
    Logins,
    /// Logins that were refused because their zone could not hold its tick.
    OverloadRefusals,
    /// Sessions that went on over a new connection.
    Resumes,
    /// Players brought back from a checkpoint after their zone was lost.
    Recoveries,
    /// Entities taken over from another zone.
    Handoffs,
    /// Entities sent back to the zone that offered them.
    RefusedHandoffs,
    /// Zones taken over while running.
    Migrations,
    /// Entities dropped because they have a newer owner.
    FencedEntities,
    /// Checkpoints that were committed.
    Checkpoints,
    /// Checkpoints that the database did not confirm.
    FailedCheckpoints,
    /// Entities saved.
    SavedRows,
    /// Entities that could not be saved or read back.
    FailedRows,
    /// Ledger operations that were committed.
    LedgerCommits,
    /// Ledger operations that were refused.
    LedgerRefusals,
    /// Ledger operations sent again because their outcome was unknown.
    LedgerRetries,
    /// Rays and spheres whose view time was outside what is allowed.
    ClampedRewinds,
    /// Inputs in a crowd whose client named an entity at a place where it cannot have drawn that.
    RefusedAims,
    /// Abilities that players used.
    AbilityUses,
    /// Abilities that a client started, and that its character could not use.
    RefusedAbilities,
    /// Modifiers that the rules gave.
    Modifiers,
    /// Projectiles that were launched.
    Projectiles,
    /// Inputs whose platform time was outside what is allowed.
    ClampedPlatformTimes,
    /// Searches for a creature's way.
    PathSearches,
    /// Rectangles of navigation meshes that searches looked at.
    PathSearchSteps,
    /// Orders to creatures that ended because there was no way.
    FailedOrders,
    /// Tiles of navigation meshes that were built again for a door or a collider.
    RebuiltTiles,
    /// Placed entities that came back to their markers.
    Respawns,
    /// Times that a zone went over to a published world.
    WorldChanges,
    /// Entities that a new world left in a wall or over a void, and that were moved.
    Rescues,
    /// Messages that shared actors handled, refused ones included.
    ActorMessages,
    /// Those that were refused.
    RefusedActorMessages,
    /// Those that were refused for a panic, or for something past a limit.
    FailedActorMessages,
    /// Transactions that shared actors committed.
    ActorCommits,
    /// Transactions of shared actors that lost to another server's.
    ActorConflicts,
    /// Lines that entities published to topics.
    TopicLines,
    /// Lines that were refused for a mute or a rate.
    RefusedTopicLines,
    /// Lines that a zone did not pass on, because their topic carried too much.
    DroppedTopicLines,
    /// Different mistakes that the rules made, such as naming a field that no kind has.
    Mistakes,
    /// Panics that stopped a zone.
    ZonePanics,
}

/// Counts since they were last taken.
#[derive(Debug, Clone)]
pub struct Tally {
    counts: [u64; Count::COUNT],
    /// Packets and messages that were ignored.
    pub dropped: BTreeMap<DropReason, u64>,
    /// Snaps raised.
    pub snaps: BTreeMap<SnapCause, u64>,
    /// Sessions ended or refused.
    pub goodbyes: BTreeMap<Reason, u64>,
    /// What the rules counted.
    pub game: BTreeMap<&'static str, u64>,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            counts: [0; Count::COUNT],
            dropped: BTreeMap::new(),
            snaps: BTreeMap::new(),
            goodbyes: BTreeMap::new(),
            game: BTreeMap::new(),
        }
    }
}

impl Tally {
    /// Counts something.
    pub fn add(&mut self, count: Count, amount: u64) {
        self.counts[count as usize] += amount;
    }

    /// Reads a count.
    pub fn get(&self, count: Count) -> u64 {
        self.counts[count as usize]
    }

    /// Counts something that was ignored.
    pub fn drop(&mut self, reason: DropReason) {
        *self.dropped.entry(reason).or_default() += 1;
    }

    /// Adds another tally to this one.
    pub fn merge(&mut self, other: &Self) {
        fn merge<K: Ord + Copy>(into: &mut BTreeMap<K, u64>, from: &BTreeMap<K, u64>) {
            for (key, amount) in from {
                let total = into.entry(*key).or_default();
                *total = total.saturating_add(*amount);
            }
        }
        for (count, amount) in self.counts.iter_mut().zip(other.counts) {
            *count += amount;
        }
        merge(&mut self.dropped, &other.dropped);
        merge(&mut self.snaps, &other.snaps);
        merge(&mut self.goodbyes, &other.goodbyes);
        merge(&mut self.game, &other.game);
    }
}

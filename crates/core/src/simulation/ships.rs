//! Who controls a ship. Every change goes through a snap.

use glam::IVec3;
use tickmesh_wire::EntityId;
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_wire::snapshot::{Mode, SnapCause};
use tickmesh_world::character::modifiers;

use super::players::Players;
use super::rules::Rules;
use super::scene::Scene;

/// Keeps players' modes and ships' pilots in step.
pub(super) struct Ships<'a> {
    scene: &'a mut Scene,
    players: &'a mut Players,
    rules: &'a Rules,
}

impl<'a> Ships<'a> {
    pub(super) fn new(scene: &'a mut Scene, players: &'a mut Players, rules: &'a Rules) -> Self {
        Self { scene, players, rules }
    }

    pub(super) fn board(&mut self, player: EntityId, ship: EntityId) -> bool {
        let status = self.scene.own(player).and_then(|player| player.status.as_ref());
        if self.players.get(player).is_none_or(|player| player.mode() != Mode::Walking)
            || status.is_some_and(|status| modifiers::is_rooted(status, self.rules.catalog()))
        {
            return false;
        }
        let Some(vessel) = self.scene.own_mut(ship) else { return false };
        if vessel.pilot.is_some() || self.rules.kind(vessel.kind).flight.is_none() {
            return false;
        }
        vessel.pilot = Some(player);
        let position = vessel.position();
        if let Some(entity) = self.scene.own_mut(player) {
            entity.jump_to(position);
        }
        self.set_mode(player, Mode::Seated(ship));
        self.carry_passenger(player, ship);
        true
    }

    /// Returns whether that changed anything.
    pub(super) fn set_flying(&mut self, player: EntityId, is_flying: bool) -> bool {
        match self.players.get(player).map(|player| player.mode()) {
            Some(Mode::Seated(ship)) if is_flying => {
                let Some(limits) = self.scene.own(ship).and_then(|it| self.rules.kind(it.kind).flight) else {
                    return false;
                };
                self.carry_passenger(player, ship);
                self.set_mode(player, Mode::Flying(ship, limits));
            }
            Some(Mode::Flying(ship, _)) if !is_flying => self.set_mode(player, Mode::Seated(ship)),
            _ => return false,
        }
        self.sync(player);
        true
    }

    fn set_mode(&mut self, id: EntityId, mode: Mode) {
        if let Some(player) = self.players.get_mut(id) {
            player.set_mode(mode);
        }
        self.players.snap(id, SnapCause::Authority);
    }

    /// Makes a player's ship, if it has one, match its mode.
    pub(super) fn sync(&mut self, player: EntityId) {
        let Some(ship) = self.players.ship_of(player) else { return };
        if let Some(vessel) = self.scene.own_mut(ship) {
            vessel.is_flown = vessel.pilot == Some(player) && self.players.is_flying(player);
        }
        self.scene.sync_body(ship);
    }

    pub(super) fn disembark(&mut self, player: EntityId) {
        self.vacate(player);
        if let Some(entity) = self.scene.own_mut(player) {
            entity.motion.angles = Angles([entity.motion.angles.0[0], 0, 0]);
            entity.jump_to(entity.position());
        }
        self.players.snap(player, SnapCause::Authority);
    }

    /// Returns a player's ship, if it has one, to the server. The caller snaps the player or removes it.
    pub(super) fn vacate(&mut self, id: EntityId) {
        let Some(player) = self.players.get_mut(id) else { return };
        let Some(ship) = player.mode().ship() else { return };
        player.set_mode(Mode::Walking);
        if let Some(vessel) = self.scene.own_mut(ship) {
            vessel.pilot = None;
            vessel.is_flown = false;
        }
        self.scene.sync_body(ship);
    }

    /// Stops a flight where it is. The pilot keeps control.
    pub(super) fn halt(&mut self, pilot: EntityId, cause: SnapCause) {
        if let Some(entity) = self.scene.own_mut(pilot) {
            entity.motion.velocity = IVec3::ZERO;
        }
        self.players.snap(pilot, cause);
    }

    /// A ship that is flown is where its pilot is.
    pub(super) fn carry_ship(&mut self, pilot: EntityId, ship: EntityId) {
        self.copy_motion(pilot, ship);
        self.scene.sync_body(ship);
    }

    /// A passenger is where its ship is.
    pub(super) fn carry_passenger(&mut self, pilot: EntityId, ship: EntityId) {
        if !self.players.is_flying(pilot) {
            self.copy_motion(ship, pilot);
        }
    }

    fn copy_motion(&mut self, from: EntityId, to: EntityId) {
        let Some(source) = self.scene.own(from).map(|entity| entity.motion) else { return };
        let Some(entity) = self.scene.own_mut(to) else { return };
        let mut motion = Motion::default();
        motion.position = source.position;
        motion.velocity = source.velocity;
        motion.angles = source.angles;
        motion.custom = entity.motion.custom;
        entity.motion = motion;
    }
}

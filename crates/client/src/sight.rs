//! What the application draws.

use glam::{Quat, Vec3};
use tickmesh_wire::crowd::Tier;
use tickmesh_wire::motion::{Motion, Stance};
use tickmesh_wire::schema::{Field, FieldType, KindInfo, Value};
use tickmesh_wire::snapshot::Mode;
use tickmesh_wire::{EntityId, ZoneId};
use tickmesh_world::{Placement, Platform, Surroundings};

use crate::crowd::Lens;
use crate::play::Play;
use crate::slot::Slot;
use crate::{AbilityState, Client, ModifierState, Projectile, ResourceState, abilities, projectiles};

/// Where something is drawn.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Pose {
    /// For a character, its feet.
    pub position: Vec3,
    /// For a character, where it looks.
    pub rotation: Quat,
    /// In metres a second. A rider's leaves out its platform's.
    pub velocity: Vec3,
}

/// An entity in view that is known exactly, with its fields.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Entity<'a> {
    /// Which.
    pub id: EntityId,
    /// Its kind.
    pub kind: &'a KindInfo,
    /// That kind's place in [`Client::kinds`].
    pub kind_index: u16,
    /// Where to draw it in this frame.
    pub pose: Pose,
    /// The newest values of its kind's fields.
    pub fields: &'a [Value],
    /// The world tick of its newest update.
    pub newest_tick: u64,
    /// Its position in that update, with no interpolation.
    pub newest_position: Vec3,
    /// Whether it stands, crouches, swims or climbs.
    pub stance: Stance,
    /// The platform that it rides, by its place among the map's.
    pub platform: Option<u16>,
    /// Near, or in a crowd perhaps middle.
    pub tier: Tier,
}

/// An entity in view in any tier, with what it takes to draw one of thousands.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Figure {
    /// Which.
    pub id: EntityId,
    /// Its kind's place in [`Client::kinds`].
    pub kind_index: u16,
    /// Unless it is far, [`Client::entity`] has its fields.
    pub tier: Tier,
    /// Where to draw it in this frame. One that is far is turned only by its yaw.
    pub pose: Pose,
    /// Whether it stands, crouches, swims or climbs.
    pub stance: Stance,
    /// The value of the field that the game has made its kind's badge, or zero.
    pub badge: u16,
    /// The world tick at which it is drawn, which is earlier than [`Client::drawn_tick`] unless it has long been near.
    pub drawn_tick: f64,
    /// The world tick of its newest update.
    pub newest_tick: u64,
    /// Its position in that update.
    pub newest_position: Vec3,
}

impl Entity<'_> {
    /// The name of its kind.
    pub fn kind_name(&self) -> &str {
        &self.kind.name
    }

    /// One of its fields, if its kind has that.
    pub fn get<T: FieldType>(&self, field: Field<T>) -> Option<T> {
        field.get(self.kind, self.fields)
    }
}

fn entity<'a>(play: &'a Play, slot: &'a Slot, lens: &Lens) -> Option<Entity<'a>> {
    let welcome = &play.welcome;
    let on_deck = |tick, platform, point| play.stage.at(tick).point_on(platform, point);
    let (mut pose, state) = slot.pose(&play.others.log, lens)?;
    let (newest, kind) = (slot.history.newest()?, welcome.kinds.get(usize::from(slot.kind))?);
    if let Some((trajectory, age)) = kind.ballistics.and_then(|_| projectiles::flight(slot, welcome, lens.drawn)) {
        pose = projectiles::pose(&trajectory, age);
    }
    let point = newest.transform.position_m();
    Some(Entity {
        id: slot.id,
        kind,
        kind_index: slot.kind,
        pose,
        fields: slot.history.newest_fields(),
        newest_tick: newest.tick.0,
        newest_position: newest.transform.platform().map_or(point, |it| on_deck(newest.tick.0 as f64, it, point)),
        stance: state.stance(),
        platform: state.platform(),
        tier: slot.easing().tier(),
    })
}

/// The others that have a slot and are drawn, but for the projectiles.
fn entities<'a>(play: &'a Play, lens: Lens<'a>) -> impl Iterator<Item = (&'a Slot, Entity<'a>)> {
    let shown = play.others.iter().filter(move |slot| slot.id != play.welcome.you && slot.has_begun(&lens));
    let all = shown.filter_map(move |slot| Some((slot, entity(play, slot, &lens)?)));
    all.filter(|(_, entity)| entity.kind.ballistics.is_none())
}

/// Of the far tier, it leaves out those that are drawn within a ball which is not wanted.
pub(crate) fn figures<'a>(
    play: &'a Play,
    lens: Lens<'a>,
    is_wanted: impl Fn(Vec3, f32) -> bool + 'a,
) -> impl Iterator<Item = Figure> + 'a {
    let figure = move |(slot, entity): (&Slot, Entity)| {
        let Entity { id, kind_index, tier, pose, stance, newest_tick, newest_position, .. } = entity;
        let (badge, drawn_tick) = (entity.kind.badge_of(entity.fields), slot.drawn_tick(&lens));
        Figure { id, kind_index, tier, pose, stance, badge, drawn_tick, newest_tick, newest_position }
    };
    entities(play, lens).map(figure).chain(play.others.far().figures(lens, is_wanted))
}

impl Client {
    fn playing(&self) -> Option<&Play> {
        self.play.as_ref().filter(|play| play.snap.is_some())
    }

    /// The player's own entity, once it is in the world.
    pub fn me(&self) -> Option<EntityId> {
        Some(self.playing()?.welcome.you)
    }

    /// Where to draw the player, or the ship that it is in: predicted, and smooth between ticks and corrections.
    pub fn pose(&self) -> Option<Pose> {
        let play = self.playing()?;
        let (previous, motion) = (&play.predictor.previous, &play.predictor.state.motion);
        let rotation = previous.angles.to_quat().slerp(motion.angles.to_quat(), play.tick_fraction());
        let predicted = Pose { position: play.drawn_position(), rotation, velocity: motion.velocity_m_s().as_vec3() };
        let seat = if let Mode::Seated(ship) = play.predictor.mode { self.entity(ship) } else { None };
        Some(seat.map_or(predicted, |ship| ship.pose))
    }

    /// The player's exact state after its latest input. The next input's shot starts from here. A rider is where its
    /// platform is drawn.
    pub fn predicted(&self) -> Option<Motion> {
        self.playing().map(|play| play.carried(play.predictor.state.motion))
    }

    /// The abilities that the player has been granted, in the game's order, as its prediction has them.
    pub fn abilities(&self) -> impl Iterator<Item = AbilityState<'_>> {
        self.playing().into_iter().flat_map(abilities::abilities)
    }

    /// Every resource of the game in the same way, once the player has had an ability or a modifier.
    pub fn resources(&self) -> impl Iterator<Item = ResourceState<'_>> {
        self.playing().into_iter().flat_map(abilities::resources)
    }

    /// The player's modifiers in the same way.
    pub fn modifiers(&self) -> impl Iterator<Item = ModifierState<'_>> {
        self.playing().into_iter().flat_map(abilities::modifiers)
    }

    /// The player's state in the server's newest snapshot.
    pub fn confirmed(&self) -> Option<Motion> {
        Some(self.playing()?.server)
    }

    /// Whether the player walks, sits in a ship or flies it.
    pub fn mode(&self) -> Option<Mode> {
        Some(self.playing()?.predictor.mode)
    }

    /// Whether the server has accepted a move since the last snap.
    pub fn is_in_control(&self) -> bool {
        self.playing().is_some_and(|play| play.predictor.is_confirmed())
    }

    /// The low bits of the next input's number, which the rules see too.
    pub fn next_input(&self) -> Option<u16> {
        Some(self.playing()?.predictor.next_number().short().0)
    }

    /// The zone that runs the player.
    pub fn zone(&self) -> Option<ZoneId> {
        self.zone
    }

    /// The map that the player is on, with its doors and colliders as they are now, its platforms as they are drawn, and
    /// the server's tuning and tick rate.
    pub fn surroundings(&self) -> Option<Surroundings<'_>> {
        Some(self.playing()?.surroundings())
    }

    /// The platforms of the player's map, and where to draw each in this frame.
    pub fn platforms(&self) -> impl Iterator<Item = (&Platform, Placement)> {
        self.surroundings().into_iter().flat_map(|surroundings| {
            (0..)
                .zip(&surroundings.map.platforms)
                .filter_map(move |(index, it)| Some((it, surroundings.platform(index)?)))
        })
    }

    /// The projectiles to draw in this frame. The player's own are here from the frame in which it launches them.
    pub fn projectiles(&self) -> impl Iterator<Item = Projectile<'_>> {
        self.playing().into_iter().flat_map(|Play { welcome, others, own_shots, clock, .. }| {
            let own = own_shots.iter().filter(|shot| shot.is_needed(welcome, others, clock.drawn()));
            let known = others.iter().filter_map(|slot| projectiles::draw(slot, welcome, clock.drawn()));
            own.filter_map(|shot| shot.draw(welcome, clock.drawn())).chain(known)
        })
    }

    /// The game's kinds of entity.
    pub fn kinds(&self) -> &[KindInfo] {
        self.play.as_ref().map_or(&[], |play| &play.welcome.kinds)
    }

    /// The world tick, with its fraction, at which others are drawn in this frame.
    pub fn drawn_tick(&self) -> Option<f64> {
        Some(self.playing()?.clock.drawn())
    }

    /// The world tick of the newest snapshot.
    #[doc(hidden)]
    pub fn snapshot_tick(&self) -> Option<u64> {
        Some(self.playing()?.tick().0)
    }

    /// Every entity in view but the player's own, the projectiles and the far tier.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'_>> {
        self.playing().into_iter().flat_map(|play| entities(play, play.lens())).map(|(_, entity)| entity)
    }

    /// Those and the far tier, for instanced drawing. It needs [`crate::Config::crowds`] to have more than those.
    pub fn figures(&self) -> impl Iterator<Item = Figure> + '_ {
        self.playing().into_iter().flat_map(|play| figures(play, play.lens(), |_, _| true))
    }

    /// One entity in view that is not far, which may be the player's own or a projectile. It is found in constant time.
    pub fn entity(&self, id: EntityId) -> Option<Entity<'_>> {
        let play = self.playing()?;
        entity(play, play.others.find(id)?, &play.lens())
    }
}

//! What rules can see of their zone. What they can do to it is in `actions.rs`.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use rapier3d::parry::query::Ray;
use serde::de::DeserializeOwned;
use tickmesh_wire::EntityId;
use tickmesh_wire::ability::{Ability, Modifier, Resource, Status};
use tickmesh_wire::motion::Motion;
use tickmesh_wire::schema::{Field, FieldType, Value};
use tickmesh_wire::snapshot::Mode;
use tickmesh_world::character::resources;
use tickmesh_world::projectile::SHOOTER;
use tickmesh_world::{Area, Map, Marker, Placement, Surroundings, World};

use super::{Game, Kind};
use crate::format::audience::Onlooker;
use crate::format::payment::Balances;
use crate::simulation::creatures::Navigator;
use crate::simulation::rewind::Rewind;
use crate::simulation::{Hit, Moment, Simulation, shots};
use crate::tally::Count;

/// A zone, as its rules see it during one hook.
///
/// Entities near a border are here too, as *ghosts* of their owner's. They can be read, met by rays, sent messages,
/// pushed and teleported. Only this zone's own entities have private state, or can be changed directly.
pub struct Context<'a, G> {
    pub(super) simulation: &'a mut Simulation,
    game: PhantomData<fn(G)>,
}

impl<'a, G: Game> Context<'a, G> {
    pub(crate) fn new(simulation: &'a mut Simulation) -> Self {
        Self { simulation, game: PhantomData }
    }

    /// The world time of this tick.
    pub fn time(&self) -> Duration {
        self.simulation.time()
    }

    /// The whole world, with its tick rate and tuning.
    pub fn world(&self) -> &World {
        self.simulation.site.world()
    }

    /// The world's game data, as the type that [`Game::check_world`] read it as. A publish changes it.
    pub fn data<D: DeserializeOwned + Default + Send + Sync + 'static>(&self) -> Arc<D> {
        let read = self.world().data.read();
        read.inspect_err(|error| self.simulation.mistakes.note(error.to_string())).unwrap_or_default()
    }

    /// The map that this zone is on.
    pub fn map(&self) -> &Map {
        self.simulation.site.map()
    }

    /// The level, its doors, its platforms and the placed colliders as they are now.
    pub fn surroundings(&self) -> Surroundings<'_> {
        self.simulation.surroundings(self.simulation.tick.0 as f64)
    }

    /// The map's markers of this name that are in this zone, or in this part of it.
    pub fn markers(&self, name: &str) -> Vec<Vec3> {
        let known = self.world().maps.iter().flat_map(|map| &map.markers);
        self.simulation.mistakes.note_unknown("marker", name, known.map(|marker| marker.name.as_str()));
        let markers = self.map().markers.iter().filter(|marker| marker.name == name);
        markers.map(|marker| marker.position).filter(|&position| self.simulation.territory.owns(position)).collect()
    }

    /// The marker that an entity or a ghost was [placed](super::KindSpec::placed) at.
    pub fn marker(&self, entity: EntityId) -> Option<&Marker> {
        self.simulation.site.marker_of(self.simulation.scene.get(entity)?)
    }

    /// The properties of that marker, as the type that was given to [`placed_with`](super::KindSpec::placed_with).
    pub fn properties<P: DeserializeOwned>(&self, entity: EntityId) -> Option<P> {
        let read = self.marker(entity)?.properties.read();
        read.inspect_err(|error| self.simulation.mistakes.note(error.to_string())).ok()
    }

    /// The first area of this name that an entity is in.
    pub fn area(&self, entity: EntityId, name: &str) -> Option<&Area> {
        let area = self.map().area_at(name, self.position(entity)?);
        let known = self.world().maps.iter().flat_map(|map| &map.areas).map(|area| area.name.as_str());
        if area.is_none() {
            self.simulation.mistakes.note_unknown("area", name, known);
        }
        area
    }

    /// In an instance, the key that it was opened with.
    pub fn instance_key(&self) -> Option<&str> {
        self.simulation.instance_key.as_deref()
    }

    /// A random source, seeded so that a simulation can be repeated.
    pub fn rng(&mut self) -> &mut impl rand::Rng {
        &mut self.simulation.rng
    }

    /// An entity's kind, if the entity is here.
    pub fn kind(&self, entity: EntityId) -> Option<Kind> {
        Some(self.simulation.rules.kind(self.simulation.scene.present(entity)?.kind).kind)
    }

    /// Whether an entity is here and no ghost.
    pub fn owns(&self, entity: EntityId) -> bool {
        self.simulation.scene.present(entity).is_some_and(|entity| entity.ghost.is_none())
    }

    /// This zone's own entities of a kind. It reads every entity, so it is not for each tick.
    pub fn entities(&self, kind: Kind) -> Vec<EntityId> {
        let known = self.simulation.rules.kinds().iter().map(|spec| spec.kind.0);
        self.simulation.mistakes.note_unknown("kind", kind.0, known);
        let kind = self.simulation.rules.find_kind(kind.0);
        let present = self.simulation.scene.iter_all_own().filter(|entity| entity.returns_at.is_none());
        present.filter(|entity| Some(entity.kind) == kind).map(|entity| entity.id).collect()
    }

    /// An entity's position, velocity, angles and movement state. A ghost has only the first three, its stance
    /// and its ride.
    pub fn motion(&self, entity: EntityId) -> Option<Motion> {
        Some(self.simulation.scene.present(entity)?.motion)
    }

    /// Where an entity is. For a character, that is its feet.
    pub fn position(&self, entity: EntityId) -> Option<Vec3> {
        Some(self.simulation.scene.present(entity)?.position())
    }

    /// Where a character's eyes are.
    pub fn eye(&self, entity: EntityId) -> Option<Vec3> {
        let entity = self.simulation.scene.present(entity)?;
        let tuning = self.simulation.rules.kind(entity.kind).tuning(&self.world().tuning);
        Some(entity.position() + Vec3::Y * tuning.eye_height_m_in(entity.motion.stance))
    }

    /// Whether nothing solid is between the eyes of two characters.
    pub fn has_line_of_sight(&self, from: EntityId, to: EntityId) -> bool {
        self.eye(from).zip(self.eye(to)).is_some_and(|(from, to)| self.surroundings().is_clear(from, to))
    }

    /// The players that an own creature [senses](super::KindSpec::senses).
    pub fn sensed(&self, creature: EntityId) -> Vec<EntityId> {
        let mind = self.simulation.scene.own(creature).and_then(|creature| creature.mind.as_ref());
        mind.map(|mind| mind.intent.sensed.clone()).unwrap_or_default()
    }

    /// How far a creature of a kind would walk from one place to another, if it has a way. The search is made at once,
    /// and so gives up after 10,000 rectangles of the mesh.
    pub fn path_length_m(&mut self, kind: Kind, from: Vec3, to: Vec3) -> Option<f32> {
        let kind = self.creature_kind(kind)?;
        Navigator::path_length_m(self.simulation, kind, from, to)
    }

    /// A random place on the ground within a distance of another, to which a creature of a kind can walk straight from
    /// there. There is none if that is off its mesh.
    pub fn reachable_near(&mut self, kind: Kind, from: Vec3, radius_m: f32) -> Option<Vec3> {
        let kind = self.creature_kind(kind)?;
        Navigator::reachable_near(self.simulation, kind, from, radius_m)
    }

    fn creature_kind(&self, kind: Kind) -> Option<u16> {
        let Simulation { rules, mistakes, .. } = &*self.simulation;
        let index = rules.find_kind(kind.0).filter(|&index| rules.kind(index).is_creature);
        if index.is_none() {
            mistakes.note(format!("the rules asked the way of a {:?}, which is no KindSpec::creature", kind.0));
        }
        index
    }

    /// Whether an own character has been granted an ability.
    pub fn has_ability(&self, character: EntityId, ability: Ability) -> bool {
        let Simulation { rules, mistakes, .. } = &*self.simulation;
        mistakes.note_unknown("ability", ability.0, rules.catalog().abilities.iter().map(|spec| spec.name.as_str()));
        let index = rules.catalog().find_ability(ability.0);
        self.status(character).is_some_and(|status| status.abilities.iter().any(|known| Some(known.index) == index))
    }

    /// Whether an own character has a modifier.
    pub fn has_modifier(&self, character: EntityId, modifier: Modifier) -> bool {
        let Simulation { rules, mistakes, .. } = &*self.simulation;
        mistakes.note_unknown("modifier", modifier.0, rules.catalog().modifiers.iter().map(|spec| spec.name.as_str()));
        let index = rules.catalog().find_modifier(modifier.0);
        self.status(character).is_some_and(|status| status.modifiers.iter().any(|active| Some(active.index) == index))
    }

    /// How much an own character has of a resource.
    pub fn resource(&self, character: EntityId, resource: Resource) -> Option<f32> {
        let Simulation { rules, mistakes, scene, site, .. } = &*self.simulation;
        mistakes.note_unknown("resource", resource.0, rules.catalog().resources.iter().map(|spec| spec.name.as_str()));
        let index = rules.catalog().find_resource(resource.0)?;
        let spec = &rules.catalog().resources[index];
        Some(
            scene
                .own(character)?
                .status
                .as_ref()
                .map_or(spec.max, |it| resources::amount(it, index, spec, site.rate())),
        )
    }

    fn status(&self, character: EntityId) -> Option<&Status> {
        self.simulation.scene.own(character)?.status.as_deref()
    }

    /// Whether an own player is [muted](Self::mute), for talk that goes by other means than a topic.
    pub fn is_muted(&self, player: EntityId) -> bool {
        let contacts = self.simulation.scene.own(player).and_then(|entity| entity.contacts.as_ref());
        contacts.is_some_and(|contacts| self.time() < contacts.standing.muted_until)
    }

    /// Whether a player may be shown an entity, however far apart they are.
    pub fn can_see(&self, player: EntityId, entity: EntityId) -> bool {
        let Some(entity) = self.simulation.scene.get(entity) else { return false };
        let own = self.simulation.scene.get(player).and_then(|player| player.audience.as_ref());
        let onlooker = Onlooker { id: player, groups: own.map_or(&[], |own| &own.groups) };
        entity.owner == Some(player) || entity.audience.as_ref().is_none_or(|it| it.visibility.admits(onlooker))
    }

    /// Who launched a projectile.
    pub fn shooter(&self, projectile: EntityId) -> Option<EntityId> {
        let entity = self.simulation.scene.get(projectile)?;
        SHOOTER.get(&self.simulation.rules.kind(entity.kind).info, &entity.fields.all)?
    }

    /// Where a platform of this map is.
    pub fn platform(&self, name: &str) -> Option<Placement> {
        let known = self.world().maps.iter().flat_map(|map| &map.platforms);
        self.simulation.mistakes.note_unknown("platform", name, known.map(|platform| platform.name()));
        self.surroundings().platform(self.map().platform_index(name)?)
    }

    /// A replicated field, if the entity is here and its kind has that field.
    pub fn get<T: FieldType>(&self, entity: EntityId, field: Field<T>) -> Option<T> {
        let entity = self.simulation.scene.present(entity)?;
        let kind = &self.simulation.rules.kind(entity.kind).info;
        let value = field.get(kind, &entity.fields.all);
        if value.is_none() && T::IS_INDIVISIBLE && kind.field_index(field.name()).is_some() {
            self.simulation.mistakes.note(format!("the field {:?} holds no list of that type", field.name()));
        } else if value.is_none() {
            self.check_field(field.name(), |initial| T::from_value(initial).is_some());
        }
        value
    }

    /// Asking one kind for another's field is usual, so only a field that no kind has is a mistake.
    pub(super) fn check_field(&self, name: &str, is_of_type: impl Fn(&Value) -> bool) {
        let Simulation { rules, mistakes, .. } = &*self.simulation;
        let mut namesakes = rules.fields().filter(|field| field.name == name).peekable();
        if namesakes.peek().is_none() {
            mistakes.note_unknown("field", name, rules.fields().map(|field| field.name.as_str()));
        } else if !namesakes.any(|field| is_of_type(&field.initial)) {
            mistakes.note(format!("the rules used the field {name:?} with another type than it is declared with"));
        }
    }

    pub(super) fn check_door(&self, name: &str) {
        let known = self.world().maps.iter().flat_map(|map| &map.doors);
        self.simulation.mistakes.note_unknown("door", name, known.map(|door| door.name.as_str()));
    }

    /// An own entity's private state.
    pub fn state(&self, entity: EntityId) -> Option<&G::State> {
        self.simulation.scene.own(entity)?.state.as_ref()?.downcast_ref()
    }

    /// The studio's id of an own player's account.
    pub fn account(&self, player: EntityId) -> Option<&str> {
        Some(self.simulation.players.get(player)?.account())
    }

    /// The name of an own player's character.
    pub fn name(&self, player: EntityId) -> Option<&str> {
        Some(self.simulation.players.get(player)?.name())
    }

    /// Whether an own player walks, sits in a ship or flies it.
    pub fn mode(&self, player: EntityId) -> Option<Mode> {
        Some(self.simulation.players.get(player)?.mode())
    }

    /// The player in an own ship.
    pub fn pilot(&self, ship: EntityId) -> Option<EntityId> {
        self.simulation.scene.own(ship)?.pilot
    }

    /// How many of an item an own player has, as last confirmed by the ledger.
    pub fn balance(&self, player: EntityId, item: &str) -> i64 {
        let amount = self.simulation.players.get(player).map_or(0, |player| player.balance(item));
        if amount == 0
            && let Err(problem) = self.simulation.rules.check_item(item)
        {
            self.simulation.mistakes.note(problem);
        }
        amount
    }

    /// All that an own player has, as last confirmed by the ledger. For other holders, use [`Self::read_balances`].
    pub fn balances(&self, player: EntityId) -> Balances {
        self.simulation.players.get(player).map(|player| player.balances()).unwrap_or_default()
    }

    /// Whether a door of this zone or a neighbour is open.
    pub fn is_door_open(&self, name: &str) -> bool {
        let is_open = self.surroundings().is_door_open(name);
        if !is_open {
            self.check_door(name);
        }
        is_open
    }

    /// The entities within a distance of a point now, ghosts included, nearest first.
    pub fn near(&self, centre: Vec3, radius_m: f32) -> Vec<EntityId> {
        self.simulation.scene.near(centre, radius_m).entities()
    }

    /// The last tick, for a query on nobody's behalf.
    pub fn present(&self) -> Moment {
        Moment { tick: self.simulation.tick.0 as f64, ignored: [None; 2], clamped: false, drawn: None }
    }

    /// The moment that was on a player's screen when it made its latest input. Queries at it ignore that player. In a
    /// crowd, rays meet the entity that it had in its sights where it drew that, in whichever tier.
    pub fn seen_by(&self, player: EntityId) -> Moment {
        let ignored = [Some(player), self.simulation.players.ship_of(player)];
        match self.simulation.players.get(player).and_then(|player| player.seen()) {
            Some(seen) => {
                Moment { tick: seen.tick, ignored, clamped: seen.was_clamped, drawn: self.simulation.aims.of(player) }
            }
            None => Moment { ignored, ..self.present() },
        }
    }

    /// The first thing that a ray meets, with entities where they were at a moment. The level, closed doors, platforms
    /// and placed colliders block. It meets hidden entities too.
    pub fn ray(&mut self, moment: Moment, origin: Vec3, direction: Vec3, range_m: f32) -> Option<Hit> {
        self.simulation.tally.add(Count::ClampedRewinds, moment.clamped.into());
        let ray = Ray::new(Some(origin).filter(|origin| origin.is_finite())?, direction.try_normalize()?);
        let hit = Rewind::new(self.simulation, moment).cast_ray(&ray, range_m);
        let end = ray.point_at(hit.map_or(range_m.min(1e5), |hit| hit.distance_m));
        shots::note(self.simulation, moment, [origin, end], None, hit.iter().map(|hit| hit.entity));
        hit
    }

    /// The entities that a sphere overlapped at a moment, and that no wall hides from `origin`, such as the attacker's eye.
    pub fn sphere(&mut self, moment: Moment, origin: Vec3, centre: Vec3, radius_m: f32) -> Vec<EntityId> {
        self.simulation.tally.add(Count::ClampedRewinds, moment.clamped.into());
        let found = Rewind::new(self.simulation, moment).overlap(origin, centre, radius_m);
        shots::note(self.simulation, moment, [centre; 2], Some(radius_m), found.iter().copied().map(Some));
        found
    }
}

//! A game whose declarations have been checked, as zones and services use it.

use std::any::Any;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxBuildHasher;
use tickmesh_nav::{Meshes, reach};
use tickmesh_wire::ability::{Ability, Catalog};
use tickmesh_wire::schema::{FieldInfo, Shape, Solid};
use tickmesh_wire::{Capabilities, EntityId, MAX_RELIABLE_BYTES, Tuning};
use tickmesh_world::character::Stepper;
use tickmesh_world::{Map, Movement, Pack, World, WorldError};

use super::erased::Erased;
use super::shared::Declared;
use super::{AdminCommand, CharacterData, Game, Hook, Kind, KindSpec, Motor};
use crate::format;
use crate::format::actor::Address;
use crate::format::entity::{Saved, saved_state};
use crate::format::ledger::{MAX_NAME_BYTES, Move, is_name};
use crate::format::payment::Payment;
use crate::format::storage::MAX_SAVED_BYTES;
use crate::panics::catch_panic;
use crate::simulation::Simulation;
use crate::simulation::mistakes::{hint, near_miss};
use crate::simulation::rewind::size_m;

/// A client is told of all kinds in its welcome, which is one message. The rest of that takes under 1 KiB.
const MAX_KINDS_BYTES: usize = MAX_RELIABLE_BYTES - 1_024;
/// A hundred of them must fit one answer.
const MAX_SUMMARY_BYTES: usize = 16 << 10;

/// A game, checked and ready for zones to run.
pub struct Rules {
    game: Box<dyn Erased>,
    kinds: Vec<KindSpec>,
    /// Stands in for a kind that only a later release knows.
    unknown: KindSpec,
    items: BTreeSet<String>,
    shared: Declared,
    movement: Movement,
    catalog: Arc<Catalog>,
    /// The catalog's, as the game names them.
    abilities: Vec<Ability>,
    needs: Capabilities,
    meshes: Arc<Meshes>,
    max_command_bytes: usize,
    commands_per_second: u32,
    is_elastic: bool,
    name: &'static str,
}

impl Rules {
    /// Checks a game's declarations.
    pub fn new<G: Game>(game: G) -> Result<Self, String> {
        let kinds = game.kinds();
        kinds.iter().try_for_each(KindSpec::check)?;
        if kinds.first().is_none_or(|player| player.motor != Motor::Legs || player.is_creature) || kinds.len() > 1_024 {
            return Err("a game has 1 to 1024 kinds, and the first is the player's: a KindSpec::character".into());
        } else if let Some((_, twice)) =
            (1..).zip(&kinds).find(|(next, spec)| kinds[*next..].iter().any(|s| s.kind == spec.kind))
        {
            return Err(format!("the kind {:?} is declared twice", twice.kind.0));
        }
        let items: BTreeSet<_> = game.items().into_iter().map(String::from).collect();
        if let Some(item) = items.iter().find(|item| !is_name(item)) {
            return Err(format!("the item {item:?} needs a name of 1 to {MAX_NAME_BYTES} bytes, with no NUL in it"));
        } else if kinds[0].check_properties.is_some() {
            return Err("the first kind is the player's, and cannot be placed".into());
        }
        let bytes = format::encode(&kinds.iter().map(|spec| &spec.info).collect::<Vec<_>>()).len();
        if bytes > MAX_KINDS_BYTES {
            return Err(format!(
                "the kinds take {bytes} bytes to describe, and the limit is {MAX_KINDS_BYTES}; \
                 declare fewer fields, or shorter names"
            ));
        }
        let catalog = check_catalog(&game, &kinds)?;
        let has_shapes = kinds.iter().any(|spec| spec.info.solid.is_some() || spec.info.ballistics.is_some());
        let needs_abilities = !G::ADMITS_RELEASE_1 && (has_shapes || !catalog.is_empty());
        Ok(Self {
            abilities: catalog.abilities.iter().map(|spec| Ability(spec.name.clone().leak())).collect(),
            catalog: Arc::new(catalog),
            needs: if needs_abilities { Capabilities::ABILITIES } else { Capabilities::NONE },
            meshes: Arc::default(),
            movement: game.movement(),
            shared: Declared::new(&game)?,
            game: Box::new(game),
            kinds,
            items,
            unknown: KindSpec::prop(Kind(""), Shape::None),
            max_command_bytes: G::MAX_COMMAND_BYTES,
            commands_per_second: G::COMMANDS_PER_SECOND.max(1),
            is_elastic: G::ELASTIC,
            name: std::any::type_name::<G>(),
        })
    }

    /// The game's movement function.
    pub fn movement(&self) -> &Movement {
        &self.movement
    }

    /// What a client must be able to do, to play this game in a world.
    pub fn needs(&self, world: &World) -> Capabilities {
        self.needs | world.needs()
    }

    /// The same in any world.
    pub fn own_needs(&self) -> Capabilities {
        self.needs
    }

    /// The navigation meshes that have been built for it.
    pub fn meshes(&self) -> &Arc<Meshes> {
        &self.meshes
    }

    pub(crate) fn share_meshes(&mut self, meshes: Arc<Meshes>) {
        self.meshes = meshes;
    }

    /// Chooses the spawn points of a world's bare levels.
    pub fn choose_spawns(&self, world: &mut World) {
        reach::choose_spawns(world, &self.meshes);
    }

    /// Reads or builds every mesh that its creatures and rigid bodies can need in a world, so that no tick has to.
    pub fn load_meshes(&self, world: &World) {
        for (map, tuning) in self.walkers(world) {
            self.meshes.get(map, &tuning);
        }
        if self.kinds.iter().any(|spec| matches!(spec.motor, Motor::Body(_))) {
            for map in &world.maps {
                map.level.shape();
            }
        }
    }

    /// Frees the navigation meshes that none of these worlds needs.
    pub fn keep_meshes_of<'a>(&self, worlds: impl Iterator<Item = &'a World>) {
        self.meshes.keep_only(worlds.flat_map(|world| self.walkers(world)));
    }

    fn walkers<'a>(&self, world: &'a World) -> impl Iterator<Item = (&'a Map, Tuning)> {
        let tunings = self.kinds.iter().filter(|spec| spec.is_creature).map(|spec| spec.tuning(&world.tuning));
        tunings.flat_map(|tuning| world.maps.iter().map(move |map| (map, tuning)))
    }

    /// Opens a pack for zones to run, unless the game refuses its world.
    pub fn prepare(&self, pack: &Pack) -> Result<World, WorldError> {
        let mut world = pack.open()?;
        self.check_world(&world)?;
        self.choose_spawns(&mut world);
        self.load_meshes(&world);
        Ok(world)
    }

    pub(crate) fn stepper(&self) -> Stepper<'_> {
        Stepper::new(&self.movement, &self.catalog)
    }

    pub(crate) fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// Zero if it is empty.
    pub(crate) fn catalog_hash(&self) -> u64 {
        if self.catalog.is_empty() { 0 } else { FxBuildHasher.hash_one(format::encode(&self.catalog)) | 1 }
    }

    pub(crate) fn ability(&self, index: u16) -> Ability {
        self.abilities[usize::from(index)]
    }

    /// How far any hit box reaches from its entity's position.
    pub(crate) fn largest_shape_m(&self, tuning: &Tuning) -> f32 {
        self.kinds.iter().map(|spec| size_m(&spec.info, tuning)).fold(0.0, f32::max)
    }

    /// Refuses a world that the game cannot run. Otherwise it warns of markers whose names look mistyped.
    pub fn check_world(&self, world: &World) -> Result<Vec<WorldError>, WorldError> {
        let placed = self.kinds.iter().filter(|spec| spec.check_properties.is_some()).map(|spec| spec.kind.0);
        for spec in &self.kinds {
            if let Some(Solid::Mesh(name)) = &spec.info.solid
                && !world.meshes.contains_key(name)
            {
                let hint = hint(name, world.meshes.keys().map(String::as_str));
                return Err(WorldError::of_game(format!(
                    "the kind {:?} needs the mesh {name:?}, and the world file has none such under [meshes]{hint}",
                    spec.kind.0
                )));
            }
        }
        let mut warnings = Vec::new();
        for marker in world.maps.iter().flat_map(|map| &map.markers) {
            if let Some(check) = self.find_kind(&marker.name).and_then(|kind| self.kind(kind).check_properties) {
                check(&marker.properties)?;
            } else if let Some(meant) = near_miss(&marker.name, placed.clone()) {
                let name = &marker.name;
                warnings.push(marker.properties.error(format!("places nothing as {name:?}; did you mean {meant:?}?")));
            }
        }
        self.game.check_world(world).map(|()| warnings)
    }

    /// Refuses an item that the game has not declared, if it declares any.
    pub fn check_item(&self, item: &str) -> Result<(), String> {
        if self.items.is_empty() || self.items.contains(item) {
            return Ok(());
        }
        Err(format!("the game has no item {item:?}{}", hint(item, self.items.iter().map(String::as_str))))
    }

    /// Refuses a kind of entity that the game has not declared.
    pub fn check_kind(&self, name: &str) -> Result<(), String> {
        let unknown =
            || format!("the game has no kind {name:?}{}", hint(name, self.kinds.iter().map(|spec| spec.kind.0)));
        self.find_kind(name).map(drop).ok_or_else(unknown)
    }

    pub(crate) fn check_items(&self, moves: &[Move]) -> Result<(), String> {
        moves.iter().try_for_each(|one| self.check_item(&one.item))
    }

    pub(crate) fn check_payment(&self, payment: &Payment) -> Result<(), String> {
        payment.check().and_then(|()| payment.items().try_for_each(|item| self.check_item(item)))
    }

    pub(crate) fn shared(&self) -> &Declared {
        &self.shared
    }

    /// Whether it declares any actor or topic. If not, no zone looks for stored messages.
    pub fn has_shared_state(&self) -> bool {
        !self.shared.is_empty()
    }

    /// Refuses an operator's message, in JSON, that no such actor could read.
    pub fn check_actor_command(&self, actor: &Address, json: &str) -> Result<(), String> {
        self.shared.check_message(actor, json.as_bytes())?;
        self.shared.actor(actor)?.check_command(json).map_err(|why| format!("the message does not decode: {why}"))
    }

    /// An actor's stored state, or else its default, as JSON.
    pub fn show_actor(&self, actor: &Address, state: Option<&Saved>) -> Result<String, String> {
        self.shared.actor(actor)?.show(state)
    }

    /// An entity's private state as JSON.
    pub(crate) fn show_state(&self, saved: &Saved) -> Result<String, String> {
        catch_panic(|| self.game.show(saved)).map_err(|panic| format!("the rules panicked: {panic}"))?
    }

    pub(crate) fn administer(
        &self,
        simulation: &mut Simulation,
        entity: Option<EntityId>,
        json: &str,
    ) -> Result<String, String> {
        self.game.administer(simulation, entity, &AdminCommand::parse(json)?)
    }

    /// The state that a character is to be created with, unless it is the default; or why it cannot be created.
    pub fn new_character(&self, name: &str, json: &str) -> Result<Option<Bytes>, String> {
        let data = CharacterData::parse(json)?;
        let made = catch_panic(|| self.game.new_character(name, &data));
        let saved = made.map_err(|panic| format!("the rules panicked: {panic}"))??;
        let bytes = format::encode(&saved);
        if bytes.len() > MAX_SAVED_BYTES {
            return Err(format!("its state takes {} bytes, and the limit is {MAX_SAVED_BYTES}", bytes.len()));
        }
        Ok((saved != self.pack(None)).then_some(bytes))
    }

    /// A character's summary as JSON, from its row's state or else from the state that it was created with.
    pub fn summary(&self, saved: Option<&[u8]>, first_state: Option<&[u8]>) -> Result<String, String> {
        let state = match saved {
            Some(bytes) => saved_state(bytes)?,
            None => self.first_state(first_state)?,
        };
        let json =
            catch_panic(|| self.game.summary(&state)).map_err(|panic| format!("the rules panicked: {panic}"))??;
        if json.len() > MAX_SUMMARY_BYTES {
            return Err(format!("it takes {} bytes, and the limit is {MAX_SUMMARY_BYTES}", json.len()));
        }
        Ok(if json == "null" { String::new() } else { json })
    }

    /// The state of a character that has not played yet.
    pub(crate) fn first_state(&self, stored: Option<&[u8]>) -> Result<Saved, String> {
        stored.map_or_else(|| Ok(self.pack(None)), format::decode)
    }

    pub(crate) fn max_command_bytes(&self) -> usize {
        self.max_command_bytes
    }

    /// Whether its zones may be split.
    #[doc(hidden)]
    pub fn is_elastic(&self) -> bool {
        self.is_elastic
    }

    /// Of the game's type.
    pub(crate) fn name(&self) -> &str {
        self.name
    }

    /// The name of each kind, with those of its fields.
    pub(crate) fn outline(&self) -> Vec<(String, Vec<String>)> {
        let fields = |spec: &KindSpec| spec.info.fields.iter().map(|field| field.name.clone()).collect();
        self.kinds().iter().map(|spec| (spec.info.name.clone(), fields(spec))).collect()
    }

    pub(crate) fn commands_per_second(&self) -> u32 {
        self.commands_per_second
    }

    pub(crate) fn kinds(&self) -> &[KindSpec] {
        &self.kinds
    }

    pub(crate) fn kind(&self, index: u16) -> &KindSpec {
        self.kinds.get(usize::from(index)).unwrap_or(&self.unknown)
    }

    pub(crate) fn find_kind(&self, name: &str) -> Option<u16> {
        self.kinds.iter().position(|spec| spec.kind.0 == name).map(|index| index as u16)
    }

    /// The kind that stands at markers of this name.
    pub(crate) fn placed_kind(&self, marker_name: &str) -> Option<u16> {
        self.find_kind(marker_name).filter(|&kind| self.kind(kind).check_properties.is_some())
    }

    /// Of all kinds.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &FieldInfo> + Clone {
        self.kinds.iter().flat_map(|spec| &spec.info.fields)
    }

    pub(crate) fn run(&self, simulation: &mut Simulation, hook: Hook) -> Result<(), String> {
        self.game.run(simulation, hook)
    }

    pub(crate) fn stays(&self, simulation: &mut Simulation, player: EntityId, gone_for: Duration) -> bool {
        self.game.stays(simulation, player, gone_for)
    }

    pub(crate) fn stops(&self, simulation: &mut Simulation, projectile: EntityId, target: EntityId) -> bool {
        self.game.stops(simulation, projectile, target)
    }

    pub(crate) fn check_message(&self, bytes: &[u8]) -> Result<(), String> {
        self.game.check_message(bytes)
    }

    pub(crate) fn default_state(&self) -> Box<dyn Any + Send> {
        self.game.default_state()
    }

    pub(crate) fn pack(&self, state: Option<&(dyn Any + Send)>) -> Saved {
        self.game.pack(state)
    }

    pub(crate) fn unpack(&self, saved: &Saved) -> Result<Box<dyn Any + Send>, String> {
        self.game.unpack(saved)
    }
}

fn check_catalog(game: &impl Game, kinds: &[KindSpec]) -> Result<Catalog, String> {
    let catalog = Catalog { resources: game.resources(), abilities: game.abilities(), modifiers: game.modifiers() };
    catalog.check()?;
    let is_projectile = |name: &str| kinds.iter().any(|spec| spec.kind.0 == name && spec.info.ballistics.is_some());
    for spec in &catalog.abilities {
        if let Some((kind, _)) = spec.projectile.as_ref().filter(|(kind, _)| !is_projectile(kind)) {
            return Err(format!(
                "the ability {:?} launches {kind:?}, which is no KindSpec::projectile of the game's",
                spec.name
            ));
        }
    }
    match format::encode(&catalog).len() {
        0..=MAX_KINDS_BYTES => Ok(catalog),
        bytes => Err(format!(
            "the abilities and modifiers take {bytes} bytes to describe, and the limit is {MAX_KINDS_BYTES}"
        )),
    }
}

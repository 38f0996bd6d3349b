//! What rules can do to their zone. An action on an entity that is gone does nothing.

use std::fmt::Display;
use std::time::Duration;

use glam::Vec3;
use tickmesh_wire::ability::{Ability, Modifier, Resource};
use tickmesh_wire::input::Input;
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_wire::notice::{Goodbye, Reason};
use tickmesh_wire::schema::{Field, FieldType, MAX_PROJECTILE_SPEED_M_S, MAX_TEXT_BYTES};
use tickmesh_wire::snapshot::Mode;
use tickmesh_wire::{Delivery, DropReason, EntityId};

use super::kind::fits;
use super::{Context, Game, Kind, SharedActor, Topic};
use crate::format::actor::{Address, Refusal};
use crate::format::audience::{Group, Visibility};
use crate::format::contacts::ContactChange;
use crate::format::effect::{Announcement, Effect};
use crate::format::intent::Order;
use crate::format::ledger::{Holder, Outcome, Transfer};
use crate::format::news::TopicId;
use crate::format::payment::{Payment, Reading};
use crate::format::status::StatusChange;
use crate::format::travel::Destination;
use crate::format::{self, to_json};
use crate::hosting::{Call, Caller};
use crate::simulation::audiences::{self, set_listed};
use crate::simulation::creatures::orders;
use crate::simulation::projectiles::{self, Launch};
use crate::simulation::{Output, courses, news};
use crate::tally::Count;

/// Of a recording. It may quote a player.
const MAX_CAUSE_BYTES: usize = 300;

impl<G: Game> Context<'_, G> {
    /// Adds an entity, unless the zone has 250,000 already or the position is not finite.
    ///
    /// # Panics
    /// If the game has not declared the kind, or it is a projectile.
    pub fn spawn(&mut self, kind: Kind, position: Vec3, state: G::State) -> Option<EntityId> {
        let index = self.simulation.rules.find_kind(kind.0).unwrap_or_else(|| panic!("{kind:?} is not in Game::kinds"));
        assert!(self.simulation.rules.kind(index).info.ballistics.is_none(), "{kind:?} is a projectile; launch it");
        self.simulation.spawn(index, position.is_finite().then(|| Motion::at(position))?, Box::new(state))
    }

    /// Launches a projectile at up to 1,000 m/s, unless the zone is full or a value is not finite. For a player's own,
    /// give an ability [`launches`](tickmesh_wire::ability::AbilitySpec::launches) instead, so that its client shows it at once.
    ///
    /// # Panics
    /// If the kind is no projectile of the game's.
    pub fn launch(
        &mut self,
        kind: Kind,
        shooter: Option<EntityId>,
        origin: Vec3,
        velocity_m_s: Vec3,
        state: G::State,
    ) -> Option<EntityId> {
        let rules = &self.simulation.rules;
        let index = rules.find_kind(kind.0).filter(|&index| rules.kind(index).info.ballistics.is_some());
        let index = index.unwrap_or_else(|| panic!("{kind:?} is no KindSpec::projectile in Game::kinds"));
        let mut from = (origin.is_finite() && velocity_m_s.is_finite()).then(|| Motion::at(origin))?;
        from.angles = Angles::facing(velocity_m_s);
        let speed_m_s = velocity_m_s.length().min(MAX_PROJECTILE_SPEED_M_S);
        projectiles::launch(self.simulation, index, Launch { from, speed_m_s, shooter, input: None }, Box::new(state))
    }

    /// Removes an entity, for good unless it [respawns](super::KindSpec::respawns). For a player, use [`Self::kick`].
    pub fn despawn(&mut self, entity: EntityId) {
        self.simulation.affect(entity, Effect::Despawn);
    }

    /// An own entity's private state, to change.
    pub fn state_mut(&mut self, entity: EntityId) -> Option<&mut G::State> {
        self.simulation.scene.own_mut(entity)?.state.as_mut()?.downcast_mut()
    }

    /// Sets a replicated field. Returns false if the entity is not this zone's own or has no such field, or if a list
    /// is too long.
    pub fn set<T: FieldType>(&mut self, entity: EntityId, field: Field<T>, value: T) -> bool {
        let (name, value) = (field.name(), value.into_value());
        if !fits::<T>(&value) {
            self.simulation
                .mistakes
                .note(format!("a list of over {MAX_TEXT_BYTES} bytes does not fit the field {name:?}"));
            return false;
        }
        let own_type = std::mem::discriminant(&value);
        let Some(entity) = self.simulation.scene.own_mut(entity) else { return false };
        let is_set = entity.set_field(&self.simulation.rules.kind(entity.kind).info, name, value);
        if !is_set {
            self.check_field(name, |initial| std::mem::discriminant(initial) == own_type);
        }
        is_set
    }

    /// Chooses the player who is told of an own entity's owner-only fields.
    pub fn set_owner(&mut self, entity: EntityId, owner: Option<EntityId>) {
        if let Some(entity) = self.simulation.scene.own_mut(entity) {
            entity.owner = owner;
        }
    }

    /// Gives a server-driven character the input that it repeats every tick. That ends a creature's order.
    pub fn steer(&mut self, creature: EntityId, input: Input) {
        if let Some(creature) = self.simulation.scene.own_mut(creature) {
            creature.steering = input;
            if let Some(mind) = &mut creature.mind {
                mind.set_order(None);
            }
        }
    }

    /// Gives an own [creature](super::KindSpec::creature) an order, in place of its last. The order is saved, and moves
    /// with the creature. One with a number that is not finite, or past its limit, has no way.
    pub fn order(&mut self, creature: EntityId, order: Order<G::Message>) {
        orders::give(self.simulation, creature, Some(order.encode()));
    }

    /// Ends an own creature's order, with no message.
    pub fn stop(&mut self, creature: EntityId) {
        orders::give(self.simulation, creature, None);
    }

    /// Changes an own entity's motion as if it had moved there: this is how rules fly a ship or carry a prop.
    /// For a player it is a surprise, and so a correction.
    pub fn change_motion(&mut self, entity: EntityId, change: impl FnOnce(&mut Motion)) {
        if let Some(entity) = self.simulation.scene.own_mut(entity) {
            let position = entity.motion.position;
            change(&mut entity.motion);
            entity.motion.ride.take_if(|_| entity.motion.position != position);
        }
        self.simulation.scene.sync_body(entity);
    }

    /// Adds to an entity's velocity. A ship that a client flies, and its pilot, are not affected.
    pub fn impulse(&mut self, entity: EntityId, change_m_s: Vec3) {
        self.simulation.affect(entity, Effect::Impulse(change_m_s));
    }

    /// Gives a player an ability, for good. One that it has keeps its cooldown. A character has at most 48.
    pub fn grant(&mut self, player: EntityId, ability: Ability) {
        self.change_status(player, StatusChange::Grant(ability.0.into()));
    }

    /// Takes an ability away, and its cooldown with it.
    pub fn revoke(&mut self, player: EntityId, ability: Ability) {
        self.change_status(player, StatusChange::Revoke(ability.0.into()));
    }

    /// Gives a character some of a resource, or takes some if the amount is negative. It stays within nothing and the
    /// most.
    pub fn add_resource(&mut self, character: EntityId, resource: Resource, amount: f32) {
        self.change_status(character, StatusChange::AddResource(resource.0.into(), amount));
    }

    /// Gives a player or a creature a modifier. [`Duration::MAX`] lasts until it is removed. The time counts only while
    /// the character is in the world, and on foot.
    pub fn add_modifier(&mut self, character: EntityId, modifier: Modifier, duration: Duration) {
        self.change_status(character, StatusChange::Modify(modifier.0.into(), duration));
    }

    /// Ends every stack of a modifier.
    pub fn remove_modifier(&mut self, character: EntityId, modifier: Modifier) {
        self.change_status(character, StatusChange::RemoveModifier(modifier.0.into()));
    }

    /// Knocks a character along the ground at a velocity for a time, in which it cannot steer. An upward part throws it.
    pub fn push(&mut self, character: EntityId, velocity_m_s: Vec3, duration: Duration) {
        self.change_status(character, StatusChange::Push(velocity_m_s, duration));
    }

    /// The same, at the velocity that takes it to a place in that time.
    pub fn pull(&mut self, character: EntityId, to: Vec3, duration: Duration) {
        self.change_status(character, StatusChange::Pull(to, duration));
    }

    fn change_status(&mut self, character: EntityId, change: StatusChange) {
        self.simulation.affect(character, Effect::Status(change));
    }

    /// Sends a platform that has one stop to a position and a yaw in radians, in a straight line and at up to 30 m/s.
    /// It sets off 0.5 to 0.75 s later, from wherever it is by then, so that every client predicts it. One that
    /// is on its way there already keeps its pace.
    pub fn drive_platform(&mut self, name: &str, to: Vec3, yaw: f32, duration: Duration) {
        courses::drive(self.simulation, name, to, yaw, duration);
    }

    /// Chooses which players are told of an own entity. Others are sent nothing of it. This and the next four return
    /// false if the entity is not this zone's own, or would have over 64 groups or entities in a list.
    pub fn set_visibility(&mut self, entity: EntityId, visibility: Visibility) -> bool {
        audiences::change(self.simulation, entity, |audience| audience.visibility = visibility)
    }

    /// Puts an own player in a group, or takes it out.
    pub fn set_member(&mut self, player: EntityId, group: Group, is_member: bool) -> bool {
        audiences::change(self.simulation, player, |audience| set_listed(&mut audience.groups, group, is_member))
    }

    /// Shows an owner-only field of an own entity to a group as well, or stops that.
    pub fn show_field<T: FieldType>(
        &mut self,
        entity: EntityId,
        field: Field<T>,
        group: Group,
        is_shown: bool,
    ) -> bool {
        self.check_field(field.name(), |_| true);
        let kind = self.simulation.scene.own(entity).map(|entity| &self.simulation.rules.kind(entity.kind).info);
        let Some(index) = kind.and_then(|kind| kind.field_index(field.name())) else { return false };
        audiences::change(self.simulation, entity, |audience| audience.show(group, index, is_shown))
    }

    /// Puts an own entity, such as a boss, in the near tier of all who have it in view, in any crowd; or stops that.
    pub fn set_prominent(&mut self, entity: EntityId, is_prominent: bool) -> bool {
        audiences::change(self.simulation, entity, |audience| audience.is_prominent = is_prominent)
    }

    /// Has an own player see an entity in its near tier from anywhere on the same map, unless that is hidden from it;
    /// or stops that.
    pub fn keep_in_view(&mut self, player: EntityId, entity: EntityId, is_kept: bool) -> bool {
        audiences::change(self.simulation, player, |audience| set_listed(&mut audience.kept, entity, is_kept))
    }

    /// Puts an entity somewhere else on its map. A player leaves its ship, and is snapped.
    pub fn teleport(&mut self, entity: EntityId, position: Vec3, facing: Option<Angles>) {
        self.simulation.affect(entity, Effect::Teleport(position, facing));
    }

    /// Teleports an entity to one of the map's spawn points.
    pub fn respawn(&mut self, entity: EntityId) {
        let number = rand::Rng::next_u64(self.rng());
        let spawn = self.map().spawn(number);
        self.teleport(entity, spawn.position, Some(Angles::from_radians(spawn.yaw, 0.0, 0.0)));
    }

    /// Sends a player to another map. It plays on here until that zone is ready, or [`Game::travel_failed`] says why
    /// it stays.
    pub fn travel(&mut self, player: EntityId, destination: Destination) {
        self.simulation.affect(player, Effect::Travel(destination));
    }

    /// Ends a player's session, and tells it why.
    pub fn kick(&mut self, player: EntityId, why: &str) {
        self.simulation.affect(player, Effect::Kick(Goodbye::from(Reason::Kicked).detail(why)));
    }

    /// Opens or closes a door of this map.
    pub fn set_door_open(&mut self, name: &str, is_open: bool) {
        match self.map().doors.iter().position(|door| door.name == name) {
            Some(index) => self.simulation.set_door(index as u16, is_open),
            None => self.check_door(name),
        }
    }

    /// Seats an own player in an empty ship. Returns false if the ship is taken or is another zone's, or if the player
    /// is rooted or stunned.
    pub fn board(&mut self, player: EntityId, ship: EntityId) -> bool {
        self.simulation.ships().board(player, ship)
    }

    /// Lets a seated player's client fly the ship, or returns it to the server. Returns whether that changed anything.
    pub fn set_flying(&mut self, player: EntityId, is_flying: bool) -> bool {
        self.simulation.ships().set_flying(player, is_flying)
    }

    /// Takes a player out of its ship, at the ship's place.
    pub fn disembark(&mut self, player: EntityId) {
        if self.mode(player).is_some_and(|mode| mode != Mode::Walking) {
            self.simulation.ships().disembark(player);
        }
    }

    /// Sends a message to an entity here, a ghost, or a player anywhere in the world. It arrives exactly once, even if
    /// the entity is changing zone; at most once if a server crashes. One that finds no such entity, or that
    /// [`Self::try_send`] would refuse, goes to [`Game::undelivered`].
    pub fn send(&mut self, to: EntityId, message: &G::Message) {
        if !self.try_send(to, message) {
            self.simulation.post(to, Effect::Refused(format::encode(message)));
        }
    }

    /// The same, unless too many messages wait in this zone, or for the entity's. Then it returns false.
    #[must_use]
    pub fn try_send(&mut self, to: EntityId, message: &G::Message) -> bool {
        if !self.simulation.posts.has_room_for(to) {
            self.simulation.tally.drop(DropReason::QueueFull);
            return false;
        }
        self.simulation.post(to, Effect::Message(format::encode(message)));
        true
    }

    /// Sends an own entity a message later. The timer is saved and moves with it. An entity has at most 256, and the
    /// message of one more goes to [`Game::undelivered`] at once.
    pub fn after(&mut self, delay: Duration, entity: EntityId, message: &G::Message) {
        if !self.try_after(delay, entity, message) && self.owns(entity) {
            self.simulation.post(entity, Effect::Refused(format::encode(message)));
        }
    }

    /// The same, unless the entity has 256 timers or is not this zone's own. Then it returns false.
    #[must_use]
    pub fn try_after(&mut self, delay: Duration, entity: EntityId, message: &G::Message) -> bool {
        let due = self.time().saturating_add(delay);
        let Some(entity) = self.simulation.scene.own_mut(entity) else { return false };
        let is_set = self.simulation.timers.set(entity, due, format::encode(message));
        if !is_set {
            self.simulation.tally.drop(DropReason::QueueFull);
        }
        is_set
    }

    /// Cancels those of an own entity's timers whose messages are chosen, and returns how many.
    pub fn cancel_timers(&mut self, entity: EntityId, mut is_chosen: impl FnMut(&G::Message) -> bool) -> usize {
        let Some(entity) = self.simulation.scene.own_mut(entity) else { return 0 };
        self.simulation.timers.cancel(entity, |bytes| format::decode(bytes).is_ok_and(|message| is_chosen(&message)))
    }

    /// Sends an event to a player anywhere in the world.
    ///
    /// # Panics
    /// If the event cannot be written as JSON.
    pub fn event(&mut self, player: EntityId, delivery: Delivery, event: &G::Event) {
        self.simulation.affect(player, Effect::Event(delivery, to_json(event)));
    }

    /// Sends an event to every player of this map within a distance of a point, in whichever zone. Of the unreliable
    /// ones in a crowd of over 512, a player gets only the nearest two in each tick.
    pub fn announce(&mut self, centre: Vec3, radius_m: f32, delivery: Delivery, event: &G::Event) {
        self.simulation.announce(Announcement { centre, radius_m, delivery, json: to_json(event) });
    }

    /// Runs a future off the tick, such as a request to the studio's backend, and sends `entity` the message that it
    /// gives, on a later tick. `failure` is sent instead if it panics or takes over 30 s, if 4,096 calls are under way,
    /// or if its server stops first.
    pub fn call(
        &mut self,
        entity: EntityId,
        future: impl Future<Output = G::Message> + Send + 'static,
        failure: &G::Message,
    ) {
        let now = self.time();
        let caller =
            Caller(self.simulation.calls.begin(now, self.simulation.generation, entity, format::encode(failure)));
        let future = Box::pin(async move { format::encode(&future.await) });
        self.simulation.outputs.push(Output::Call(Call { future, caller }));
    }

    /// Makes a payment on behalf of an entity, and gives `message` and the outcome to [`Game::paid`].
    ///
    /// A character or a persistent entity is saved in the ledger's own transaction. So under any crash, either the payment never happened, or
    /// the entity has all that was done to it before, and `paid` changes it exactly once. One entity's payments are
    /// made in order. If the entity is nowhere, nothing is paid, and the message goes to [`Game::undelivered`].
    pub fn pay(&mut self, entity: EntityId, payment: Payment, message: &G::Message) {
        self.simulation.affect(entity, Effect::Pay(payment, format::encode(message)));
    }

    /// Reads what any holder has, and gives that with `message` to [`Game::balances_read`] on a later tick. If the
    /// entity is gone by then, or 8,192 readings wait already, the message goes to [`Game::undelivered`].
    pub fn read_balances(&mut self, entity: EntityId, holder: impl Into<Holder>, message: &G::Message) {
        self.read(Reading { entity, holder: holder.into(), wants_uniques: false, message: format::encode(message) });
    }

    /// The same for up to 1,000 of a holder's unique items, which go to [`Game::uniques_read`].
    pub fn read_uniques(&mut self, entity: EntityId, holder: impl Into<Holder>, message: &G::Message) {
        self.read(Reading { entity, holder: holder.into(), wants_uniques: true, message: format::encode(message) });
    }

    fn read(&mut self, reading: Reading) {
        if reading.holder.is_valid() {
            self.simulation.outputs.push(Output::Reading(reading));
        } else {
            self.simulation.mistakes.note("a holder's name is empty, too long or has a NUL in it".into());
            self.simulation.post(reading.entity, Effect::Refused(reading.message));
        }
    }

    /// Asks the ledger for a transfer under a key of your own, such as the id of an order in your shop. It is not tied
    /// to the entity's state, as [`Self::pay`] is.
    ///
    /// [`Game::settled`] tells `entity` the outcome once it is certain, however long the database is away, and at its
    /// next login if a player leaves first. Transfers that wait together may be committed in any order.
    pub fn transfer(&mut self, entity: EntityId, transfer: Transfer) {
        let declared = self.simulation.rules.check_items(&transfer.moves);
        if transfer.is_valid() && declared.is_ok() {
            return self.simulation.outputs.push(Output::Transfer(entity, transfer));
        }
        if let Err(problem) = declared {
            self.simulation.mistakes.note(problem);
        }
        self.simulation.tally.add(Count::LedgerRefusals, 1);
        self.simulation.post(entity, Effect::Settled(transfer, Outcome::Invalid));
    }

    /// Sends a message to a shared actor on behalf of an entity. It takes effect exactly once, or comes back to
    /// [`Game::refused`]. It is saved with the entity as a [payment](Self::pay) is, and keeps its order with those.
    pub fn tell<A: SharedActor<Game = G>>(&mut self, entity: EntityId, key: impl Display, message: &A::Message) {
        self.change_contacts(entity, ContactChange::Tell(Address::new(A::KIND, key), format::encode(message)));
    }

    /// Has a player sent an actor's [view](SharedActor::view) now and whenever that changes, or stops that. It lasts
    /// until the player leaves the world, so renew it in [`Game::join`].
    pub fn watch<A: SharedActor<Game = G>>(&mut self, player: EntityId, key: impl Display, is_watched: bool) {
        let actor = Address::new(A::KIND, key);
        match self.simulation.rules.shared().actor(&actor).map(drop) {
            Ok(()) => self.change_contacts(player, ContactChange::Watch(actor, is_watched)),
            Err(problem) => self.simulation.mistakes.note(problem),
        }
    }

    /// Has a player sent what is published to a topic under a key, or stops that. It lasts as [`Self::watch`] does.
    pub fn subscribe(&mut self, player: EntityId, topic: Topic, key: impl Display, is_subscribed: bool) {
        match self.simulation.rules.shared().topic(topic).map(drop) {
            Ok(()) => self.change_contacts(player, ContactChange::Subscribe(TopicId::new(topic.0, key), is_subscribed)),
            Err(problem) => self.simulation.mistakes.note(problem),
        }
    }

    /// Sends an event to every subscriber on every server, unless this own entity is muted or past the topic's rate.
    /// The event touches no database, and a crash can lose it.
    pub fn publish(
        &mut self,
        speaker: EntityId,
        topic: Topic,
        key: impl Display,
        event: &G::Event,
    ) -> Result<(), Refusal> {
        let outcome = news::publish(self.simulation, speaker, topic, TopicId::new(topic.0, key), to_json(event));
        self.simulation.tally.add(if outcome.is_ok() { Count::TopicLines } else { Count::RefusedTopicLines }, 1);
        outcome
    }

    /// Keeps a player from publishing for a time, which goes on while it is offline. Zero ends a mute.
    pub fn mute(&mut self, player: EntityId, duration: Duration) {
        self.change_contacts(player, ContactChange::Mute(self.time().saturating_add(duration)));
    }

    /// Spares a player what another publishes, or ends that. It is saved. Past 256, the earliest is heard again.
    pub fn ignore(&mut self, player: EntityId, other: EntityId, is_ignored: bool) {
        self.change_contacts(player, ContactChange::Ignore(other, is_ignored));
    }

    fn change_contacts(&mut self, entity: EntityId, change: ContactChange) {
        self.simulation.affect(entity, Effect::Contact(change));
    }

    /// Adds to a counter of the game's own: the metric `tickmesh_game_counts_total`, with this `name`.
    pub fn count(&mut self, name: &'static str, amount: u64) {
        let total = self.simulation.tally.game.entry(name).or_default();
        *total = total.saturating_add(amount);
    }

    /// Has the server write the zone's last minute or so to a file, such as for a player's report, and log its name with
    /// this cause. A zone writes at most one every ten seconds.
    pub fn record(&mut self, cause: &str) {
        self.simulation.outputs.push(Output::Record(cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)].into()));
    }

    /// Sets this zone's share of a gauge of the game's own: the metric `tickmesh_game_values`, with this `name`. A zone
    /// that moves or restarts has none until it is set again.
    pub fn set_gauge(&mut self, name: &'static str, value: i64) {
        self.simulation.gauges.insert(name, value);
    }
}

//! The sample game: fighting, abilities, wolves, ships, trade, a vendor and a quest; chat, parties, guilds, mail,
//! auctions and a ranking. It is written against the public API alone.
//!
//! It runs in any world. At each marker named `ship`, `crate`, `creature`, `wolf`, `pickup`, `chest`, `vendor`, `warden`
//! or `mailbox` it puts one, and a marker named `portal` leads to the crypt. It knows the areas `shrine`, `town` and `wilds`.

mod abilities;
mod admin;
pub mod auction;
mod characters;
mod chat;
mod chest;
mod combat;
pub mod guild;
pub mod mail;
pub mod numbers;
pub mod party;
mod protocol;
mod quest;
pub mod ranking;
pub mod scripts;
pub mod swords;
mod things;
mod trade;
mod vendor;
mod wolf;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{
    AbilitySpec, Action, ActorSpec, AdminCommand, Arrival, Balances, Ballistics, CharacterData, Context, Delivery,
    EntityId, Game, Hit, KindSpec, ModifierSpec, Outcome, Refusal, Refused, ResourceSpec, Shape, Solid, TopicSpec,
    Transfer, Unique, UniqueId, Usage, Vec3, World, WorldError,
};

use crate::auction::AuctionHouse;
use crate::guild::Guild;
use crate::mail::Mailbox;
use crate::party::Party;
pub use crate::protocol::*;
use crate::ranking::Ranking;

/// How far speech carries.
const EARSHOT_M: f32 = 50.0;

/// The game's rules.
#[derive(Debug, Clone, Copy, Default)]
pub struct Frontier;

type Cx<'a> = Context<'a, Frontier>;

/// What only the server knows of an entity.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// When a player can next attack, and next call a skiff.
    attack_at: Duration,
    call_at: Duration,
    /// When a player's allowance of speech is whole again.
    rested_at: Duration,
    has_purse: bool,
    /// The offers that a player can accept.
    offers: Vec<Offer>,
    /// Where a creature belongs.
    home: Vec3,
    choices: characters::Choices,
    /// How far a player is with the warden's quest.
    pub quest: Quest,
    /// Whom a wolf hunts.
    #[serde(skip_serializing_if = "Option::is_none")]
    prey: Option<EntityId>,
    /// How often a wolf has been skinned, in all its lives.
    pub pelts: u32,
    /// The keys of a player's party and guild.
    #[serde(skip_serializing_if = "Option::is_none")]
    party: Option<EntityId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    guild: Option<String>,
    /// Kept, since a crash ends subscriptions.
    hears_world: bool,
    /// How many auctions a player has won.
    pub wins: u32,
    /// How many letters it has taken.
    pub letters: u32,
}

/// What entities tell each other, and themselves.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is handled by the function of that name")]
pub enum Message {
    Hurt { by: EntityId, damage: i64, push_m_s: Vec3 },
    Revive,
    Wander,
    Ripen,
    Take { by: EntityId },
    Expire,
    Offer(Offer),
    Whisper { from: EntityId, name: String, text: String },
    Open { by: EntityId },
    Restock,
    Buy { item: String },
    TurnIn,
    Melt,
    Reveal,
    Roam,
    Bite,
    GiveUp,
    Rest,
    Skin { by: EntityId },
    JoinedParty(EntityId),
    JoinedGuild(String),
    LeftGuild(String),
    GotMail(mail::Letter),
    Won { lot: u64, sword: UniqueId },
    Swords,
}

impl Game for Frontier {
    type State = State;
    type Command = Command;
    type Event = Event;
    type Message = Message;

    const MAX_COMMAND_BYTES: usize = 1_024;
    const COMMANDS_PER_SECOND: u32 = 10;
    const ADMITS_RELEASE_1: bool = true;
    const ELASTIC: bool = true;

    fn kinds(&self) -> Vec<KindSpec> {
        let living = |kind| KindSpec::character(kind).field(HEALTH, combat::FULL_HEALTH);
        let ship = |kind| KindSpec::body(kind, Shape::Box(Vec3::new(1.0, 0.5, 1.2)), 2_000.0).flyable(SHIP_LIMITS);
        vec![
            living(PLAYER)
                .field(NAME, String::new())
                .field(HOSTILE, false)
                .badge(HOSTILE)
                .owner_field(GOLD, 0)
                .owner_field(GEMS, 0),
            living(CREATURE).placed(),
            KindSpec::body(CRATE, Shape::Box(Vec3::splat(0.5)), 30.0).placed(),
            ship(SHIP).placed(),
            ship(SKIFF),
            KindSpec::prop(PICKUP, Shape::None).field(RIPE, true).placed(),
            KindSpec::prop(CHEST, Shape::None).field(OPENED, 0).placed_with::<chest::Loot>(),
            KindSpec::prop(VENDOR, Shape::None).field(WARES, Vec::new()).placed_with::<vendor::Shop>(),
            KindSpec::prop(WARDEN, Shape::None).placed(),
            KindSpec::projectile(FLAME, Ballistics::new(0.4, 2.0, Duration::from_secs(2))),
            KindSpec::solid(ICE, Solid::Boxes(vec![(Vec3::new(-2.5, -1.0, -0.3), Vec3::new(2.5, 2.5, 0.3))])),
            wolf::kind(),
            KindSpec::prop(MAILBOX, Shape::None).placed(),
        ]
    }

    fn resources(&self) -> Vec<ResourceSpec> {
        abilities::resources()
    }

    fn abilities(&self) -> Vec<AbilitySpec> {
        abilities::all()
    }

    fn modifiers(&self) -> Vec<ModifierSpec> {
        abilities::modifiers()
    }

    fn items(&self) -> Vec<&str> {
        ITEMS.into()
    }

    fn actors(&self) -> Vec<ActorSpec<Self>> {
        vec![
            ActorSpec::of::<Party>(),
            ActorSpec::of::<Guild>(),
            ActorSpec::of::<Mailbox>(),
            ActorSpec::of::<AuctionHouse>(),
            ActorSpec::of::<Ranking>(),
        ]
    }

    fn topics(&self) -> Vec<TopicSpec> {
        chat::topics()
    }

    fn check_world(&self, world: &World) -> Result<(), WorldError> {
        numbers::check(world)?;
        for map in &world.maps {
            for area in map.areas.iter().filter(|area| area.name == "wilds") {
                area.properties.read::<characters::Wilds>()?;
            }
            for marker in map.markers.iter().filter(|marker| marker.name == VENDOR.0) {
                let vendor::Shop { prices } = marker.properties.read()?;
                if let Some(item) = prices.keys().find(|item| !ITEMS.contains(&item.as_str())) {
                    return Err(marker.properties.error(format!("sells {item:?}, which is none of {ITEMS:?}")));
                }
            }
        }
        Ok(())
    }

    fn new_character(&self, _: &str, data: &CharacterData) -> Result<State, String> {
        characters::create(data)
    }

    fn summary(&self, state: &State) -> impl Serialize {
        characters::summary(state)
    }

    fn placed(&self, cx: &mut Cx, entity: EntityId, _: bool) {
        match cx.kind(entity) {
            Some(CREATURE) => things::settle_creature(cx, entity),
            Some(WOLF) => wolf::roam(cx, entity),
            Some(VENDOR) => vendor::open_shop(cx, entity),
            _ => {}
        }
    }

    fn stays(&self, cx: &mut Cx, player: EntityId, gone_for: Duration) -> bool {
        characters::stays(cx, player, gone_for)
    }

    fn join(&self, cx: &mut Cx, player: EntityId, arrival: Arrival) {
        cx.set(player, NAME, name_of(cx, player));
        if arrival != Arrival::Recovery {
            cx.set(player, HOSTILE, false);
        }
        abilities::teach(cx, player);
        trade::welcome(cx, player);
        let hears_world = arrival == Arrival::Recovery && cx.state(player).is_some_and(|state| state.hears_world);
        chat::listen(cx, player, hears_world);
        party::follow(cx, player, true);
        if let Some(guild) = guild::of(cx, player) {
            guild::follow(cx, player, &guild, true);
        }
    }

    fn renamed(&self, cx: &mut Cx, player: EntityId) {
        cx.set(player, NAME, name_of(cx, player));
    }

    fn input(&self, cx: &mut Cx, player: EntityId, action: &Action) {
        combat::attack(cx, player, action);
    }

    fn used(&self, cx: &mut Cx, player: EntityId, usage: &Usage) {
        abilities::used(cx, player, usage);
    }

    fn landed(&self, cx: &mut Cx, flame: EntityId, hit: Option<Hit>) {
        abilities::landed(cx, flame, hit);
    }

    fn sensed(&self, cx: &mut Cx, wolf: EntityId, player: EntityId, is_in_range: bool) {
        if is_in_range {
            wolf::notice(cx, wolf, player);
        }
    }

    fn command(&self, cx: &mut Cx, player: EntityId, command: Command) {
        match command {
            Command::Say { text } => chat::say(cx, player, text),
            Command::Whisper { to, text } => chat::whisper(cx, player, to, text),
            Command::Hostile(is_hostile) => _ = cx.set(player, HOSTILE, is_hostile),
            Command::Use => things::use_nearest(cx, player),
            Command::Portal { party } => things::take_portal(cx, player, &party),
            Command::CallShip => things::call_skiff(cx, player),
            Command::Fly(is_flying) => _ = cx.set_flying(player, is_flying),
            Command::Offer { to, give, take } => trade::offer(cx, player, to, (give, take)),
            Command::Accept { offer } => trade::accept(cx, player, offer),
            Command::Buy { item } => vendor::buy(cx, player, item),
            Command::Talk => quest::talk(cx, player),
            Command::Pray => quest::pray(cx, player),
            Command::Journal => quest::show(cx, player),
            Command::Chat { channel, text } => {
                if let Err(why) = chat::chat(cx, player, channel, text) {
                    refuse(cx, player, &why);
                }
            }
            Command::Listen(is_on) => chat::listen(cx, player, is_on),
            Command::Ignore { player: other, is_ignored } => cx.ignore(player, other, is_ignored),
            Command::Invite { player: guest } => party::invite(cx, player, guest),
            Command::JoinParty { party } => cx.tell::<Party>(player, party, &party::Message::Join),
            Command::LeaveParty => party::change(cx, player, None),
            Command::Guild { name, message } if (1..=32).contains(&name.len()) && !name.contains(char::is_control) => {
                cx.tell::<Guild>(player, name.to_lowercase(), &message);
            }
            Command::Guild { .. } => refuse(cx, player, &"a guild's name is 1 to 32 bytes of text".into()),
            Command::Mail(mail::Message::Take { .. }) if things::within_reach(cx, player, MAILBOX).is_none() => {
                refuse(cx, player, &"no mailbox is within reach".into());
            }
            Command::Mail(_) if cx.map().markers.iter().all(|marker| marker.name != MAILBOX.0) => {
                refuse(cx, player, &"there is no post here".into())
            }
            Command::Mail(message) => cx.tell::<Mailbox>(player, player, &message),
            // The house would find that out too, but at the cost of a transaction.
            Command::Auction(auction::Message::Bid { gold, .. }) if cx.balance(player, "gold") < gold.into() => {
                refuse(cx, player, &Refusal::Insufficient);
            }
            Command::Auction(message) => cx.tell::<AuctionHouse>(player, auction::HOUSE, &message),
            Command::Ranking => cx.tell::<Ranking>(player, ranking::MERCHANTS, &ranking::Message::Show),
            Command::Forge => swords::forge(cx, player),
            Command::Swords => cx.read_uniques(player, player, &Message::Swords),
        }
    }

    fn message(&self, cx: &mut Cx, to: EntityId, message: Message) {
        match message {
            Message::Hurt { by, damage, push_m_s } => combat::hurt(cx, to, by, damage, push_m_s),
            Message::Revive => combat::revive(cx, to),
            Message::Wander => things::wander(cx, to),
            Message::Ripen => _ = cx.set(to, RIPE, true),
            Message::Take { by } => things::take(cx, to, by),
            Message::Expire => things::expire(cx, to),
            Message::Offer(offer) => trade::receive(cx, to, offer),
            Message::Whisper { from, name, text } => {
                cx.event(to, Delivery::Reliable, &Event::Whispered { from, name, text });
            }
            Message::Open { by } => chest::open(cx, to, by),
            Message::Restock => vendor::count_stock(cx, to),
            Message::Melt => cx.despawn(to),
            Message::Reveal => abilities::reveal(cx, to),
            Message::Roam => wolf::roam(cx, to),
            Message::Bite => wolf::bite(cx, to),
            Message::GiveUp => wolf::give_up(cx, to),
            Message::Rest => wolf::rest(cx, to),
            Message::Skin { by } => wolf::skin(cx, to, by),
            Message::JoinedParty(party) => party::change(cx, to, Some(party)),
            Message::JoinedGuild(guild) => guild::joined(cx, to, guild),
            Message::LeftGuild(guild) => guild::left(cx, to, guild),
            Message::GotMail(letter) => note(cx, to, |state| state.letters += 1, &Event::GotMail(letter)),
            Message::Won { lot, sword } => note(cx, to, |state| state.wins += 1, &Event::Won { lot, sword }),
            // These are only ever the messages of payments and readings.
            Message::Buy { .. } | Message::TurnIn | Message::Swords => {}
        }
    }

    fn refused(&self, cx: &mut Cx, player: EntityId, refused: &Refused) {
        refuse(cx, player, &refused.why);
    }

    fn administer(
        &self,
        cx: &mut Cx,
        entity: Option<EntityId>,
        command: &AdminCommand,
    ) -> Result<impl Serialize, String> {
        admin::obey(cx, entity, command)
    }

    fn uniques_read(&self, cx: &mut Cx, player: EntityId, _: Message, uniques: &[Unique]) {
        swords::show(cx, player, uniques);
    }

    fn paid(&self, cx: &mut Cx, entity: EntityId, message: Message, outcome: Outcome) {
        match message {
            Message::Open { by } => chest::paid(cx, entity, by, outcome),
            Message::Skin { by } => wolf::paid(cx, entity, by, outcome),
            Message::TurnIn => quest::paid(cx, entity, outcome),
            Message::Take { by } => {
                cx.event(
                    by,
                    Delivery::Reliable,
                    &Event::Settled { key: format!("pickup:{entity}"), done: outcome == Outcome::Done },
                );
            }
            Message::Buy { item } => {
                cx.event(entity, Delivery::Reliable, &Event::Bought { item, done: outcome == Outcome::Done });
            }
            _ => {}
        }
    }

    fn balances_read(&self, cx: &mut Cx, vendor: EntityId, _: Message, stock: &Balances) {
        cx.set_gauge("vendor_gold", stock.get("gold").copied().unwrap_or(0));
        vendor::restock(cx, vendor, stock);
    }

    fn undelivered(&self, cx: &mut Cx, to: EntityId, message: Message) {
        if let Message::Whisper { from, .. } | Message::Offer(Offer { from, .. }) = message {
            cx.event(from, Delivery::Reliable, &Event::Offline { player: to });
        }
    }

    fn settled(&self, cx: &mut Cx, entity: EntityId, transfer: &Transfer, outcome: Outcome) {
        trade::settled(cx, entity, transfer, outcome);
    }

    fn balances_changed(&self, cx: &mut Cx, player: EntityId) {
        trade::show_balances(cx, player);
    }
}

fn refuse(cx: &mut Cx, player: EntityId, why: &Refusal) {
    cx.event(player, Delivery::Reliable, &Event::Refused { why: why.to_string() });
}

/// Changes a player's state, and tells its client.
fn note(cx: &mut Cx, player: EntityId, change: fn(&mut State), event: &Event) {
    if let Some(state) = cx.state_mut(player) {
        change(state);
    }
    cx.event(player, Delivery::Reliable, event);
}

fn name_of(cx: &Cx, player: EntityId) -> String {
    cx.name(player).unwrap_or_default().into()
}

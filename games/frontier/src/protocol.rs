//! What frontier's clients know of it: kinds, abilities, fields, buttons, commands and events.

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{
    Ability, Balances, Buttons, EntityId, Entry, Field, FlightLimits, Kind, Modifier, Resource, UniqueId, Vec3,
};

use crate::swords::Sword;
use crate::{auction, guild, mail};

/// A player's character.
pub const PLAYER: Kind = Kind("player");
/// A peaceful wanderer.
pub const CREATURE: Kind = Kind("creature");
/// A box to push about.
pub const CRATE: Kind = Kind("crate");
/// A ship that stays where it is left.
pub const SHIP: Kind = Kind("ship");
/// A ship that a player called, which goes when it is left.
pub const SKIFF: Kind = Kind("skiff");
/// A herb to pick.
pub const PICKUP: Kind = Kind("pickup");
/// It pays each character once.
pub const CHEST: Kind = Kind("chest");
/// It sells items for gold.
pub const VENDOR: Kind = Kind("vendor");
/// It gives the quest, and the reward.
pub const WARDEN: Kind = Kind("warden");
/// What a fireball launches.
pub const FLAME: Kind = Kind("flame");
/// A wall that melts.
pub const ICE: Kind = Kind("ice");
/// It hunts whoever comes near.
pub const WOLF: Kind = Kind("wolf");
/// Where letters are taken.
pub const MAILBOX: Kind = Kind("mailbox");

/// Spent by sprinting and dashing.
pub const STAMINA: Resource = Resource("stamina");
/// Spent by spells.
pub const MANA: Resource = Resource("mana");

/// Makes the sprint button tire.
pub const SPRINT: Ability = Ability("sprint");
/// The jump button, in the air.
pub const DOUBLE_JUMP: Ability = Ability("double_jump");
/// A short run in any direction.
pub const DASH: Ability = Ability("dash");
/// A step of 8 m.
pub const BLINK: Ability = Ability("blink");
/// A long jump.
pub const LEAP: Ability = Ability("leap");
/// A run that can be turned.
pub const CHARGE: Ability = Ability("charge");
/// Hurts what it hits.
pub const FIREBALL: Ability = Ability("fireball");
/// Chills whoever is aimed at.
pub const FROST: Ability = Ability("frost");
/// Roots whoever is aimed at.
pub const SNARE: Ability = Ability("snare");
/// Raises a wall of ice.
pub const WALL: Ability = Ability("wall");
/// Calls a horse. It takes a second of standing still.
pub const MOUNT: Ability = Ability("mount");
/// Hides the player for 6 s, or until it attacks.
pub const STEALTH: Ability = Ability("stealth");
/// Every ability.
pub const ABILITIES: [Ability; 12] =
    [SPRINT, DOUBLE_JUMP, DASH, BLINK, LEAP, CHARGE, FIREBALL, FROST, SNARE, WALL, MOUNT, STEALTH];

/// Until it is revived.
pub const DEAD: Modifier = Modifier("dead");
/// Slower, and twice as much so after a second frost.
pub const CHILLED: Modifier = Modifier("chilled");
/// Held where it stands.
pub const ROOTED: Modifier = Modifier("rooted");
/// On a horse.
pub const MOUNTED: Modifier = Modifier("mounted");

/// Every item of the ledger.
pub const ITEMS: [&str; 7] = ["gold", "gems", "herbs", "oil", "medals", "pelts", "sword"];

/// A player's name.
pub const NAME: Field<String> = Field::new("name");
/// From 100 down to 0, which is dead.
pub const HEALTH: Field<i64> = Field::new("health");
/// Whether a player fights. Only those who do can be hurt or pushed.
pub const HOSTILE: Field<bool> = Field::new("hostile");
/// A player's gold, which only that player sees.
pub const GOLD: Field<i64> = Field::new("gold");
/// A player's gems, which only that player sees.
pub const GEMS: Field<i64> = Field::new("gems");
/// Whether a pick-up can be taken.
pub const RIPE: Field<bool> = Field::new("ripe");
/// Whether a dead wolf can be skinned.
pub const PELT: Field<bool> = Field::new("pelt");
/// How many characters a chest has paid.
pub const OPENED: Field<i64> = Field::new("opened");
/// What a vendor sells, each item with its price.
pub const WARES: Field<Vec<(String, u32)>> = Field::new("wares");

/// Fires a ray from the eyes.
pub const SHOOT: Buttons = Buttons::game(0);
/// Strikes and knocks back whatever is just ahead.
pub const MELEE: Buttons = Buttons::game(1);
/// Throws about whatever is near the point aimed at.
pub const BLAST: Buttons = Buttons::game(2);

/// How ships may fly.
pub const SHIP_LIMITS: FlightLimits = FlightLimits::new(30.0, 25.0, 1.0);

/// A character's calling.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Class {
    #[default]
    Warrior,
    Ranger,
    Mage,
}

/// How far a character is with the warden's quest.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quest {
    /// This time.
    pub stage: Stage,
    /// How often it has been finished.
    pub done: u32,
}

/// The steps of the quest.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Talk to the warden.
    #[default]
    Open,
    /// Pray at the shrine.
    Taken,
    /// Bring the warden oil.
    Prayed,
}

/// Some of one item.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Goods {
    /// Which.
    pub item: String,
    /// How many.
    pub amount: u32,
}

/// A swap that one player has proposed to another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    /// What to accept it by.
    pub id: u64,
    /// Who proposes it.
    pub from: EntityId,
    /// What they give.
    pub give: Goods,
    /// What they want for it.
    pub take: Goods,
}

/// Whom a line of chat is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Channel {
    World,
    Guild,
    Party,
}

/// What a client can ask for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Command {
    /// Speak to everyone within 50 m.
    Say { text: String },
    /// Speak to one player, anywhere.
    Whisper { to: EntityId, text: String },
    /// Take up fighting, or give it up. Attacking takes it up too.
    Hostile(bool),
    /// Leave the ship; or else use the pick-up, chest, dead wolf, mailbox, ship or door within reach.
    Use,
    /// At a portal: enter this party's crypt, or leave it.
    Portal { party: String },
    /// Call a skiff, and sit in it.
    CallShip,
    /// Take control of the ship, or return it to the server.
    Fly(bool),
    /// Propose a swap to a player, anywhere.
    Offer { to: EntityId, give: Goods, take: Goods },
    /// Accept a swap.
    Accept { offer: u64 },
    /// Buy one of an item from the vendor within reach.
    Buy { item: String },
    /// Take the quest from the warden within reach, or turn it in.
    Talk,
    /// Pray, at the shrine.
    Pray,
    /// Ask for the journal.
    Journal,
    /// Speak to everyone in a channel.
    Chat { channel: Channel, text: String },
    /// Hear the world's channel for the rest of this session, or stop that. Speaking in it starts that too.
    Listen(bool),
    /// Hear no more of a player in any channel, or hear it again.
    Ignore { player: EntityId, is_ignored: bool },
    /// Invite a player to one's party, which this forms if need be.
    Invite { player: EntityId },
    /// Accept an invitation.
    JoinParty { party: EntityId },
    /// Leave one's party.
    LeaveParty,
    /// Deal with the guild of this name, in any letter case.
    Guild { name: String, message: guild::Message },
    /// Deal with one's own mailbox.
    Mail(mail::Message),
    /// Deal with the auction house.
    Auction(auction::Message),
    /// Ask for the ranking of merchants.
    Ranking,
    /// Have a sword made for 5 gold.
    Forge,
    /// Ask for one's swords.
    Swords,
}

/// What a client is told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Event {
    /// Someone near spoke. The text is the player's own: show it as text.
    Said { from: EntityId, name: String, text: String },
    /// Someone whispered.
    Whispered { from: EntityId, name: String, text: String },
    /// A whisper or an offer found nobody.
    Offline { player: EntityId },
    /// What the attack of the input with this number met, and whether it was past the rewind limit.
    Attacked { input: u16, met: Vec<EntityId>, clamped: bool },
    /// Someone near fired.
    Tracer { from: Vec3, to: Vec3 },
    /// The player was killed.
    Died { by: EntityId },
    /// Someone proposes a swap.
    Offered(Offer),
    /// The ledger has committed or refused the transfer with this key, which this player asked for.
    Settled { key: String, done: bool },
    /// Whether a chest had anything for the player.
    Looted { done: bool },
    /// Whether the player could pay, and the vendor had the item.
    Bought { item: String, done: bool },
    /// Whether the quest is finished.
    TurnedIn { done: bool },
    /// Where the player stands, and all that it has.
    Journal { quest: Quest, bag: Balances },
    /// A wolf has bitten the player. That hurts only one who fights.
    Bitten { by: EntityId },
    /// The player has killed a wolf.
    Killed { wolf: EntityId },
    /// The player has got a wolf's pelt.
    Skinned { wolf: EntityId },
    /// Someone spoke in a channel. The text is the player's own: show it as text.
    Chat { channel: Channel, from: EntityId, name: String, text: String },
    /// Something that the player asked for was not done.
    Refused { why: String },
    /// The player may join this party.
    Invited { party: EntityId },
    /// The player's party, each member with its health, whenever that changes.
    Party { members: Vec<(EntityId, i64)> },
    /// The player's guild, whenever that changes. Its leader is the first member.
    Guild { members: Vec<EntityId>, motto: String, gold: i64 },
    /// The names of a guild's members who are online, each with its zone.
    Roster { online: Vec<(String, String)> },
    /// A page of the player's mailbox.
    Letters(Vec<Entry<mail::Letter>>),
    /// The player has got a letter, with all that it held.
    GotMail(mail::Letter),
    /// A page of auctions.
    Lots(Vec<Entry<auction::Lot>>),
    /// The player has won an auction, and has the sword.
    Won { lot: u64, sword: UniqueId },
    /// The best ten, each with its points, and the player's own rank.
    Ranking { top: Vec<(String, i64)>, rank: Option<u64> },
    /// The player's swords.
    Swords(Vec<(UniqueId, Sword)>),
}

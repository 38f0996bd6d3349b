//! A guild with a bank. Its key is its name, and whoever joins an empty one leads it.

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{ActorContext, EntityId, Payment, Refusal, Sender, SharedActor};

use crate::{Cx, Event, Frontier, chat};

const MAX_MEMBERS: usize = 100;

/// The state of one guild.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Guild {
    /// The leader first, and each with the gold that it may take out.
    pub members: Vec<(EntityId, i64)>,
    /// What the leader has to say.
    pub motto: String,
    /// What the bank holds. It changes in the same transaction as the ledger, so the two always agree.
    pub gold: i64,
}

/// What a player can ask of a guild.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Message {
    /// Become a member, and leave any other guild.
    Join,
    /// Leave. The last member takes the bank along.
    Leave,
    /// Put gold in the bank.
    Deposit { gold: u32 },
    /// Take gold out: as the leader any, and otherwise what one has put in.
    Withdraw { gold: u32 },
    /// For the leader, or a game master.
    SetMotto { motto: String },
    /// Ask who is online, and where.
    Roster,
}

impl Guild {
    fn place_of(&self, player: EntityId) -> Result<usize, Refusal> {
        Ok(self.members.iter().position(|&(member, _)| member == player).ok_or("you are no member")?)
    }

    /// A negative amount is a withdrawal.
    fn deposit(&mut self, cx: &mut ActorContext<Self>, player: EntityId, gold: i64) -> Result<(), Refusal> {
        let place = self.place_of(player)?;
        self.members[place].1 += gold;
        self.gold += gold;
        if place > 0 && gold < 0 && self.members[place].1 < 0 {
            return Err("you have not put in so much".into());
        }
        let (from, to) = if gold > 0 { (player.into(), cx.holder()) } else { (cx.holder(), player.into()) };
        cx.pay(Payment::new("bank").pass(from, to, "gold", gold.abs()))
    }
}

impl SharedActor for Guild {
    type Game = Frontier;
    type Message = Message;
    const KIND: &'static str = "guild";

    fn handle(&mut self, cx: &mut ActorContext<Self>, message: Message) -> Result<(), Refusal> {
        match message {
            Message::Join if self.place_of(cx.player()?).is_ok() => {}
            Message::Join if self.members.len() >= MAX_MEMBERS => return Err("the guild is full".into()),
            Message::Join => {
                self.members.push((cx.player()?, 0));
                cx.send(cx.player()?, &crate::Message::JoinedGuild(cx.key().into()));
            }
            _ if self.members.is_empty() => return Err("there is no such guild".into()),
            Message::Leave => {
                let player = cx.player()?;
                if self.members.len() == 1 {
                    self.deposit(cx, player, -self.gold)?;
                    self.motto.clear();
                }
                self.members.remove(self.place_of(player)?);
                cx.send(player, &crate::Message::LeftGuild(cx.key().into()));
            }
            Message::Deposit { gold } => self.deposit(cx, cx.player()?, gold.into())?,
            Message::Withdraw { gold } => self.deposit(cx, cx.player()?, -i64::from(gold))?,
            Message::SetMotto { motto } if cx.sender() == Sender::Operator || self.place_of(cx.player()?)? == 0 => {
                self.motto = motto;
            }
            Message::SetMotto { .. } => return Err("only the leader can do that".into()),
            Message::Roster => {
                self.place_of(cx.player()?)?;
                let members = cx.players(self.members.iter().map(|&(member, _)| member))?;
                let online = members.into_iter().filter_map(|member| Some((member.name, member.zone?))).collect();
                cx.event(cx.player()?, &Event::Roster { online });
            }
        }
        Ok(())
    }

    fn view(&self) -> Option<Event> {
        let members = self.members.iter().map(|&(member, _)| member).collect();
        Some(Event::Guild { members, motto: self.motto.clone(), gold: self.gold })
    }
}

pub(crate) fn of(cx: &Cx, player: EntityId) -> Option<String> {
    cx.state(player)?.guild.clone()
}

pub(crate) fn joined(cx: &mut Cx, player: EntityId, guild: String) {
    if let Some(old) = of(cx, player).filter(|old| *old != guild) {
        cx.tell::<Guild>(player, &old, &Message::Leave);
        left(cx, player, old);
    }
    if let Some(state) = cx.state_mut(player) {
        state.guild = Some(guild.clone());
    }
    follow(cx, player, &guild, true);
}

pub(crate) fn left(cx: &mut Cx, player: EntityId, guild: String) {
    follow(cx, player, &guild, false);
    if let Some(state) = cx.state_mut(player) {
        state.guild.take_if(|own| *own == guild);
    }
}

pub(crate) fn follow(cx: &mut Cx, player: EntityId, guild: &str, is_following: bool) {
    cx.watch::<Guild>(player, guild, is_following);
    cx.subscribe(player, chat::GUILD, guild, is_following);
}

//! A merchant, who strolls about the town and deals with all that is shared. In a world with no mailbox it only walks.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use tickmesh_client::{Buttons, Controls, Vec3};
use tickmesh_core::game::UniqueId;
use tickmesh_lab::{Frame, Legs, Script, Walk};

use crate::auction::{self, Lot};
use crate::{Channel, Command, Event, MAILBOX, NAME, guild, mail};

const DEAL_INTERVAL: Duration = Duration::from_millis(600);
/// The town's square, where four zones meet.
const SQUARE_M: f32 = 10.0;
const NEAR_M: f32 = 1.5;
/// With a guild for about so many bots, none is full.
const GUILD_SIZE: usize = 20;

#[derive(Default)]
pub(super) struct Merchant {
    deal_at: Duration,
    stroll: Option<Vec3>,
    guild: Option<String>,
    is_member: bool,
    swords: Vec<UniqueId>,
    lots: Vec<Lot>,
    letters: Vec<u64>,
    /// The auctions and letters that it has counted. After a crash it may be told of one again.
    counted: BTreeSet<u64>,
    legs: Legs,
    walk: Walk,
}

impl Merchant {
    fn choose_deal(&mut self, frame: &mut Frame) -> Option<Command> {
        let guilds = 2 + frame.company.len() / GUILD_SIZE;
        let name = self.guild.get_or_insert_with(|| format!("Guild {}", frame.rng.random_range(0..guilds))).clone();
        let gold = frame.rng.random_range(1..20);
        Some(match frame.rng.random_range(0..20) {
            0..=2 if !self.is_member => {
                self.guild = Some(format!("Guild {}", frame.rng.random_range(0..guilds)));
                Command::Guild { name: self.guild.clone()?, message: guild::Message::Join }
            }
            0 => Command::Guild { name, message: guild::Message::Deposit { gold } },
            1 => Command::Guild { name, message: guild::Message::Withdraw { gold } },
            2 => Command::Guild { name, message: guild::Message::Roster },
            3 | 4 => Command::Swords,
            5 | 6 => {
                let Some(sword) = self.swords.pop() else {
                    return frame.rng.random_bool(0.2).then_some(Command::Forge);
                };
                Command::Auction(auction::Message::List { sword, gold, seconds: frame.rng.random_range(3..12) })
            }
            7..=9 => Command::Auction(auction::Message::Browse { after: None }),
            10..=13 => {
                let lot = self.lots.choose(frame.rng)?;
                Command::Auction(auction::Message::Bid { lot: lot.id, gold: lot.gold + gold })
            }
            14 => {
                let to = frame.client.entities().filter_map(|entity| entity.get(NAME)).choose(frame.rng)?;
                Command::Mail(mail::Message::Send { to, text: "With thanks".into(), gold, sword: self.swords.pop() })
            }
            15 => Command::Mail(mail::Message::List { after: None }),
            16 => Command::Ranking,
            17 if frame.rng.random_bool(0.1) => Command::Invite { player: *frame.company.choose(frame.rng)? },
            _ => {
                let channel = *[Channel::World, Channel::Guild, Channel::Party].choose(frame.rng)?;
                Command::Chat { channel, text: "Swords for sale".into() }
            }
        })
    }
}

impl Script for Merchant {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let markers = frame.client.surroundings().map_or(&[][..], |it| &it.map.markers);
        let Some(mailbox) = markers.iter().find(|marker| marker.name == MAILBOX.0).map(|marker| marker.position) else {
            return self.walk.frame(frame);
        };
        let here = frame.client.predicted().unwrap_or_default().position_m().as_vec3();
        let is_at_mailbox = here.distance(mailbox) < NEAR_M;
        if frame.now >= self.deal_at {
            self.deal_at = frame.now + DEAL_INTERVAL.mul_f32(frame.rng.random_range(0.5..1.5));
            let take =
                self.letters.pop_if(|_| is_at_mailbox).map(|letter| Command::Mail(mail::Message::Take { letter }));
            if let Some(command) = take.or_else(|| self.choose_deal(frame)) {
                frame.command(&command);
            }
        }
        if !self.letters.is_empty() {
            return if is_at_mailbox { Controls::default() } else { self.legs.to(frame, mailbox, Buttons::NONE) };
        }
        self.stroll.take_if(|place| place.distance(here) < NEAR_M);
        let mut side_m = || frame.rng.random_range(-SQUARE_M..SQUARE_M);
        let place = *self.stroll.get_or_insert_with(|| Vec3::new(side_m(), mailbox.y, side_m()));
        self.legs.to(frame, place, Buttons::NONE)
    }

    fn event(&mut self, frame: &mut Frame, event: &tickmesh_client::Event) {
        match super::game_event(event) {
            Some(Event::Guild { .. }) => self.is_member = true,
            Some(Event::Swords(swords)) => self.swords = swords.into_iter().map(|(id, _)| id).collect(),
            Some(Event::Lots(lots)) => self.lots = lots.into_iter().map(|entry| entry.value).collect(),
            Some(Event::Letters(letters)) => self.letters = letters.iter().map(|entry| entry.value.id).collect(),
            Some(Event::Won { lot, .. }) => frame.score.sales += u64::from(self.counted.insert(lot)),
            Some(Event::GotMail(letter)) => frame.score.mails += u64::from(self.counted.insert(letter.id)),
            Some(Event::Invited { party }) => _ = frame.command(&Command::JoinParty { party }),
            Some(Event::Chat { .. }) => frame.count("chat_lines", 1),
            Some(Event::Refused { why }) => {
                frame.count("refusals", 1);
                // It is in another guild from an earlier session, and joins one that it knows.
                self.is_member &= why != "you are no member" && why != "there is no such guild";
            }
            _ => {}
        }
    }
}

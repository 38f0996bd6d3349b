//! What an operator can ask of a zone, and see of it.

use std::collections::BTreeMap;
use std::time::Duration;

use glam::Vec3;
use tickmesh_wire::EntityId;
use tickmesh_wire::message::ToClient;

use super::login::Logins;
use super::parts::Parts;
use crate::format::Epoch;
use crate::format::effect::Effect;
use crate::format::order::{Order, PlayerReport};
use crate::format::travel::Destination;
use crate::session::{Mail, Relief};
use crate::simulation::rules::{Kind, Rules};
use crate::simulation::{Change, Entity, Player, Revival};

/// Carries out an order, and reports the players that it concerned.
pub(super) fn obey(order: &Order, parts: &mut Parts, logins: &mut Logins) -> Vec<PlayerReport> {
    let is_concerned = |(id, player): &(EntityId, &Player)| match order {
        Order::Report(one) | Order::Kick(one, _) => one.is_none_or(|one| one == *id),
        Order::Teleport(one, ..) | Order::Balances(one, _) => one == id,
        Order::KickAccount(account, _) => account == player.account(),
        Order::Evacuate(zone) => *zone == parts.outbox.zone(),
        Order::Broadcast(_) | Order::Save => true,
    };
    let players = parts.simulation.players().iter().filter(is_concerned);
    let reports: Vec<_> = players.filter_map(|(id, player)| report(id, player, parts)).collect();
    match order {
        Order::Save => parts.checkpoints.save_soon(),
        Order::KickAccount(account, goodbye) => logins.kick(account, goodbye),
        _ => {}
    }
    for &PlayerReport { id, .. } in &reports {
        let Parts { simulation, roster, .. } = parts;
        match order.clone() {
            Order::Kick(_, goodbye) | Order::KickAccount(_, goodbye) => {
                simulation.apply(Change::Affect(id, Effect::Kick(goodbye)))
            }
            Order::Teleport(_, map, position) => {
                simulation
                    .apply(Change::Affect(id, Effect::Travel(Destination::Map { map, position: Some(position) })));
            }
            Order::Balances(_, balances) => simulation.apply(Change::Affect(id, Effect::Balances(balances))),
            Order::Evacuate(_) => simulation.apply(Change::Affect(id, Effect::Travel(Destination::Exit))),
            Order::Broadcast(text) => roster.send(id, Mail::Tell(Box::new(ToClient::Broadcast(text)))),
            Order::Report(_) | Order::Save => {}
        }
    }
    reports
}

fn report(id: EntityId, player: &Player, parts: &Parts) -> Option<PlayerReport> {
    let link = parts.roster.report_of(id)?;
    Some(PlayerReport {
        id,
        account: player.account().into(),
        name: player.name().into(),
        zone: parts.outbox.zone(),
        map: parts.simulation.site().map_index(),
        position: parts.simulation.scene().get(id)?.position(),
        gateway: parts.roster.link_of(id)?.gateway,
        silence: link.silence,
        link: link.totals.packets,
        buffer_ticks: link.buffer_ticks,
        starved_ticks: link.totals.starved_ticks,
        corrections: link.totals.corrections,
        budget_bytes_s: link.budget_bytes_s,
        used_bytes_s: link.used_bytes_s,
        visible: link.visible,
        recent: Some(link.recent),
    })
}

/// An entity that a zone owns.
#[derive(Debug, Clone, Copy)]
pub struct Owned {
    /// Which.
    pub id: EntityId,
    /// Of which kind.
    pub kind: Kind,
    /// The age of that ownership.
    pub epoch: Epoch,
    /// Where it is.
    pub position: Vec3,
    /// Whether checkpoints have it.
    pub is_saved: bool,
    /// Whether it waits to respawn.
    pub is_absent: bool,
    /// Set if this run of the zone made it from its row.
    pub revival: Option<Revival>,
}

impl Owned {
    pub(super) fn of(entity: &Entity, rules: &Rules) -> Self {
        let Entity { id, epoch, revival, .. } = *entity;
        Self {
            id,
            kind: rules.kind(entity.kind).kind,
            epoch,
            position: entity.position(),
            is_saved: entity.is_saved(rules),
            is_absent: entity.returns_at.is_some(),
            revival,
        }
    }
}

/// How much a zone holds.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Census {
    /// The round trip and buffer depth of each player.
    pub links: Vec<(Duration, u16)>,
    /// Its own entities, players included.
    pub entities: usize,
    /// Those of them that sleep, or wait to respawn.
    pub sleepers: usize,
    /// Its neighbours' entities.
    pub ghosts: usize,
    /// Its saved entities that it could not load.
    pub unloadable: usize,
    /// What it has given up in order to hold its tick.
    pub relief: Relief,
    /// The game's own.
    pub gauges: BTreeMap<&'static str, i64>,
    /// The length of each of its queues, in the order of [`Self::QUEUES`].
    pub queues: [usize; 5],
}

impl Census {
    /// The names of the queues.
    pub const QUEUES: [&str; 5] = ["logins", "posts", "mail", "transfers", "unsaved_rows"];

    pub(super) fn of(parts: &Parts, logins: &Logins) -> Self {
        let Parts { simulation, roster, border, checkpoints, transfers, commits, readings, .. } = parts;
        let reports = simulation.players().iter().filter_map(|(id, _)| roster.report_of(id));
        let sleepers = simulation.scene().sleeping();
        let entities = simulation.scene().iter_own().count() + sleepers;
        let posts = simulation.queued_posts() + border.seeking_len();
        Self {
            links: reports.map(|report| (report.totals.packets.round_trip, report.buffer_ticks)).collect(),
            entities,
            sleepers,
            ghosts: simulation.scene().len() - entities,
            unloadable: checkpoints.unloadable(),
            relief: parts.strain.relief(),
            gauges: simulation.gauges().clone(),
            queues: [
                logins.len(),
                posts,
                border.mail_len(),
                transfers.len() + commits.len() + readings.len(),
                checkpoints.saver().len(),
            ],
        }
    }
}

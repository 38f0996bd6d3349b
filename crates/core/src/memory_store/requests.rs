//! Answers what concerns shared actors.

use tickmesh_wire::EntityId;

use super::MemoryStore;
use crate::format::actor::Address;
use crate::format::actor_storage::{
    ActorReply, ActorRequest, Commit, Fact, MAX_LOADED, MAX_NAMESAKES, Query, StoredPlayer,
};
use crate::format::ledger::Holder;
use crate::format::storage::{Exchange, Exchanged, Poll, Polled};

impl MemoryStore {
    /// Answers a server's shared actors.
    pub fn execute_for_actors(&mut self, request: ActorRequest) -> ActorReply {
        match request {
            ActorRequest::Due { kinds, now_us } => ActorReply::Due(self.actors.due(&kinds, now_us)),
            ActorRequest::Load { address, until_us } => {
                let messages = self.actors.waiting(&address, until_us).take(MAX_LOADED).cloned().collect();
                ActorReply::Loaded(self.actors.actor(&address), messages)
            }
            ActorRequest::Read(address, queries) => {
                ActorReply::Facts(queries.into_iter().map(|query| self.read(&address, query)).collect())
            }
            ActorRequest::Commit(commit) => self.commit(*commit),
        }
    }

    fn read(&self, actor: &Address, query: Query) -> Fact {
        let all = self.names.keys().filter_map(|&id| self.player(id));
        match query {
            Query::Row { collection, key } => {
                Fact::Rows(self.actors.row(actor, collection, &key).into_iter().cloned().collect())
            }
            Query::Page(page) => Fact::Rows(self.actors.page(actor, &page)),
            Query::AtLeast { collection, score } => {
                Fact::Count(self.actors.rows(actor, &collection).filter(|row| row.cursor.score >= score).count() as u64)
            }
            Query::Balances(holder) => Fact::Balances(self.ledger.balances_of(&holder)),
            Query::Unique(id) => Fact::Uniques(self.ledger.unique(id).into_iter().cloned().collect()),
            Query::Uniques(holder) => Fact::Uniques(self.ledger.uniques_of(&holder)),
            Query::Named(name) => {
                let mut found: Vec<_> = all.filter(|it| it.name.to_lowercase() == name.to_lowercase()).collect();
                found.sort_by_key(|player| player.name != name);
                found.truncate(MAX_NAMESAKES);
                Fact::Players(found)
            }
            Query::Players(ids) => Fact::Players(all.filter(|player| ids.contains(&player.id)).collect()),
            Query::Online { after, limit } => {
                Fact::Players(all.filter(|player| player.id > after && player.zone.is_some()).take(limit).collect())
            }
        }
    }

    fn player(&self, id: EntityId) -> Option<StoredPlayer> {
        let ((account, name), row) = (self.names.get(&id)?.clone(), self.rows.get(&id)?);
        let zone = self.cluster.zones.get(&row.zone).filter(|zone| zone.epoch.generation == row.zone_generation);
        Some(StoredPlayer { id, account, name, zone: row.session.and(zone).map(|zone| (row.zone, zone.map)) })
    }

    fn commit(&mut self, commit: Commit) -> ActorReply {
        if self.actors.actor(&commit.address).version != commit.version && !self.skips_compare_and_swap {
            return ActorReply::Conflict;
        } else if let Err((index, outcome)) = self.ledger.commit(&commit.transfers, 0) {
            return ActorReply::Unpaid(index, outcome);
        }
        let news = self.ledger.news(&commit.transfers);
        self.actors.apply(commit);
        ActorReply::Committed(news)
    }

    pub(super) fn poll(&self, poll: Poll) -> Polled {
        let if_behind = |&(id, versions): &(EntityId, i64)| {
            let balances = self.ledger.balances_of(&Holder::Character(id));
            (balances.iter().map(|balance| balance.version).sum::<i64>() > versions).then_some((id, balances))
        };
        Polled { balances: poll.balances.iter().filter_map(if_behind).collect(), ..self.actors.poll(poll) }
    }

    pub(super) fn exchange(&mut self, exchanges: Vec<Exchange>) -> Exchanged {
        let mut found = Exchanged::default();
        for mut exchange in exchanges {
            let id = exchange.entity;
            if let Some(row) = exchange.row.take() {
                let stored = self.rows.entry(id).or_insert_with(|| row.clone());
                if stored.epoch.generation > row.epoch.generation && !self.unfenced {
                    found.outdated.push(id);
                    continue;
                } else if (stored.epoch, stored.tick) <= (row.epoch, row.tick) {
                    *stored = row;
                }
            }
            if self.actors.exchange(exchange) {
                found.refused.push(id);
            }
        }
        found
    }
}

//! The ledger's rules in memory.

use std::collections::{BTreeMap, BTreeSet};

use tickmesh_wire::EntityId;

use crate::format::actor_storage::ActorTransfer;
use crate::format::ledger::{Balance, Holder, MAX_AMOUNT, Outcome, Transfer};
use crate::format::storage::{Reply, TransferRequest};
use crate::format::unique::{MAX_LISTED, Unique, UniqueId, UniqueMove};

#[derive(Debug)]
enum Key {
    Committed { nonce: u64, transfer: Transfer },
    Refused,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    keys: BTreeMap<String, Key>,
    once: BTreeSet<String>,
    uniques: BTreeMap<UniqueId, Unique>,
    balances: BTreeMap<Holder, BTreeMap<String, Balance>>,
}

impl Ledger {
    pub(super) fn committed(&self) -> impl Iterator<Item = &Transfer> {
        self.keys
            .values()
            .filter_map(|key| if let Key::Committed { transfer, .. } = key { Some(transfer) } else { None })
    }

    pub(super) fn balances(&self) -> impl Iterator<Item = (&Holder, &Balance)> {
        self.balances.iter().flat_map(|(holder, items)| items.values().map(move |balance| (holder, balance)))
    }

    pub(super) fn balances_of(&self, holder: &Holder) -> Vec<Balance> {
        self.balances.get(holder).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    pub(super) fn balance(&self, holder: &Holder, item: &str) -> Option<&Balance> {
        self.balances.get(holder)?.get(item)
    }

    pub(super) fn knows(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    pub(super) fn uniques(&self) -> impl Iterator<Item = &Unique> {
        self.uniques.values()
    }

    pub(super) fn unique(&self, id: UniqueId) -> Option<&Unique> {
        self.uniques.get(&id)
    }

    pub(super) fn uniques_of(&self, holder: &Holder) -> Vec<Unique> {
        self.uniques().filter(|unique| unique.holder == *holder).take(MAX_LISTED).cloned().collect()
    }

    pub(super) fn transfer(&mut self, TransferRequest { transfer, nonce, once, .. }: TransferRequest) -> Reply {
        let one = [ActorTransfer { transfer, once }];
        let key = &one[0].transfer.key;
        let outcome = match self.keys.get(key) {
            Some(Key::Refused) => Outcome::Insufficient,
            Some(Key::Committed { nonce: first, .. }) if *first == nonce => Outcome::Done,
            Some(Key::Committed { .. }) => Outcome::AlreadyDone,
            None => self.commit(&one, nonce).map_or_else(|(_, outcome)| outcome, |()| Outcome::Done),
        };
        if outcome == Outcome::Insufficient {
            self.keys.insert(key.clone(), Key::Refused);
        }
        Reply::Transferred(outcome, if outcome == Outcome::Done { self.news(&one) } else { Vec::new() })
    }

    /// What the characters in some transfers now have of the items in those.
    pub(super) fn news(&self, transfers: &[ActorTransfer]) -> Vec<(EntityId, Balance)> {
        let changed: BTreeSet<_> = transfers.iter().flat_map(|one| one.transfer.changes().into_keys()).collect();
        let news = changed.into_iter().filter_map(|(holder, item)| match holder {
            Holder::Character(id) => Some((*id, self.balance(holder, item)?.clone())),
            _ => None,
        });
        news.collect()
    }

    /// Commits new transfers in order, or else none, and then names the first that cannot be made.
    pub(super) fn commit(&mut self, transfers: &[ActorTransfer], nonce: u64) -> Result<(), (usize, Outcome)> {
        let (mut once, mut amounts, mut uniques) = (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
        for (index, ActorTransfer { transfer, once: name }) in transfers.iter().enumerate() {
            if name.as_ref().is_some_and(|name| self.once.contains(name) || !once.insert(name.clone())) {
                return Err((index, Outcome::AlreadyDone));
            }
            for ((holder, item), gain) in transfer.changes() {
                let amount =
                    amounts.entry((holder, item)).or_insert(self.balance(holder, item).map_or(0, |it| it.amount));
                *amount += gain;
                if !(0..=MAX_AMOUNT).contains(amount) {
                    return Err((index, Outcome::Insufficient));
                }
            }
            for one in &transfer.uniques {
                let moved = move_unique(uniques.get(&one.id).or(self.uniques.get(&one.id)), one);
                uniques.insert(one.id, moved.ok_or((index, Outcome::Insufficient))?);
            }
        }
        for ((holder, item), amount) in amounts {
            let empty = Balance { item: item.into(), amount: 0, version: 0 };
            let balance = self.balances.entry(holder.clone()).or_default().entry(item.into()).or_insert(empty);
            balance.amount = amount;
            balance.version += 1;
        }
        self.once.extend(once);
        self.uniques.extend(uniques);
        for ActorTransfer { transfer, .. } in transfers {
            self.keys.insert(transfer.key.clone(), Key::Committed { nonce, transfer: transfer.clone() });
        }
        Ok(())
    }
}

/// An item after a move, unless the move cannot be made.
fn move_unique(before: Option<&Unique>, UniqueMove { id, from, to, item, json }: &UniqueMove) -> Option<Unique> {
    match (before, item) {
        (None, Some(item)) => Some(Unique::new(*id, item.clone(), to.clone(), json.clone()?)),
        (Some(before), None) if before.holder == *from => {
            Some(Unique::new(*id, before.item.clone(), to.clone(), json.as_ref().unwrap_or(&before.json).clone()))
        }
        _ => None,
    }
}

//! Transfers that carry their entity's row, or that may happen only once.

use tickmesh_core::format::ledger::{Holder, Move, Outcome, Transfer};
use tickmesh_core::format::storage::{Checkpoint, Doors, Fence, NewInstance, Reply, Request, Row, TransferRequest};
use tickmesh_core::format::ticket::SessionId;
use tickmesh_wire::ZoneId;

use crate::db::{A, B, Db, row};

/// Gives a row's character gold, or with a negative amount takes it.
async fn pay(db: &Db, nonce: u64, amount: i64, once: Option<&str>, row: Row) -> Option<Outcome> {
    let own = Holder::Character(row.id);
    let (from, to) = if amount > 0 { (Holder::World, own) } else { (own, Holder::World) };
    let transfer = Transfer::new(nonce.to_string(), vec![Move { from, to, item: "gold".into(), amount: amount.abs() }]);
    let request = TransferRequest { transfer, nonce, asker: Some(row.id), once: once.map(Into::into), row: Some(row) };
    match db.ask(A, Request::Transfer(Box::new(request))).await {
        Reply::Transferred(outcome, _) => Some(outcome),
        Reply::Outdated => None,
        other => panic!("{other:?}"),
    }
}

pub(crate) async fn a_row_is_saved_with_its_payment_unless_the_stored_one_is_newer(db: &Db) {
    let id = db.create("ada").await;
    let saved = async || db.load(id).await.row.saved.unwrap();
    assert_eq!(pay(db, 1, 5, None, row(id, A, (0, 0, 10), "first")).await, Some(Outcome::Done));
    assert_eq!(pay(db, 2, -9, None, row(id, A, (0, 0, 11), "refused")).await, Some(Outcome::Insufficient));
    assert_eq!(pay(db, 3, 5, None, row(id, A, (0, 0, 9), "older")).await, Some(Outcome::Done));
    assert_eq!((saved().await, db.gold(id).await), ("first".into(), 10));
}

pub(crate) async fn a_payment_from_before_a_recovery_is_never_committed(db: &Db) {
    let id = db.create("ada").await;
    db.ask(B, Request::Claim { character: id, generation: 0, session: SessionId(1), last_hop: None }).await;
    assert_eq!(pay(db, 1, 5, None, row(id, A, (0, 0, 10), "lost")).await, None);
    assert_eq!((db.load(id).await.row.saved, db.gold(id).await), (None, 0));
    assert_eq!(pay(db, 1, 5, None, row(id, A, (1, 0, 20), "asked again")).await, Some(Outcome::Done));
}

pub(crate) async fn only_success_uses_up_a_once_and_a_repeat_gets_its_first_answer(db: &Db) {
    let id = db.create("ada").await;
    let buy = async |nonce| pay(db, nonce, -5, Some("prize"), row(id, A, (0, 0, nonce), "state")).await.unwrap();
    assert_eq!(buy(1).await, Outcome::Insufficient);
    db.pay("wages", 1, &[(&Holder::World, &Holder::Character(id), 100)]).await;
    for _ in 0..2 {
        assert_eq!(
            [buy(1).await, buy(2).await, buy(3).await],
            [Outcome::Insufficient, Outcome::Done, Outcome::AlreadyDone]
        );
    }
    assert_eq!(db.gold(id).await, 95);
    let nothing = TransferRequest::new(Transfer::new("nothing", Vec::new()), 1, None);
    assert_eq!(db.ask(A, Request::Transfer(Box::new(nothing))).await, Reply::Transferred(Outcome::Done, Vec::new()));
}

pub(crate) async fn a_named_holder_can_be_read(db: &Db) {
    let stash = Holder::named("stash", "o'hara");
    db.pay("gift", 1, &[(&Holder::World, &stash, 7)]).await;
    let Reply::Balances(balances) = db.ask(A, Request::Balances(stash)).await else { panic!() };
    assert_eq!(Vec::from_iter(balances.iter().map(|it| (&*it.item, it.amount))), [("gold", 7)]);
}

pub(crate) async fn an_instance_is_told_its_key(db: &Db) {
    let (zone, key) = (ZoneId(1 << 52), Some("龍\0'party".to_owned()));
    let instance = NewInstance {
        zone,
        key: key.clone(),
        map: 1,
        world: Default::default(),
        opener: None,
        max_instances: 1,
        max_per_player: 1,
    };
    db.ask(A, Request::OpenInstance(instance)).await;
    db.restart(zone, 0).await;
    let doors = Doors { instance: Some(zone), wants_open: true, ..Doors::default() };
    let found = db.checkpoint(Fence { zone, generation: 3 }, Checkpoint { doors, ..Checkpoint::default() }).await;
    assert_eq!(found.instance_key, key);
}

suite!(
    all [
        a_row_is_saved_with_its_payment_unless_the_stored_one_is_newer
        a_payment_from_before_a_recovery_is_never_committed
        only_success_uses_up_a_once_and_a_repeat_gets_its_first_answer
        a_named_holder_can_be_read
        an_instance_is_told_its_key
    ]
    sql []
);

//! Zones' loads, claims and checkpoints.

use tickmesh_core::Epoch;
use tickmesh_core::format::ledger::{Holder, Move, Transfer};
use tickmesh_core::format::storage::{
    Character, Checkpoint, Checkpointed, Fence, Reply, Request, Row, TransferRequest,
};
use tickmesh_core::format::ticket::SessionId;
use tickmesh_store::Ban;
use tickmesh_wire::{EntityId, ZoneId};

use crate::db::{A, B, CRATE, Db, character_row, row, run_sql};

pub(crate) async fn a_slow_save_that_lands_after_a_handoff_or_a_login_is_refused(db: &Db) {
    let id = db.create("Ærø 龍 '; --").await;
    db.save(B, vec![row(id, B, (0, 1, 5), "moved on")]).await;
    assert_eq!(db.save(A, vec![row(id, A, (0, 0, 9), "late")]).await, Checkpointed::default());
    db.save(B, vec![row(id, B, (0, 1, 4), "earlier")]).await;
    assert_eq!(
        (db.load(id).await.row, db.load(id).await.name),
        (row(id, B, (0, 1, 5), "moved on"), "Ærø 龍 '; --".into())
    );

    let stale = Request::Claim { character: id, generation: 0, session: SessionId(7), last_hop: Some(0) };
    assert_eq!(db.ask(A, stale).await, Reply::Character(None), "it has been saved at a later hop since it was read");

    let claim = |session| {
        db.ask(A, Request::Claim { character: id, generation: 0, session: SessionId(session), last_hop: Some(1) })
    };
    // A repeat raises no generation, and a rival that read the same row loses.
    for _ in 0..2 {
        let Reply::Character(Some(Character { row, .. })) = claim(7).await else { panic!("it is refused") };
        assert_eq!((row.epoch, row.zone), (Epoch::new(1), A.zone));
    }
    assert_eq!(claim(9).await, Reply::Character(None));
    assert_eq!(db.save(B, vec![row(id, B, (0, 9, 99), "fenced")]).await.fenced, [(id, 1)]);
    assert_eq!(db.load(id).await.row.saved.unwrap(), "moved on");
}

async fn a_deposed_zone_changes_nothing_and_its_heir_adopts_its_entities(db: &Db) {
    let (id, gone) = (db.create("a").await, EntityId(CRATE.0 + 1));
    db.save(A, vec![row(CRATE, A, (0, 3, 1), "crate"), Row { saved: None, ..row(gone, A, (0, 0, 1), "") }]).await;
    db.restart(A.zone, A.generation).await;
    db.restart(A.zone, A.generation).await;
    let transfer = Transfer::new(
        "k",
        vec![Move { from: Holder::World, to: Holder::Character(id), item: "gold".into(), amount: 1 }],
    );
    for request in [
        Request::Checkpoint(Checkpoint {
            rows: vec![row(CRATE, A, (9, 9, 9), "stale")],
            populated: true,
            ..Default::default()
        }),
        Request::Claim { character: id, generation: 0, session: SessionId(1), last_hop: None },
        Request::Transfer(Box::new(TransferRequest::new(transfer, 1, Some(id)))),
        Request::CloseInstance,
    ] {
        assert_eq!(db.ask(A, request).await, Reply::Deposed);
    }
    let heir = Fence { generation: 3, ..A };
    let adopt = db.save(heir, Vec::new()).await.orphans;
    // The second time is as if the first answer were lost.
    for _ in 0..2 {
        let found =
            db.checkpoint(heir, Checkpoint { adopt: adopt.clone(), max_orphans: 9, ..Default::default() }).await;
        assert_eq!((found.adopted, found.orphans), (vec![row(CRATE, heir, (1, 0, 1), "crate")], vec![]));
        assert_eq!((found.populated, db.gold(id).await), (false, 0));
    }
}

async fn what_a_crash_left_of_an_unfinished_populate_is_removed_and_a_finished_one_is_adopted(db: &Db) {
    let own = |fence: Fence| EntityId(u64::from(fence.generation) << 32 | 1);
    db.save(A, vec![row(own(A), A, (0, 0, 1), "spawned"), row(CRATE, A, (0, 1, 1), "came")]).await;
    let rows = vec![row(own(B), B, (0, 0, 1), "spawned")];
    db.checkpoint(B, Checkpoint { rows, populated: true, ..Checkpoint::default() }).await;
    for (fence, generation, kept) in [(A, 3, CRATE), (B, 4, own(B))] {
        db.restart(fence.zone, fence.generation).await;
        let heir = Fence { generation, ..fence };
        while db.save(heir, Vec::new()).await.is_clearing {}
        assert_eq!(Vec::from_iter(db.adopt(heir).await.adopted.iter().map(|row| row.id)), [kept]);
    }
}

async fn a_checkpoint_names_the_banned(db: &Db) {
    let ids = [db.create("a").await, db.create("b").await, db.create("c").await];
    for (account, until_ms) in [("a", None), ("b", Some(1))] {
        db.store().access().ban(&Ban { account: account.into(), reason: "why".into(), until_ms }).await.unwrap();
    }
    let rows = ids.into_iter().zip(["a", "b", "c"]).map(|(id, name)| character_row(id, name)).collect();
    assert_eq!(db.save(A, rows).await.banned, [(ids[0], "why".into())]);
}

async fn one_row_that_cannot_be_saved_holds_up_no_other(db: &Db) {
    let Db::Sql(_, url, folder) = db else { unreachable!() };
    let refusal = match folder {
        None => "ALTER TABLE entities ADD CHECK (tick <> 13)",
        Some(_) => {
            "CREATE TRIGGER no BEFORE INSERT ON entities WHEN new.tick = 13 BEGIN SELECT raise(ABORT, 'no'); END"
        }
    };
    run_sql(url, refusal).await;
    let ids = (0..700).map(|n| EntityId(CRATE.0 + n));
    let found = db
        .save(A, ids.map(|id| row(id, A, (0, 0, if (id.0 - CRATE.0) % 400 == 150 { 13 } else { 1 }), "x")).collect())
        .await;
    db.restart(A.zone, A.generation).await;
    assert_eq!((found.failed.len(), db.adopt(Fence { generation: 3, ..A }).await.adopted.len()), (2, 698));
}

async fn the_entities_of_a_zone_that_a_new_level_lacks_go_to_another(db: &Db) {
    db.save(B, vec![row(CRATE, B, (0, 0, 1), "crate")]).await;
    db.save(B, vec![Row { zone: ZoneId(1 << 52), ..row(EntityId(CRATE.0 + 1), B, (0, 0, 1), "in an instance") }]).await;
    db.store().cluster().set_zones(&[(A.zone, 0)]).await.unwrap();
    assert_eq!(db.adopt(A).await.adopted.iter().map(|row| row.id).collect::<Vec<_>>(), [CRATE]);
    assert_eq!(db.number("SELECT count(*) FROM entities").await, 2);
}

suite!(all [
    a_slow_save_that_lands_after_a_handoff_or_a_login_is_refused
    a_deposed_zone_changes_nothing_and_its_heir_adopts_its_entities
    what_a_crash_left_of_an_unfinished_populate_is_removed_and_a_finished_one_is_adopted
] sql [
    a_checkpoint_names_the_banned
    one_row_that_cannot_be_saved_holds_up_no_other
    the_entities_of_a_zone_that_a_new_level_lacks_go_to_another
]);

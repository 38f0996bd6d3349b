//! Publishing a world, and the zones that it adds and removes.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tickmesh_core::format::storage::Fence;
use tickmesh_core::format::storage::{NewInstance, Request};
use tickmesh_core::format::worlds::{NO_MAP, Publications, Redrawing, Version};
use tickmesh_wire::ZoneId;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_world::{Movement, Pack, World};

use crate::db::{A, B, CRATE, Db, row};

const NEW_ZONE: ZoneId = ZoneId(3);

fn published(number: u32) -> Publications {
    let world = World::load("field:10").unwrap();
    let version = Version::new(Duration::ZERO, &world, &world.pack().unwrap(), &Movement::default());
    Publications { history: vec![Version { number, is_published: true, ..version }], ..Publications::default() }
}

/// Version 2 has a map in front of the old one, keeps the zone of [`A`], and has a new one for that of [`B`].
async fn redraw(db: &Db) {
    let redrawing = Redrawing { zones: vec![(A.zone, 1), (NEW_ZONE, 1)], maps: vec![1, NO_MAP], heirs: vec![NEW_ZONE] };
    match db {
        Db::Memory(store) => store.lock().unwrap().set_publications(published(2), Some(&redrawing)),
        Db::Sql(store, ..) => assert!(store.worlds().replace(0, &published(2), Some(&redrawing)).await.unwrap()),
    }
}

async fn maps(db: &Db) -> Vec<(ZoneId, u16)> {
    let zones = match db {
        Db::Memory(store) => store.lock().unwrap().cluster().zones.clone(),
        Db::Sql(store, ..) => store.cluster().read().await.unwrap().zones,
    };
    zones.into_iter().map(|(zone, placement)| (zone, placement.map)).collect()
}

async fn a_removed_zone_stays_until_it_closes_and_its_heir_adopts_what_it_left(db: &Db) {
    db.save(B, vec![row(CRATE, B, (1, 0, 1), "left")]).await;
    redraw(db).await;
    db.ask(B, Request::CloseZone { world: WorldNumber(1), heir: A.zone }).await;
    assert_eq!(maps(db).await, [(A.zone, 1), (B.zone, 1), (NEW_ZONE, 1)]);

    db.ask(B, Request::CloseZone { world: WorldNumber(2), heir: A.zone }).await;
    assert_eq!(maps(db).await, [(A.zone, 1), (NEW_ZONE, 1)]);
    assert_eq!(db.save(A, Vec::new()).await.orphans.len(), 1);
}

async fn an_entity_that_is_written_to_a_zone_which_has_closed_finds_another(db: &Db) {
    redraw(db).await;
    db.ask(B, Request::CloseZone { world: WorldNumber(2), heir: NEW_ZONE }).await;
    assert!(db.save(A, vec![row(CRATE, B, (1, 0, 1), "late")]).await.orphans.is_empty());
    match db {
        Db::Memory(store) => store.lock().unwrap().rehome_strays(),
        Db::Sql(store, ..) => store.worlds().rehome_strays().await.unwrap(),
    }
    assert_eq!(db.save(A, Vec::new()).await.orphans.len(), 1);
}

async fn no_instance_opens_for_a_world_that_has_been_replaced(db: &Db) {
    let open = async |number: u64, world| {
        let (zone, world) = (ZoneId(1 << 52 | number), WorldNumber(world));
        let new = NewInstance { zone, key: None, map: 1, world, opener: None, max_instances: 9, max_per_player: 9 };
        db.ask(A, Request::OpenInstance(new)).await;
    };
    open(1, 0).await;
    redraw(db).await;
    open(2, 0).await;
    open(3, 2).await;
    assert_eq!(maps(db).await[3..], [(ZoneId(1 << 52 | 1), NO_MAP), (ZoneId(1 << 52 | 3), 1)]);
}

async fn of_two_publishes_from_one_revision_only_the_first_changes_anything(db: &Db) {
    redraw(db).await;
    let (worlds, other) =
        (db.store().worlds(), Redrawing { zones: vec![(ZoneId(9), 0)], maps: vec![0], heirs: vec![] });
    assert!(!worlds.replace(0, &published(3), Some(&other)).await.unwrap());
    assert_eq!((worlds.read().await.unwrap().publications, maps(db).await.len()), (published(2), 3));
}

async fn a_pack_comes_back_whole_until_it_is_unused_and_old(db: &Db) {
    let (worlds, mut rng) = (db.store().worlds(), ChaCha8Rng::seed_from_u64(1));
    let [kept, unused] = [2_500_000, 10].map(|size| Pack::new(Vec::from_iter((0..size).map(|_| rng.random::<u8>()))));
    for pack in [&kept, &unused, &kept] {
        worlds.put_pack(pack).await.unwrap();
    }
    worlds.forget_packs(&BTreeSet::new(), Duration::from_secs(3_600)).await.unwrap();
    assert_eq!(worlds.pack_bytes(unused.id()).await.unwrap(), *unused.bytes());

    worlds.forget_packs(&[kept.id()].into(), Duration::ZERO).await.unwrap();
    assert_eq!(Pack::new(worlds.pack_bytes(kept.id()).await.unwrap()).id(), kept.id());
    assert!(worlds.pack_bytes(unused.id()).await.unwrap().is_empty());
}

async fn reshape(db: &Db, revision: u64, tree: serde_json::Value) -> bool {
    let at = serde_json::json!({ "secs": 0, "nanos": 0 });
    let layout = serde_json::json!({ "revision": revision, "changed_at": at, "held": 1, "tree": tree });
    let layout = serde_json::from_value(layout).unwrap();
    match db {
        Db::Memory(store) => store.lock().unwrap().reshape(A.zone, &layout),
        Db::Sql(store, ..) => store.cluster().reshape(A.zone, &layout).await.unwrap(),
    }
}

async fn a_layout_follows_only_the_one_before_and_a_part_closes_only_once_it_is_in_none(db: &Db) {
    let part = Fence { zone: ZoneId(A.zone.0 | 1 << 31), generation: 3 };
    let whole = serde_json::json!({ "Part": A.zone });
    let split =
        serde_json::json!({ "Cut": { "axis": 0, "from": 5, "to": 5, "sides": [whole, { "Part": part.zone }] } });
    assert!(
        !reshape(db, 2, split.clone()).await && reshape(db, 1, split).await && !reshape(db, 1, whole.clone()).await
    );
    db.restart(part.zone, 0).await;
    db.save(part, vec![row(CRATE, part, (1, 0, 1), "left")]).await;
    for (is_merged, zones) in [(false, 3), (true, 2)] {
        assert!(!is_merged || reshape(db, 2, whole.clone()).await);
        db.ask(part, Request::CloseZone { world: WorldNumber::UNPUBLISHED, heir: A.zone }).await;
        assert_eq!((maps(db).await.len(), db.save(A, Vec::new()).await.orphans.len()), (zones, is_merged.into()));
    }
}

suite! {
    all [
        a_layout_follows_only_the_one_before_and_a_part_closes_only_once_it_is_in_none
        a_removed_zone_stays_until_it_closes_and_its_heir_adopts_what_it_left
        an_entity_that_is_written_to_a_zone_which_has_closed_finds_another
        no_instance_opens_for_a_world_that_has_been_replaced
    ]
    sql [
        of_two_publishes_from_one_revision_only_the_first_changes_anything
        a_pack_comes_back_whole_until_it_is_unused_and_old
    ]
}

//! Opening and closing instances.

use tickmesh_core::format::storage::{Checkpoint, Doors, Fence, NewInstance, Reply, Request};
use tickmesh_core::game::TravelFailure;
use tickmesh_wire::{EntityId, ZoneId};

use crate::db::{A, Db};

async fn instances_are_limited_for_the_cluster_and_for_a_player_and_have_doors_of_their_own(db: &Db) {
    let instance = |number: u64| ZoneId(1 << 52 | number);
    let open = async |number, player| {
        let (zone, opener) = (instance(number), Some(EntityId(player)));
        let new = NewInstance {
            zone,
            key: None,
            map: 1,
            world: Default::default(),
            opener,
            max_instances: 3,
            max_per_player: 2,
        };
        if let Reply::NotOpened(.., why) = db.ask(A, Request::OpenInstance(new)).await { Err(why) } else { Ok(()) }
    };
    assert_eq!([open(1, 1).await, open(2, 1).await, open(2, 1).await], [Ok(()); 3]);
    assert_eq!([open(3, 1).await, open(3, 2).await], [Err(TravelFailure::TooManyOwnInstances), Ok(())]);
    assert_eq!([open(4, 3).await, open(1, 3).await], [Err(TravelFailure::TooManyInstances), Ok(())]);

    let first = Fence { zone: instance(1), generation: 0 };
    let doors = async |instance, changes: &[(&str, bool)]| {
        let changes = changes.iter().map(|&(name, is_open)| (name.into(), is_open)).collect();
        let doors = Doors { map: "crypt".into(), instance, changes, wants_open: true };
        db.checkpoint(A, Checkpoint { doors, ..Checkpoint::default() }).await.open_doors
    };
    assert_eq!(doors(Some(first.zone), &[("gate", true), ("hatch", false)]).await, ["gate"]);
    assert!(doors(None, &[]).await.is_empty());
    assert_eq!(db.ask(first, Request::CloseInstance).await, Reply::Done);
    assert_eq!((open(4, 1).await, doors(Some(first.zone), &[]).await), (Ok(()), vec![]));
}

suite!(all [
    instances_are_limited_for_the_cluster_and_for_a_player_and_have_doors_of_their_own
] sql []);

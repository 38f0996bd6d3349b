//! A game with a crowd of soldiers, who walk as the `walk` script does and cost far less than bots.

use std::f32::consts::TAU;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::rand::RngExt;
use tickmesh_core::game::*;

pub(crate) const SOLDIER: Kind = Kind("soldier");
pub(crate) const TEAM: Field<i64> = Field::new("team");
pub(crate) const SHOOT: Buttons = Buttons::game(0);

pub(crate) struct Siege;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Command {
    /// So many soldiers, within so many metres of the origin on each axis.
    Muster(u32, f32),
    /// One soldier who stands.
    Post(Vec3),
    Dismiss(EntityId),
    Team(EntityId, i64),
    Show(EntityId, Visibility),
    Join(Group),
    Raise(EntityId),
    RaiseAll,
    Keep(EntityId),
    Teleport(Vec3),
    /// An unreliable announcement at each of these places, which names its place.
    Shout(Vec<Vec3>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Event {
    Shot(Option<EntityId>),
    Shouted(Vec3),
}

impl Game for Siege {
    type State = ();
    type Command = Command;
    type Event = Event;
    type Message = ();

    const MAX_COMMAND_BYTES: usize = 1 << 16;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")), KindSpec::character(SOLDIER).field(TEAM, 0).badge(TEAM).persistent()]
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, command: Command) {
        match command {
            Command::Muster(count, half_m) => {
                for _ in 0..count {
                    let [x, z] = [(); 2].map(|()| cx.rng().random_range(-half_m..half_m));
                    let soldier = cx.spawn(SOLDIER, Vec3::new(x, 0.0, z), ()).unwrap();
                    self.message(cx, soldier, ());
                }
            }
            Command::Post(place) => _ = cx.spawn(SOLDIER, place, ()),
            Command::Dismiss(soldier) => cx.despawn(soldier),
            Command::Team(soldier, team) => assert!(cx.set(soldier, TEAM, team)),
            Command::Show(soldier, visibility) => assert!(cx.set_visibility(soldier, visibility)),
            Command::Join(group) => assert!(cx.set_member(player, group, true)),
            Command::Raise(soldier) => assert!(cx.set_prominent(soldier, true)),
            Command::RaiseAll => {
                for soldier in cx.entities(SOLDIER) {
                    assert!(cx.set_prominent(soldier, true));
                }
            }
            Command::Keep(soldier) => assert!(cx.keep_in_view(player, soldier, true)),
            Command::Teleport(place) => cx.teleport(player, place, None),
            Command::Shout(places) => {
                places.into_iter().for_each(|at| cx.announce(at, 40.0, Delivery::Unreliable, &Event::Shouted(at)));
            }
        }
    }

    /// A soldier turns, and away from a wall that it has come near.
    fn message(&self, cx: &mut Context<Self>, soldier: EntityId, (): ()) {
        let (here, half_m) = (cx.position(soldier).unwrap(), cx.map().level.bounds().1.x);
        let wanted = Angles::from_radians(cx.rng().random_range(0.0..TAU), 0.0, 0.0);
        let angles = if here.abs().max_element() > half_m - 3.0 { Angles::facing(-here.with_y(0.0)) } else { wanted };
        cx.steer(soldier, Input::new(Buttons::NONE, [0, 127], angles));
        let delay = Duration::from_millis(cx.rng().random_range(500..1_500));
        cx.after(delay, soldier, &());
    }

    fn input(&self, cx: &mut Context<Self>, player: EntityId, action: &Action) {
        if action.pressed.contains(SHOOT) {
            let hit = cx.ray(cx.seen_by(player), cx.eye(player).unwrap(), action.input.angles.forward(), 150.0);
            cx.event(player, Delivery::Reliable, &Event::Shot(hit.and_then(|hit| hit.entity)));
        }
    }
}

//! A game of creatures in three sizes that only counts what it is told, and small levels for them.
#![allow(dead_code, reason = "the benchmark uses a part")]

use std::path::Path;
use std::time::Duration;

use tickmesh_core::game::*;

pub(crate) const DOG: Kind = Kind("dog");
pub(crate) const RAT: Kind = Kind("rat");
pub(crate) const BOSS: Kind = Kind("boss");
pub(crate) const WALL: Kind = Kind("wall");
pub(crate) const PLANK: Kind = Kind("plank");
pub(crate) const ORE: Kind = Kind("ore");
pub(crate) const HEALTH: Field<i64> = Field::new("health");

pub(crate) struct Den;

impl Game for Den {
    /// All that an entity has been told.
    type State = Vec<String>;
    type Command = ();
    type Event = ();
    type Message = String;

    fn kinds(&self) -> Vec<KindSpec> {
        let boxes = |min: [f32; 3], max: [f32; 3]| Solid::Boxes(vec![(min.into(), max.into())]);
        vec![
            KindSpec::character(Kind("player")).reports_areas(),
            KindSpec::creature(DOG).senses(10.0).field(HEALTH, 9).reports_areas().placed().respawns(secs(5)),
            KindSpec::creature(RAT).size(0.12, 0.3).persistent(),
            KindSpec::creature(BOSS).size(1.5, 4.0),
            KindSpec::solid(WALL, boxes([-0.2, 0.0, -6.0], [0.2, 3.0, 6.0])),
            KindSpec::solid(PLANK, boxes([-4.0, -0.1, -1.0], [4.0, 0.05, 1.0])),
            KindSpec::prop(ORE, Shape::Ball(1.0)).placed().respawns(secs(5)),
        ]
    }

    fn placed(&self, cx: &mut Context<Self>, entity: EntityId, _: bool) {
        self.message(cx, entity, "placed".into());
    }

    fn message(&self, cx: &mut Context<Self>, to: EntityId, text: String) {
        cx.state_mut(to).unwrap().push(text);
    }

    fn undelivered(&self, cx: &mut Context<Self>, _: EntityId, _: String) {
        cx.count("undelivered", 1);
    }

    fn sensed(&self, cx: &mut Context<Self>, creature: EntityId, _: EntityId, is_in_range: bool) {
        self.message(cx, creature, if is_in_range { "near" } else { "gone" }.into());
    }

    fn crossed(&self, cx: &mut Context<Self>, entity: EntityId, area: &Area, is_inside: bool) {
        cx.count(if is_inside { "entered" } else { "left" }, 1);
        if let Some(told) = cx.state_mut(entity) {
            told.push(format!("{} {}", if is_inside { "in" } else { "out" }, area.id));
        }
    }
}

pub(crate) fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) fn at(x: f32, z: f32) -> Vec3 {
    Vec3::new(x, 0.0, z)
}

pub(crate) fn block(min: [f32; 3], max: [f32; 3]) -> Vec<Triangle> {
    tickmesh_world::cuboid(min.into(), max.into()).collect()
}

pub(crate) fn quad(corners: [[f32; 3]; 4]) -> Vec<Triangle> {
    let [a, b, c, d] = corners.map(Vec3::from);
    vec![[a, b, c], [a, c, d]]
}

pub(crate) fn ground(half_m: f32) -> Vec<Triangle> {
    quad([[-half_m, 0.0, -half_m], [-half_m, 0.0, half_m], [half_m, 0.0, half_m], [half_m, 0.0, -half_m]])
}

pub(crate) fn level(parts: &[Vec<Triangle>]) -> World {
    World::from_level(Level::new(parts.concat()).unwrap()).unwrap()
}

pub(crate) fn field(side_m: u32, text: &str) -> World {
    World::parse(&format!("level.builtin = 'field:{side_m}'\n{text}"), Path::new("test.toml")).unwrap()
}

pub(crate) fn reporting(order: Order<String>) -> Order<String> {
    order.on_arrival("arrived".into()).on_no_way("no way".into())
}

pub(crate) struct Trip {
    pub(crate) has_arrived: bool,
    /// At each tick.
    pub(crate) places: Vec<Vec3>,
}

impl Trip {
    /// Seen from above.
    pub(crate) fn length_m(&self) -> f32 {
        self.places.windows(2).map(|step| (step[1] - step[0]).with_y(0.0).length()).sum()
    }
}

pub(crate) trait Story {
    fn put(&mut self, kind: Kind, place: Vec3) -> EntityId;
    fn place(&mut self, entity: EntityId) -> Vec3;
    fn player_at(&mut self, place: Vec3) -> EntityId;
    /// Takes what an entity has been told.
    fn told(&mut self, entity: EntityId) -> Vec<String>;
    /// Runs until a creature is told how its order has ended.
    fn finish(&mut self, creature: EntityId) -> Trip;
    fn trip(&mut self, kind: Kind, from: Vec3, to: Vec3) -> Trip;
}

impl Story for Harness<Den> {
    fn put(&mut self, kind: Kind, place: Vec3) -> EntityId {
        self.cx().spawn(kind, place, Vec::new()).unwrap()
    }

    fn place(&mut self, entity: EntityId) -> Vec3 {
        self.cx().position(entity).unwrap()
    }

    fn player_at(&mut self, place: Vec3) -> EntityId {
        let player = self.join(&format!("at {place}"));
        self.cx().teleport(player, place, None);
        self.run_ticks(1);
        player
    }

    fn told(&mut self, entity: EntityId) -> Vec<String> {
        std::mem::take(self.cx().state_mut(entity).unwrap())
    }

    fn finish(&mut self, creature: EntityId) -> Trip {
        let mut places = Vec::new();
        for _ in 0..100_000 {
            let Some(place) = self.cx().position(creature) else { break };
            places.push(place);
            let told = self.told(creature);
            if let Some(end) = told.iter().find(|text| ["arrived", "no way"].contains(&text.as_str())) {
                return Trip { has_arrived: end == "arrived", places };
            }
            self.run_ticks(1);
        }
        Trip { has_arrived: false, places }
    }

    fn trip(&mut self, kind: Kind, from: Vec3, to: Vec3) -> Trip {
        let creature = self.put(kind, from);
        self.cx().order(creature, reporting(Order::go_to(to)));
        let trip = self.finish(creature);
        self.cx().despawn(creature);
        trip
    }
}

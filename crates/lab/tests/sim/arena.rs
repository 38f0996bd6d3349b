//! A game with abilities, whose commands are the part of the rules API that concerns them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::*;
use tickmesh_lab::{Setup, Sim};

use crate::world::{Story, ms, secs};

pub(crate) const HEALTH: Field<i64> = Field::new("health");
pub(crate) const MOOD: Field<i64> = Field::new("mood");
pub(crate) const DASH: Ability = Ability("dash");
pub(crate) const SHOOT: Ability = Ability("shoot");
const ARROW: Kind = Kind("arrow");
const WALL: Kind = Kind("wall");
const CRATE: Kind = Kind("crate");
const CREATURE: Kind = Kind("creature");
const MANA: Resource = Resource("mana");
const MODIFIERS: [Modifier; 4] = [Modifier("slow"), Modifier("root"), Modifier("stun"), Modifier("light")];

pub(crate) struct Arena;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Order {
    Modify(EntityId, String, Duration),
    Push(EntityId, Vec3, Duration),
    Spawn(String, Vec3),
    RemoveWalls,
    Drive(Vec3, Duration),
    Join(String, bool),
    ShowOnlyTo(Option<String>),
    ShowHealthTo(String),
    Health(i64),
    Mood(i64),
    Keep(EntityId, bool),
}

impl Game for Arena {
    type State = ();
    type Command = Order;
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![
            KindSpec::character(Kind("player")).owner_field(HEALTH, 100).field(MOOD, 0),
            KindSpec::projectile(ARROW, Ballistics::new(0.1, 0.0, secs(10))),
            KindSpec::solid(WALL, Solid::Boxes(vec![(Vec3::new(-0.2, 0.0, -5.0), Vec3::new(0.2, 3.0, 5.0))])),
            KindSpec::body(CRATE, Shape::Box(Vec3::splat(0.5)), 20.0),
            KindSpec::character(CREATURE),
        ]
    }

    fn resources(&self) -> Vec<ResourceSpec> {
        vec![ResourceSpec::new(MANA, 100.0, 10.0)]
    }

    fn abilities(&self) -> Vec<AbilitySpec> {
        let dash = AbilitySpec::new(DASH).dash(15.0, ms(200)).cost(MANA, 5.0).cooldown(secs(1));
        vec![dash, AbilitySpec::new(SHOOT).launches(ARROW, 10.0)]
    }

    fn modifiers(&self) -> Vec<ModifierSpec> {
        let [slow, root, stun, light] = MODIFIERS.map(ModifierSpec::new);
        vec![slow.speed(0.5), root.root(), stun.stun(), light.gravity(0.3).jump(1.5)]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.grant(player, DASH);
        cx.grant(player, SHOOT);
    }

    fn used(&self, cx: &mut Context<Self>, _: EntityId, usage: &Usage) {
        cx.count(usage.ability.0, 1);
    }

    fn landed(&self, cx: &mut Context<Self>, _: EntityId, hit: Option<Hit>) {
        cx.count(if hit.is_some_and(|hit| hit.entity.is_some()) { "hits" } else { "misses" }, 1);
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, order: Order) {
        match order {
            Order::Modify(target, name, span) => {
                cx.add_modifier(target, MODIFIERS.into_iter().find(|it| it.0 == name).unwrap(), span);
            }
            Order::Push(target, velocity, span) => cx.push(target, velocity, span),
            Order::Spawn(name, at) => {
                _ = cx.spawn([WALL, CRATE, CREATURE].into_iter().find(|it| it.0 == name).unwrap(), at, ())
            }
            Order::RemoveWalls => cx.entities(WALL).into_iter().for_each(|wall| cx.despawn(wall)),
            Order::Drive(to, span) => cx.drive_platform("raft", to, 1.0, span),
            Order::Join(group, is_member) => _ = cx.set_member(player, Group::named(&group), is_member),
            Order::ShowOnlyTo(group) => {
                cx.set_visibility(
                    player,
                    group.map_or(Visibility::Everyone, |it| Visibility::Only(vec![Group::named(&it)])),
                );
            }
            Order::ShowHealthTo(group) => _ = cx.show_field(player, HEALTH, Group::named(&group), true),
            Order::Health(value) => _ = cx.set(player, HEALTH, value),
            Order::Mood(value) => _ = cx.set(player, MOOD, value),
            Order::Keep(entity, is_kept) => _ = cx.keep_in_view(player, entity, is_kept),
        }
    }
}

/// A flat strip of four zones from west to east, each 200 m wide, on three servers. The middle border is at x = 0.
pub(crate) fn arena(features: &str) -> Sim {
    let zone = |n: i32| format!("{{ name = 'z{n}', min = [{}, -400], max = [{}, 400] }}", n * 200 - 400, n * 200 - 200);
    let text = format!("level.builtin = 'field:800'\nzones = [{}]\n{features}", [0, 1, 2, 3].map(zone).join(","));
    let mut setup = Setup::new(World::parse(&text, "arena.toml".as_ref()).unwrap(), Arena, 1);
    (setup.zone_servers, setup.gateways) = (3, 2);
    Sim::new(setup)
}

pub(crate) fn enter(sim: &mut Sim, link: &str, place: Vec3) -> usize {
    let bot = sim.join(link);
    assert!(sim.teleport(sim.character(bot), "main", place));
    sim.pass(secs(4));
    bot
}

pub(crate) fn order(sim: &mut Sim, bot: usize, order: Order) {
    let json = serde_json::to_vec(&order).unwrap();
    sim.bot_mut(bot).client_mut().unwrap().send_command(Delivery::Reliable, json).unwrap();
}

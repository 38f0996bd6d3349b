//! Tiers of detail, shots and events in a crowd, and overload.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tickmesh_client::{Angles, Controls, Delivery, EntityId, Figure, Tier, Vec3, World};
use tickmesh_core::game::{Group, Visibility};
use tickmesh_core::session::Relief;
use tickmesh_core::tally::Count;
use tickmesh_lab::{Inspect, Setup, Sim};

use crate::siege::{Command, Event, SHOOT, SOLDIER, Siege, TEAM};
use crate::world::*;

const HALVES: &str =
    "zones = [{ name = 'w', min = [-30, -30], max = [0, 30] }, { name = 'e', min = [0, -30], max = [30, 30] }]";

/// A field that is all in view. `more` is added to its world file.
fn plain(side_m: u32, crowd_limit: u16, more: &str) -> Sim {
    let text = format!("view_radius_m = 250\nlevel = {{ builtin = 'field:{side_m}' }}\n{more}");
    let mut setup = Setup::new(World::parse(&text, Path::new("test.toml")).unwrap(), Siege, 1);
    setup.settings.crowd_limit = crowd_limit;
    setup.zone_servers = 2;
    Sim::new(setup)
}

fn order(sim: &mut Sim, bot: usize, command: Command) {
    let json = serde_json::to_vec(&command).unwrap();
    sim.bot_mut(bot).client_mut().unwrap().send_command(Delivery::Reliable, json).unwrap();
}

/// Adds a bot at the origin, which musters soldiers and has them all in view.
fn muster(sim: &mut Sim, link: &str, count: u32) -> usize {
    let (bot, half_m) = (sim.join(link), sim.world().maps[0].level.bounds().1.x - 3.0);
    order(sim, bot, Command::Teleport(Vec3::ZERO));
    order(sim, bot, Command::Muster(count, half_m));
    sim.pass(secs(3));
    sim.wait(secs(12), |sim| sim.client(bot).figures().count() == count as usize);
    bot
}

fn figures(sim: &Sim, bot: usize) -> BTreeMap<EntityId, Figure> {
    sim.client(bot).figures().map(|figure| (figure.id, figure)).collect()
}

fn tier(sim: &Sim, bot: usize, id: EntityId) -> Option<Tier> {
    sim.client(bot).figures().find(|figure| figure.id == id).map(|figure| figure.tier)
}

fn in_tier(sim: &Sim, bot: usize, tier: Tier) -> Vec<EntityId> {
    sim.client(bot).figures().filter(|figure| figure.tier == tier).map(|figure| figure.id).collect()
}

fn events(sim: &mut Sim, bot: usize) -> Vec<Event> {
    let decode = |event| match event {
        tickmesh_client::Event::Game(json) => Some(serde_json::from_slice(&json).unwrap()),
        _ => None,
    };
    std::mem::take(&mut sim.bot_mut(bot).events).into_iter().filter_map(decode).collect()
}

fn next_frame(sim: &mut Sim, bot: usize) {
    let drawn = sim.client(bot).drawn_tick();
    sim.wait(ms(200), |sim| sim.client(bot).drawn_tick() != drawn);
}

/// What a bot draws of the soldiers over some frames.
#[derive(Debug, Default)]
struct Film {
    /// How far each was from where it truly was at the tick that it was drawn at, in order of size.
    errors_m: Vec<f32>,
    fastest_m_s: f32,
    fewest: usize,
    changes: BTreeSet<(Tier, Tier)>,
}

fn film(sim: &mut Sim, bot: usize, frames: u32) -> Film {
    let mut film = Film { fewest: usize::MAX, ..Film::default() };
    let (mut truth, mut last) = (BTreeMap::<u64, BTreeMap<EntityId, Vec3>>::new(), (0.0, BTreeMap::new()));
    for _ in 0..frames {
        let before = sim.client(bot).drawn_tick();
        sim.wait(ms(200), |sim| {
            for (_, zone) in sim.zones() {
                let places = truth.entry(zone.tick().0).or_default();
                if zone.owned().last().is_some_and(|last| !places.contains_key(&last.id)) {
                    places.extend(zone.owned().map(|it| (it.id, it.position)));
                }
            }
            sim.client(bot).drawn_tick() != before
        });
        let (tick, now) = (sim.client(bot).drawn_tick().unwrap(), figures(sim, bot));
        assert_eq!(now.len(), sim.client(bot).figures().count(), "somebody is drawn twice");
        for (id, figure) in &now {
            let at = |tick: f64| truth.get(&(tick as u64))?.get(id).copied();
            if let Some((from, to)) = at(figure.drawn_tick).zip(at(figure.drawn_tick + 1.0)) {
                film.errors_m.push(from.lerp(to, figure.drawn_tick.fract() as f32).distance(figure.pose.position));
            }
            if let Some(Figure { pose, tier, .. }) = last.1.get(id) {
                let speed_m_s = pose.position.distance(figure.pose.position) * 30.0 / (tick - last.0) as f32;
                film.fastest_m_s = film.fastest_m_s.max(speed_m_s);
                film.changes.insert((*tier, figure.tier));
            }
        }
        film.fewest = film.fewest.min(now.len());
        last = (tick, now);
    }
    film.errors_m.sort_by(f32::total_cmp);
    film
}

impl Film {
    fn p99_error_m(&self) -> f32 {
        self.errors_m[self.errors_m.len() * 99 / 100]
    }
}

#[test]
fn ten_thousand_are_all_drawn_within_half_a_metre_in_400_kbit_s() {
    let mut sim = plain(140, 128, "");
    let bot = muster(&mut sim, "", 10_000);
    sim.pass(secs(2));
    let before = sim.stats(bot);
    let film = film(&mut sim, bot, 75);
    let (stats, report) = (sim.stats(bot), sim.report());
    let kbit_s = (stats.bytes_down - before.bytes_down) as f64 / 125.0 / (stats.played - before.played).as_secs_f64();
    assert_eq!(film.fewest, 10_000);
    assert!(film.p99_error_m() <= 0.5 && kbit_s <= 400.0, "{} m off in {kbit_s} kbit/s", film.p99_error_m());
    assert!(report.near_age_ticks < 0.5 && report.far_age_ms <= 2_000, "{report}");
    assert!(stats.max_datagram_bytes <= 1_200 && stats.dropped == 0 && stats.corrections == 0);
}

#[test]
fn editions_that_are_lost_or_come_twice_put_nobody_off_its_way() {
    let mut sim = plain(140, 16, "");
    let bot = muster(&mut sim, "rtt=100ms", 500);
    sim.relink(bot, "rtt=100ms,loss=60%", "rtt=100ms,loss=30%");
    sim.pass(secs(10));
    sim.relink(bot, "rtt=100ms", "rtt=100ms");
    sim.pass(secs(4));
    let film = film(&mut sim, bot, 90);
    assert!(film.errors_m.len() > 10_000 && film.fewest == 500);
    assert!(film.errors_m.last().is_some_and(|&worst_m| worst_m < 1.0), "{:?}", film.errors_m.last());
}

#[test]
fn entities_pass_between_tiers_and_over_a_border_with_no_jump_or_flicker() {
    for (link, more, most_m_s) in [("", "", 15.0), ("rtt=60ms", HALVES, 15.0), ("rtt=200ms,loss=40%", "", 30.0)] {
        let mut sim = plain(60, 16, more);
        let bot = muster(&mut sim, link, 300);
        let mut changes = BTreeSet::new();
        for axis in [1.0, -1.0, -1.0, 1.0] {
            sim.bot_mut(bot).controls = Controls::walking([axis, 0.0], 0.0, 0.0);
            let film = film(&mut sim, bot, 90);
            assert_eq!(film.fewest, 300, "{link}");
            assert!(film.fastest_m_s < most_m_s, "{link}: a walker was drawn at {} m/s", film.fastest_m_s);
            changes.extend(film.changes);
        }
        let ways = [(Tier::Near, Tier::Middle), (Tier::Middle, Tier::Far)];
        assert!(ways.iter().all(|&(a, b)| changes.contains(&(a, b)) && changes.contains(&(b, a))), "{changes:?}");
        assert_eq!(sim.stats(bot).handoffs > 0, !more.is_empty());
    }
}

#[test]
fn a_client_of_release_1_sees_only_the_nearest_and_a_zone_with_no_crowd_sends_no_tiers() {
    let mut sim = plain(60, 16, "");
    let bot = muster(&mut sim, "", 16);
    assert_eq!((in_tier(&sim, bot, Tier::Near).len(), sim.tally().get(Count::TieredSnapshots)), (16, 0));
    let mut setup = sim.bot_setup();
    setup.config.pose_as_release_1();
    let old = sim.add_bot(setup);
    order(&mut sim, bot, Command::Muster(200, 25.0));
    sim.pass(secs(5));
    assert_eq!(sim.client(bot).figures().count(), 217);
    assert!((12..=17).contains(&in_tier(&sim, old, Tier::Near).len()) && sim.stats(old).dropped == 0);
    assert!(sim.client(old).figures().all(|figure| figure.tier == Tier::Near));
}

#[test]
fn what_is_hidden_or_gone_leaves_every_tier_and_a_group_sees_its_own_from_afar() {
    let mut sim = plain(100, 8, "");
    let bot = muster(&mut sim, "", 200);
    let member = sim.join("");
    order(&mut sim, member, Command::Join(Group::named("red")));
    let chosen = |sim: &Sim| [Tier::Near, Tier::Middle, Tier::Far].map(|tier| in_tier(sim, bot, tier));
    let soldiers = |tiers: [Vec<EntityId>; 3]| tiers.map(|ids| ids.into_iter().find(|id| !id.is_character()).unwrap());
    let hidden = soldiers(chosen(&sim));
    for id in hidden {
        order(&mut sim, bot, Command::Show(id, Visibility::Only(vec![Group::named("red")])));
    }
    sim.wait(ms(400), |sim| hidden[..2].iter().all(|&id| tier(sim, bot, id).is_none()));
    sim.wait(ms(1_200), |sim| tier(sim, bot, hidden[2]).is_none());
    let gone = soldiers(chosen(&sim));
    gone.into_iter().for_each(|id| order(&mut sim, bot, Command::Dismiss(id)));
    sim.wait(ms(1_300), |sim| gone.iter().all(|&id| tier(sim, bot, id).is_none()));
    for _ in 0..150 {
        next_frame(&mut sim, bot);
        assert!(hidden.iter().chain(&gone).all(|&id| tier(&sim, bot, id).is_none()));
    }
    assert!(hidden.iter().all(|&id| tier(&sim, member, id).is_some()));
    assert_eq!((sim.client(bot).figures().count(), sim.client(member).figures().count()), (195, 198));
}

#[test]
fn the_rules_raise_an_entity_to_the_near_tier_and_a_badge_is_seen_from_afar() {
    let mut sim = plain(200, 8, "");
    let bot = muster(&mut sim, "", 200);
    let mut farthest: Vec<_> = sim.client(bot).figures().collect();
    farthest.sort_by(|a, b| b.pose.position.length().total_cmp(&a.pose.position.length()));
    let [boss, target, scout] = [0, 1, 2].map(|rank| farthest[rank].id);
    for command in [Command::Raise(boss), Command::Keep(target), Command::Team(scout, 7)] {
        order(&mut sim, bot, command);
    }
    sim.pass(ms(1_500));
    assert_eq!([boss, target, scout].map(|id| tier(&sim, bot, id).unwrap()), [Tier::Near, Tier::Near, Tier::Far]);
    assert_eq!((figures(&sim, bot)[&scout].badge, figures(&sim, bot)[&boss].badge), (7, 0));
    assert!(sim.client(bot).entity(boss).is_some() && sim.client(bot).entity(scout).is_none());
}

/// Aims at a figure's chest as it is drawn, unless another is in the way. Returns what the rules' ray met.
fn shoot(sim: &mut Sim, bot: usize, target: EntityId) -> Option<Option<EntityId>> {
    let (eye, all) = (sim.position(bot) + Vec3::Y * 1.62, figures(sim, bot));
    let chest = all[&target].pose.position + Vec3::Y * 1.1;
    let blocks = |other: &Figure| {
        let (place, way) = ((other.pose.position - eye).with_y(0.0), (chest - eye).with_y(0.0));
        other.id != target && place.distance(way * (place.dot(way) / way.length_squared()).clamp(0.0, 1.0)) < 0.4
    };
    if all.values().any(blocks) {
        return None;
    }
    let [yaw, pitch, _] = Angles::facing(chest - eye).radians();
    sim.bot_mut(bot).controls = Controls::walking([0.0; 2], yaw, pitch).pressing(SHOOT);
    next_frame(sim, bot);
    sim.bot_mut(bot).controls = Controls::default();
    sim.wait(secs(2), |sim| sim.bot(bot).events.iter().any(|it| matches!(it, tickmesh_client::Event::Game(_))));
    let [Event::Shot(met)] = events(sim, bot)[..] else { panic!("there was not one ruling") };
    Some(met)
}

#[test]
fn a_shot_at_an_entity_in_any_tier_meets_it_where_it_was_drawn() {
    // The second crowd is searched by its tree.
    for (soldiers, side_m) in [(120, 100), (600, 200)] {
        let mut sim = plain(side_m, 8, "");
        let bot = muster(&mut sim, "rtt=100ms", soldiers);
        for tier in [Tier::Near, Tier::Middle, Tier::Far] {
            let (mut shots, mut hits) = (0, 0);
            for turn in 0.. {
                let targets = in_tier(&sim, bot, tier);
                let target = targets[turn % targets.len()];
                match shoot(&mut sim, bot, target) {
                    Some(met) => (shots, hits) = (shots + 1, hits + u32::from(met == Some(target))),
                    None => next_frame(&mut sim, bot),
                }
                if shots == 25 {
                    break;
                }
            }
            assert_eq!(hits, shots, "{tier:?} of {soldiers}");
        }
        assert_eq!(sim.tally().get(Count::RefusedAims), 0);
    }
}

#[test]
fn a_page_that_has_gone_to_a_hidden_group_is_not_sent_to_those_who_had_its_number() {
    let mut sim = plain(140, 16, "");
    let bot = muster(&mut sim, "", 100);
    let mut hidden = BTreeSet::new();
    // Each is alone in its page, so pages end and begin all the time.
    for (round, soldier) in in_tier(&sim, bot, Tier::Far).into_iter().take(60).enumerate() {
        order(&mut sim, bot, Command::Show(soldier, Visibility::Only(vec![Group::named(&round.to_string())])));
        sim.wait(secs(3), |sim| tier(sim, bot, soldier).is_none());
        hidden.insert(soldier);
        assert!(figures(&sim, bot).keys().all(|id| !hidden.contains(id)));
        if round % 2 == 0 {
            order(&mut sim, bot, Command::Dismiss(soldier));
        }
    }
}

#[test]
fn a_crowd_stays_behind_when_its_viewer_goes_to_another_map() {
    let mut sim = plain(60, 16, "[maps.other]\nlevel = { builtin = 'field:60' }");
    let bot = muster(&mut sim, "", 200);
    let snaps = sim.stats(bot).snaps;
    assert!(sim.teleport(sim.character(bot), "other", Vec3::ZERO));
    sim.wait(secs(2), |sim| sim.stats(bot).snaps > snaps);
    assert_eq!(in_tier(&sim, bot, Tier::Far), []);
}

#[test]
fn a_thin_link_loses_the_far_tier_first_and_gets_it_back() {
    let mut sim = plain(140, 32, "");
    let bot = muster(&mut sim, "rtt=40ms", 1_500);
    let mut counts = Vec::new();
    for rate in ["rate=90kbit", "rate=32kbit"] {
        sim.relink(bot, "rtt=40ms", &format!("rtt=40ms,{rate}"));
        sim.pass(secs(8));
        let before = sim.stats(bot);
        sim.bot_mut(bot).take_longest_queue();
        sim.pass(secs(2));
        let snapshots = sim.stats(bot).snapshots - before.snapshots;
        counts.push((in_tier(&sim, bot, Tier::Far).len(), in_tier(&sim, bot, Tier::Near).len(), snapshots));
        assert!(sim.bot_mut(bot).take_longest_queue() < ms(300), "{rate}");
    }
    assert!(counts[0].0 < 1_400 && counts[0].1 >= 30 && counts[0].2 >= 55, "{counts:?}");
    assert!(counts[1].0 == 0 && counts[1].1 >= 20, "{counts:?}");
    assert!(sim.tally().get(Count::NarrowedSnapshots) > 0 && sim.stats(bot).corrections == 0);
    sim.relink(bot, "rtt=40ms", "rtt=40ms");
    sim.wait(secs(40), |sim| sim.client(bot).figures().count() == 1_500);
}

#[test]
fn the_operator_limits_a_crowds_bandwidth_or_turns_the_far_tier_off() {
    let mut sim = plain(140, 16, "");
    let bot = muster(&mut sim, "", 2_000);
    sim.settings.crowd_kbit_s = 70;
    sim.pass(secs(3));
    let before = sim.stats(bot).bytes_down;
    sim.pass(secs(3));
    let kbit_s = (sim.stats(bot).bytes_down - before) / 375;
    assert!((50..=70).contains(&kbit_s) && !in_tier(&sim, bot, Tier::Far).is_empty(), "{kbit_s} kbit/s");
    sim.settings.crowd_kbit_s = 0;
    sim.wait(secs(3), |sim| in_tier(sim, bot, Tier::Far).is_empty());
}

#[test]
fn overload_gives_up_the_far_tier_then_snapshots_then_logins_and_ends_by_itself() {
    let mut sim = plain(60, 16, "");
    let bot = muster(&mut sim, "rtt=40ms", 200);
    let relief = |sim: &Sim| sim.zones().next().unwrap().1.census().relief;
    let growth = |sim: &mut Sim| {
        let read = |sim: &Sim| (sim.tally().get(Count::FarTierBytes), sim.stats(bot).snapshots);
        sim.pass(ms(150));
        let before = read(sim);
        sim.pass(ms(600));
        (read(sim).0 - before.0, read(sim).1 - before.1)
    };
    let snaps = sim.stats(bot).snaps;
    sim.stall_threads(0.5);
    for step in Relief::STEPS {
        sim.wait(secs(3), |sim| relief(sim) == step);
    }
    let late = sim.add_bot(sim.bot_setup());
    sim.wait(secs(3), |sim| sim.bot(late).goodbye().is_some());
    sim.stall_threads(0.0);
    let healed_at = sim.now();
    sim.wait(secs(2), |sim| relief(sim) == Relief::SnapshotRate);
    assert!(matches!(growth(&mut sim), (0, 8..=10)));
    sim.wait(secs(2), |sim| relief(sim) == Relief::FarTiers);
    assert!(matches!(growth(&mut sim), (0, 17..=19)));
    sim.wait(secs(2), |sim| relief(sim) == Relief::None);
    sim.wait(secs(3), |sim| sim.client(bot).figures().count() == 200);
    assert!(sim.now() - healed_at < secs(5), "it took {:?}", sim.now() - healed_at);
    assert_eq!((sim.stats(bot).corrections, sim.stats(bot).snaps), (0, snaps));
}

#[test]
fn in_a_crowd_a_player_hears_the_nearest_two_unreliable_announcements_also_from_over_a_border() {
    let mut sim = plain(60, 4, HALVES);
    let [west, east] = [-9.0, 9.0].map(|x| {
        let bot = sim.join("");
        order(&mut sim, bot, Command::Teleport(at(x, 0.0)));
        bot
    });
    let mut idler = sim.bot_setup();
    idler.is_observer = false;
    (0..520).for_each(|_| _ = sim.add_bot(idler.clone()));
    sim.wait(secs(5), |sim| sim.avatars() == 522);
    sim.pass(ms(500));
    order(&mut sim, west, Command::Shout((-10..=10).map(|x| at(x as f32 * 2.0, 1.0)).collect()));
    order(&mut sim, west, Command::Shout(vec![at(-29.0, 29.0)]));
    sim.pass(ms(300));
    assert_eq!(events(&mut sim, west), [-10.0, -8.0].map(|x| Event::Shouted(at(x, 1.0))));
    assert_eq!(events(&mut sim, east), [8.0, 10.0].map(|x| Event::Shouted(at(x, 1.0))));
    order(&mut sim, west, Command::Shout(vec![at(-29.0, 29.0)]));
    sim.pass(ms(300));
    assert_eq!((events(&mut sim, west).len(), events(&mut sim, east).len()), (1, 0));
    assert_eq!(sim.tally().get(Count::CrowdAnnouncements), 23);
}

#[test]
fn a_crowd_is_whole_again_after_faults() {
    let mut sim = plain(60, 4, HALVES);
    let mut setup = sim.bot_setup().with_script(WALK);
    setup.rejoins = true;
    (0..6).for_each(|_| _ = sim.add_bot(setup.clone()));
    sim.pass(secs(2));
    order(&mut sim, 0, Command::Muster(40, 25.0));
    order(&mut sim, 0, Command::Post(at(20.0, 20.0)));
    sim.pass(secs(8));
    sim.run_with_faults(secs(40)).unwrap();
    sim.pass(secs(6));
    sim.wait(secs(2), |sim| sim.entities(SOLDIER).len() == 41);
    assert!((0..6).all(|bot| sim.client(bot).figures().count() == 46 && !in_tier(&sim, bot, Tier::Far).is_empty()));
}

#[test]
fn a_badge_is_kept_within_0_to_65_535_and_its_field_keeps_its_value() {
    let mut sim = plain(200, 8, "");
    let bot = muster(&mut sim, "", 200);
    let mut farthest: Vec<_> = sim.client(bot).figures().collect();
    farthest.sort_by(|a, b| b.pose.position.length().total_cmp(&a.pose.position.length()));
    for (figure, (team, badge)) in farthest.into_iter().zip([(65_535, 65_535), (65_536, 65_535), (-1, 0)]) {
        order(&mut sim, bot, Command::Team(figure.id, team));
        sim.pass(secs(2));
        let far = figures(&sim, bot)[&figure.id];
        assert_eq!((far.tier, far.badge), (Tier::Far, badge), "{team}");
        order(&mut sim, bot, Command::Keep(figure.id));
        sim.wait(secs(2), |sim| sim.client(bot).entity(figure.id).and_then(|it| it.get(TEAM)) == Some(team));
    }
}

#[test]
fn prominent_entities_past_512_count_towards_the_crowd_limit() {
    let mut sim = plain(140, 8, "");
    let bot = muster(&mut sim, "", 600);
    order(&mut sim, bot, Command::RaiseAll);
    sim.wait(secs(10), |sim| in_tier(sim, bot, Tier::Near).len() > 512);
    sim.pass(secs(2));
    let near = in_tier(&sim, bot, Tier::Near).len();
    assert!(near.abs_diff(512 + 8) <= 4, "{near} are near");
}

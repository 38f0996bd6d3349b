//! The queue's rules, on a table in memory.

use super::Verdict::{Enter, Full, TooLong, Wait};
use super::*;
use crate::format::Settings;

const NORTH: ZoneId = ZoneId(1);
const SOUTH: ZoneId = ZoneId(2);

#[derive(Default)]
struct Rig {
    now: Duration,
    settings: Settings,
    players: BTreeMap<ZoneId, u32>,
    table: BTreeMap<EntityId, Entry>,
}

impl Rig {
    fn new(zone_capacity: u32, world_capacity: u32, in_north: u32) -> Self {
        let settings = Settings { zone_capacity, world_capacity, ..Settings::default() };
        Self { settings, players: [(NORTH, in_north)].into(), ..Self::default() }
    }

    fn applicant(&mut self, character: u64, zone: ZoneId) -> Applicant {
        self.now += Duration::from_micros(1);
        let character = EntityId(character);
        Applicant {
            entry: Entry { character, zone, stage: Stage::Waiting, since: self.now, until: self.now },
            can_wait: true,
        }
    }

    fn decide(&mut self, asking: &[Applicant]) -> Decision {
        let room = Room::new(&self.settings, self.players.clone());
        let decision = decide(self.now, room, self.table.values().copied(), asking);
        self.table.extend(decision.changed.iter().map(|&entry| (entry.character, entry)));
        decision
    }

    fn answer(&mut self, applicant: Applicant) -> Verdict {
        self.decide(&[applicant]).verdicts[&applicant.entry.character]
    }

    fn ask(&mut self, character: u64, zone: ZoneId) -> Verdict {
        let applicant = self.applicant(character, zone);
        self.answer(applicant)
    }

    fn ask_without_waiting(&mut self, character: u64, zone: ZoneId) -> Verdict {
        let applicant = self.applicant(character, zone);
        self.answer(Applicant { can_wait: false, ..applicant })
    }
}

#[test]
fn a_burst_of_1000_lets_in_100_and_queues_the_rest_in_order() {
    let mut rig = Rig::new(10_000, 100, 0);
    let burst: Vec<_> = (1..=1_000).map(|character| rig.applicant(character, ZoneId(character % 4))).collect();

    let verdicts: Vec<_> = burst.chunks(30).flat_map(|batch| rig.decide(batch).verdicts.into_values()).collect();

    assert_eq!(verdicts[..100], [Enter; 100]);
    assert_eq!(verdicts[100..], (1..=900).map(Wait).collect::<Vec<_>>()[..]);
}

#[test]
fn a_free_slot_is_kept_for_the_first_whoever_asks_sooner() {
    let mut rig = Rig::new(1, 0, 1);
    assert_eq!([9, 8].map(|it| rig.ask(it, NORTH)), [Wait(1), Wait(2)]);

    rig.players.clear();

    assert_eq!(rig.ask_without_waiting(7, NORTH), Full);
    assert_eq!([8, 9, 8].map(|it| rig.ask(it, NORTH)), [Wait(1), Enter, Wait(1)]);
}

#[test]
fn a_full_zone_holds_up_no_other() {
    let mut rig = Rig::new(2, 10, 2);
    assert_eq!([1, 2].map(|it| rig.ask(it, NORTH)), [Wait(1), Wait(2)]);

    assert_eq!(rig.ask_without_waiting(3, SOUTH), Enter);
    assert_eq!([4, 5].map(|it| rig.ask(it, SOUTH)), [Enter, Wait(1)]);
}

#[test]
fn a_token_holds_its_slot_until_it_expires_and_can_be_asked_for_again() {
    let mut rig = Rig::new(1, 0, 0);
    assert_eq!([1, 2, 1].map(|it| rig.ask(it, NORTH)), [Enter, Wait(1), Enter]);

    rig.now += TOKEN_LIFETIME;
    assert_eq!(rig.ask(2, NORTH), Wait(1));
    rig.now += COUNTED_AFTER;
    assert_eq!([1, 2].map(|it| rig.ask(it, NORTH)), [Wait(1), Enter]);
}

#[test]
fn one_who_stops_asking_is_passed_and_gets_its_place_back() {
    let mut rig = Rig::new(1, 0, 1);
    assert_eq!([1, 2].map(|it| rig.ask(it, NORTH)), [Wait(1), Wait(2)]);

    rig.now += ask_again_in(1) + PATIENCE;

    assert_eq!([2, 1, 2].map(|it| rig.ask(it, NORTH)), [Wait(1), Wait(1), Wait(2)]);
}

#[test]
fn one_who_lost_its_connection_goes_to_the_front() {
    let mut rig = Rig::new(1, 0, 1);
    assert_eq!(rig.ask(1, NORTH), Wait(1));
    let mut returning = rig.applicant(2, NORTH);
    returning.entry.stage = Stage::Returning;

    assert_eq!(rig.decide(&[]).line.hold_back(returning), None);
    assert_eq!(rig.answer(returning), Wait(1));
    assert_eq!([1, 2].map(|it| rig.ask(it, NORTH)), [Wait(2), Wait(1)]);
}

#[test]
fn a_caller_outside_the_queue_holds_a_slot_only_if_the_world_has_a_limit() {
    let mut rig = Rig::new(1, 0, 0);
    assert_eq!([1, 2].map(|it| rig.ask_without_waiting(it, NORTH)), [Enter, Enter]);
    assert!(rig.table.is_empty());

    rig.settings.world_capacity = 1;
    assert_eq!([1, 2].map(|it| rig.ask_without_waiting(it, NORTH)), [Enter, Full]);
}

#[test]
fn the_last_line_answers_those_who_must_wait_up_to_the_limit() {
    let mut rig = Rig::new(1, 0, 1);
    assert_eq!(rig.ask(1, NORTH), Wait(1));
    let mut line = rig.decide(&[]).line;

    for place in 1..=MAX_WAITING {
        assert_eq!(line.hold_back(rig.applicant(place.into(), NORTH)), Some(Wait(place)));
    }

    assert_eq!(line.hold_back(rig.applicant(0, NORTH)), Some(TooLong));
    assert_eq!(line.hold_back(rig.applicant(0, SOUTH)), None);
}

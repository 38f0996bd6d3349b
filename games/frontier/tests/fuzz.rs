//! The fuzz targets, on their seeds and on seeded damage to those.

#[path = "../../../fuzz/src/lib.rs"]
#[allow(dead_code, unreachable_pub, reason = "it is the root of the fuzz crate")]
mod targets;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};
use targets::Target;

fn damage(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..bytes.len());
        let run = at..bytes.len().min(at + rng.random_range(1..9));
        match rng.random_range(0..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, rng.random()),
            2 => bytes[run].fill(if rng.random() { 0 } else { 255 }),
            3 => rng.fill_bytes(&mut bytes[run]),
            _ => bytes[at] ^= 1 << rng.random_range(0..8),
        }
    }
}

/// An input of moved state is a choice of tape and edits of 11 bytes, and any bytes will do for those.
fn edit(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    bytes.resize(1 + 11 * rng.random_range(1..4), 0);
    rng.fill_bytes(bytes);
}

fn survives(target: &Target, cases: u64, damage: fn(&mut Vec<u8>, &mut ChaCha8Rng)) {
    let seeds = (target.seeds)();
    for (index, seed) in seeds.iter().enumerate() {
        assert!(target.run(seed), "seed {index} does not reach the logic");
    }
    let is_taken = |&case: &u64| {
        let rng = &mut ChaCha8Rng::seed_from_u64(case);
        let mut input = seeds.choose(rng).unwrap().clone();
        damage(&mut input, rng);
        std::panic::catch_unwind(|| target.run(&input)).unwrap_or_else(|_| panic!("case {case} failed"))
    };
    let taken = (0..cases).filter(is_taken).count() as u64;
    assert!((1..cases).contains(&taken), "{taken} of {cases} were taken, so one side is untested");
}

#[test]
fn no_packet_stops_a_gateway_or_a_zone() {
    survives(&targets::TO_SERVER, 500, damage);
}

#[test]
fn no_packet_stops_a_client_from_drawing() {
    survives(&targets::TO_CLIENT, 1_000, damage);
}

#[test]
fn no_token_stops_a_client_or_a_gateway() {
    survives(&targets::TOKENS, 1_000, damage);
}

#[test]
fn reliable_messages_arrive_in_order_whatever_the_network_does() {
    survives(&targets::CHANNELS, 300, damage);
}

#[test]
fn damaged_moved_state_panics_nothing_and_a_damaged_row_does_not_even_stop_its_zone() {
    survives(&targets::MOVED_STATE, 1_000, edit);
}

#[test]
fn no_moved_value_at_the_limits_of_its_type_panics_a_zone_or_leaves_it_waiting() {
    let inputs = targets::extremes();
    let taken = inputs.iter().filter(|input| targets::MOVED_STATE.run(input)).count();
    assert!((100..inputs.len()).contains(&taken), "{taken} of {} were taken, so one side is untested", inputs.len());
}

#[test]
fn a_link_spec_is_refused_or_works() {
    survives(&targets::LINK_SPECS, 5_000, damage);
}

#[test]
fn a_world_file_is_refused_or_can_be_walked_in() {
    survives(&targets::WORLD_FILES, 300, damage);
}

#[test]
fn a_pack_is_refused_or_can_be_walked_in() {
    survives(&targets::PACKS, 3_000, damage);
}

#[test]
fn a_recording_is_refused_or_replays() {
    survives(&targets::REPLAYS, 300, damage);
}

#[test]
fn a_line_end_in_any_name_of_a_recording_stays_out_of_its_refusal() {
    // The game is named only in a refusal of one of its kinds.
    for names in [&["secs"][..], &["Frontier", "player"]] {
        let damaged = (targets::REPLAYS.seeds)().into_iter().filter_map(|mut input| {
            for name in names {
                let at = input.windows(name.len()).position(|it| it == name.as_bytes())?;
                input[at + 1] = b'\n';
            }
            Some(input)
        });
        // The target itself fails on a refusal of more than one line.
        assert!(damaged.filter(|input| !targets::REPLAYS.run(input)).count() > 0, "{names:?}");
    }
}

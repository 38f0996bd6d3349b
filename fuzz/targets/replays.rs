#![no_main]

use tickmesh_fuzz::REPLAYS;

libfuzzer_sys::fuzz_target!(init: REPLAYS.plant(), |input: &[u8]| {
    REPLAYS.run(input);
});

#![no_main]

use tickmesh_fuzz::PACKS;

libfuzzer_sys::fuzz_target!(init: PACKS.plant(), |input: &[u8]| {
    PACKS.run(input);
});

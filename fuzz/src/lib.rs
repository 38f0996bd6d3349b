//! The bodies of the fuzz targets. `games/frontier/tests/fuzz.rs` runs the same on seeded damage, in CI.

mod channels;
mod host;
mod link_specs;
mod moved_state;
mod packs;
mod recording;
mod replays;
mod steps;
mod to_client;
mod to_server;
mod tokens;
mod world_files;

use std::path::PathBuf;

pub use self::moved_state::extremes;

/// Far above what any real input takes, and far below what a length that is believed would.
const HEAP_BYTES: u64 = 32 << 20;

/// Packets to a gateway, and through it to a running zone.
pub const TO_SERVER: Target = Target { seeds: to_server::seeds, body: to_server::run, heap_bytes: HEAP_BYTES };
/// Packets to a client, which then draws.
pub const TO_CLIENT: Target = Target { seeds: to_client::seeds, body: to_client::run, heap_bytes: HEAP_BYTES };
/// Both parts of a connect token.
pub const TOKENS: Target = Target { seeds: tokens::seeds, body: tokens::run, heap_bytes: HEAP_BYTES };
/// Acks and channels between two ends of a stream.
pub const CHANNELS: Target = Target { seeds: channels::seeds, body: channels::run, heap_bytes: HEAP_BYTES };
/// What reaches a zone server from other servers and the database.
pub const MOVED_STATE: Target = Target { seeds: moved_state::seeds, body: moved_state::run, heap_bytes: HEAP_BYTES };
/// The text that describes a bad link.
pub const LINK_SPECS: Target = Target { seeds: link_specs::seeds, body: link_specs::run, heap_bytes: HEAP_BYTES };
/// World files and levels. A short glTF can rightly stand for as many triangles as a level may have.
pub const WORLD_FILES: Target = Target { seeds: world_files::seeds, body: world_files::run, heap_bytes: 1 << 30 };
/// What a pack holds, under a checksum that is right.
pub const PACKS: Target = Target { seeds: packs::seeds, body: packs::run, heap_bytes: HEAP_BYTES };
/// What a recording's blocks hold, under checks that are right.
pub const REPLAYS: Target = Target { seeds: replays::seeds, body: replays::run, heap_bytes: HEAP_BYTES };

/// One kind of input.
pub struct Target {
    /// Makes inputs that are valid.
    pub seeds: fn() -> Vec<Vec<u8>>,
    body: fn(&[u8]) -> bool,
    heap_bytes: u64,
}

impl Target {
    /// Panics on a finding. Otherwise says whether the input was taken as a valid one is.
    pub fn run(&self, input: &[u8]) -> bool {
        // A zone may catch a panic, and printing its backtrace takes tens of megabytes that are no fault of the input's.
        static HOOK: std::sync::Once = std::sync::Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| allocation_counter::opt_out(|| report(panic))));
        });
        let mut was_taken = false;
        let peak = allocation_counter::measure(|| was_taken = (self.body)(input)).bytes_max;
        assert!(peak <= self.heap_bytes, "{} bytes took {peak} of heap", input.len());
        was_taken
    }

    /// Puts the seeds in the corpus, which is libFuzzer's first folder argument.
    pub fn plant(&self) {
        let Some(corpus) = std::env::args_os().map(PathBuf::from).find(|path| path.is_dir()) else { return };
        for (index, seed) in (self.seeds)().into_iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{index}")), seed).expect("the corpus can be written");
        }
    }
}

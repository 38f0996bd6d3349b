//! The movement checksums, for a browser to work out.
#![allow(unsafe_code, reason = "it names its exports")]

#[path = "../../world/tests/recorded/mod.rs"]
mod recorded;

#[unsafe(no_mangle)]
extern "C" fn walking() -> u64 {
    recorded::checksum(&recorded::course(), 0)
}

#[unsafe(no_mangle)]
extern "C" fn features() -> u64 {
    recorded::features_checksum()
}

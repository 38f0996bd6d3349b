//! How a failure or a panic becomes a code and a message.

use std::cell::Cell;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Holds a world file's path and its fault. A longer message is cut.
const MESSAGE_BYTES: usize = 1024;

/// The result of a call. After any but OK, tickmesh_last_error has a message.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshStatus {
    /// It worked.
    Ok = 0,
    /// A pointer that is needed is NULL.
    NullPointer = 1,
    /// A buffer, an array or a struct's size is too small.
    ShortBuffer = 2,
    /// A string is not UTF-8.
    InvalidUtf8 = 3,
    /// A number is out of range or not finite, or a field that this library does not know is set.
    InvalidArgument = 4,
    /// The bytes are not a connect token.
    InvalidToken = 5,
    /// The world cannot be loaded.
    InvalidWorld = 6,
    /// The player is not in the world yet, or the session is over.
    WrongState = 7,
    /// There is no such entity in view, or no such kind, field, door, platform or ability.
    NotFound = 8,
    /// The field holds another type.
    WrongType = 9,
    /// The command is over its channel's limit.
    TooLarge = 10,
    /// Too many reliable commands are waiting. Send it again later.
    Full = 11,
    /// A bug in the library or in a game's movement function. The client can only be freed.
    Panic = 12,
}

pub(crate) struct Failure(TickmeshStatus, String);

impl TickmeshStatus {
    pub(crate) fn because(self, message: impl ToString) -> Failure {
        Failure(self, message.to_string())
    }
}

thread_local! {
    // An array needs no destructor, so it can be used while a thread exits and lets an editor unload the library.
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// Runs the body of an exported function.
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failure>) -> TickmeshStatus {
    // A panic poisons the client's lock, so nobody sees what it left half done.
    let Failure(status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return TickmeshStatus::Ok,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let words = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            TickmeshStatus::Panic.because(format_args!("the library panicked: {}", words.unwrap_or("no message")))
        }
    };
    let (mut bytes, length) = ([0; MESSAGE_BYTES], message.floor_char_boundary(MESSAGE_BYTES - 1));
    bytes[..length].copy_from_slice(&message.as_bytes()[..length]);
    MESSAGE.set(bytes);
    status
}

/// The message of this thread's last failed call, or "" if there has been none. Never NULL.
///
/// The calling thread only. The library owns the string, and overwrites it at that thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_last_error() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast_const().cast())
}

//! The client SDK as WebAssembly, lacking only a movement function.
//!
//! A `cdylib` crate that calls [`export!`], built for `wasm32-unknown-unknown`, is a module that the npm package of the
//! same version takes. It needs no other tool, since it has no imports: the package writes a request into its memory
//! and reads the reply. Each instance is one client.

mod describe;
mod figures;
mod request;
mod session;

use std::cell::RefCell;

pub use tickmesh_client::{Buttons, Input, Motion, Movement, Surroundings, walk};

use self::session::Session;

/// Exports the client from the calling crate, predicting with this [`Movement`]. Call it once.
///
/// ```
/// tickmesh_client_web::export!(tickmesh_client_web::Movement::default());
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! export {
    ($movement:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn tickmesh_request(length: usize) -> *mut u8 {
            $crate::make_room(length)
        }

        #[unsafe(no_mangle)]
        extern "C" fn tickmesh_call(json_length: usize) {
            $crate::call(json_length, || $movement)
        }

        #[unsafe(no_mangle)]
        extern "C" fn tickmesh_reply() -> *const usize {
            $crate::locate_reply()
        }
    };
}

/// A request and a reply are each JSON and then bytes.
#[derive(Default)]
struct Reply {
    json: Vec<u8>,
    bytes: Vec<u8>,
    /// The address and the length of each.
    places: [usize; 4],
}

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
    static REQUEST: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static REPLY: RefCell<Reply> = RefCell::default();
}

#[doc(hidden)]
pub fn make_room(length: usize) -> *mut u8 {
    REQUEST.with_borrow_mut(|request| {
        *request = vec![0; length];
        request.as_mut_ptr()
    })
}

#[doc(hidden)]
pub fn call(json_length: usize, movement: fn() -> Movement) {
    let (mut request, mut output) = (REQUEST.take(), Vec::new());
    let (json, input) = request.split_at_mut(json_length);
    let outcome = SESSION.with_borrow_mut(|session| {
        match (serde_json::from_slice(json).map_err(|error| error.to_string())?, &mut *session) {
            (request::Request::Connect(options), _) => {
                // A panic traps, and the package then reads the reply.
                std::panic::set_hook(Box::new(|panic| reply(&Err(panic.to_string()), Vec::new())));
                *session = Some(Session::new(&options, movement(), input)?);
                Ok(serde_json::Value::Null)
            }
            (request, Some(session)) => session.handle(request, input, &mut output),
            (_, None) => Err("the client has yet to connect".into()),
        }
    });
    reply(&outcome, output);
}

fn reply(outcome: &Result<serde_json::Value, String>, bytes: Vec<u8>) {
    let json = serde_json::to_vec(outcome).expect("it is JSON");
    REPLY.set(Reply { json, bytes, places: [0; 4] });
}

#[doc(hidden)]
pub fn locate_reply() -> *const usize {
    REPLY.with_borrow_mut(|Reply { json, bytes, places }| {
        *places = [json.as_ptr() as usize, json.len(), bytes.as_ptr() as usize, bytes.len()];
        places.as_ptr()
    })
}

//! The netcode 1.02 standard: connect tokens, the handshake, encryption and replay protection.

mod aead;
mod client;
mod packet;
mod server;
mod token;
mod web_address;

pub use client::{Client, ClientState};
pub use server::{ClientIndex, Flow, Server, ServerConfig, ServerEvent};
pub use token::{ConnectToken, InvalidToken, Key, TOKEN_BYTES, TokenRequest, USER_DATA_BYTES, UserData};
pub use web_address::{TUNNEL_PATH, WebAddress};

/// tickmesh's netcode protocol id. It never changes: versions are compared after the handshake, where a client can be
/// told the result.
pub const PROTOCOL_ID: u64 = u64::from_le_bytes(*b"tickmesh");

const VERSION_INFO: &[u8; 13] = b"NETCODE 1.02\0";
const TAG_BYTES: usize = 16;
/// The standard's suggestion for handshake packets and keep-alives.
const SEND_INTERVAL: std::time::Duration = std::time::Duration::from_millis(100);
/// At 40% loss all are lost once in 1,500 times; the peer then times out.
const DISCONNECT_COPIES: usize = 8;

/// How long a silent peer lasts. A negative value means for ever.
fn timeout(seconds: i32) -> std::time::Duration {
    std::time::Duration::from_secs(u64::from(seconds as u32))
}

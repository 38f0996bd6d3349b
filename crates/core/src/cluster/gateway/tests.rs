use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use tickmesh_wire::netcode::{ClientState, ConnectToken, TokenRequest, USER_DATA_BYTES};

use super::*;

const TOKEN_KEY: Key = [1; 32];

fn address(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

fn gateway() -> Gateway {
    Gateway::new(GatewayConfig {
        id: ServerId(1),
        public_address: address(1),
        token_key: TOKEN_KEY,
        second_token_key: None,
        pack_url: None,
        challenge_key: [2; 32],
        max_clients: 100,
    })
}

/// A client that says nothing after its handshake.
fn connect(gateway: &mut Gateway, now: Duration, port: u16) {
    let mut user_data = [0; USER_DATA_BYTES];
    user_data[..8].copy_from_slice(&Ticket::prefix(gateway.id));
    let request = TokenRequest { address: address(1), now_s: 0, lifetime_s: 60, timeout_s: 60, user_data };
    let token = ConnectToken::generate(&request, &TOKEN_KEY, &mut ChaCha20Rng::seed_from_u64(port.into()));
    let mut client = netcode::Client::new(now, token);
    for _ in ["request", "response"] {
        gateway.handle_datagram(now, address(port), &mut client.poll_transmit(now).unwrap());
        gateway.flush_datagrams(|all| all.for_each(|(_, bytes)| _ = client.handle_datagram(now, &mut bytes.to_vec())));
    }
    assert_eq!(client.state(), ClientState::Connected);
}

#[test]
fn a_datagram_over_1_200_bytes_is_dropped_before_its_sender_is_looked_up() {
    let mut gateway = gateway();
    for (size, reason) in [(1_200, DropReason::UnknownSender), (1_201, DropReason::WrongSize)] {
        // The prefix of a payload with a one-byte number.
        gateway.handle_datagram(Duration::ZERO, address(1), &mut vec![0x15; size]);
        assert_eq!(gateway.take_tally().dropped, [(reason, 1)].into());
    }
}

#[test]
fn a_drain_ends_after_7_s_though_clients_keep_coming() {
    let mut gateway = gateway();
    gateway.drain(Duration::ZERO);
    let ended_s = (0..20).find(|&second| {
        let now = Duration::from_secs(second.into());
        connect(&mut gateway, now, 100 + second);
        gateway.handle_time(now);
        gateway.is_drained(now + CHORE_INTERVAL)
    });
    assert_eq!(ended_s, Some(7));
    assert!(gateway.take_tally().goodbyes[&Reason::ShuttingDown] > 0);
}

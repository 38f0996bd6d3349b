//! One captured session, from its token to a kick, played to today's client and to today's server end.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tickmesh::client::{AbilityState, Client, Config, Controls, Event, Movement, PathId, Stance, Tier, Vec3, World};
use tickmesh_service::Secret;
use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::crowd::Aim;
use tickmesh_wire::input::{Input, InputHistory};
use tickmesh_wire::message::{Message, ToServer};
use tickmesh_wire::netcode::{self, ConnectToken, Server, ServerConfig, ServerEvent};
use tickmesh_wire::notice::{Hello, Notice};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, Connection, Envelope};

use super::{ALL, Fixtures, holds, sees, sight};
use crate::harness::SECRET;

/// Only a name in the server's table. Nothing here opens a socket.
const FROM: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 1);

struct Capture {
    world: World,
    /// The world that was published in the session, if its release could.
    published: Option<World>,
    token: Vec<u8>,
    /// In order, each with whether the client sent it.
    datagrams: Vec<(bool, Vec<u8>)>,
    /// What the player did and saw.
    told: Value,
}

impl Capture {
    fn read(fixtures: &Fixtures) -> Self {
        let (told, decode) = (fixtures.json("packets.json"), |text: &str| BASE64_STANDARD.decode(text).unwrap());
        let lines = told["datagrams"].as_array().unwrap().iter().map(|it| it.as_str().unwrap().split_once(' '));
        let datagrams = lines.map(Option::unwrap).map(|(way, bytes)| (way == "up", decode(bytes))).collect();
        let token = decode(told["token"].as_str().unwrap());
        let published = (fixtures.0 != "1").then(|| fixtures.pack("published.pack"));
        Self { world: World::load(fixtures.path("world.toml")).unwrap(), published, token, datagrams, told }
    }

    fn sent(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.datagrams.iter().filter(|(is_up, _)| *is_up).map(|(_, bytes)| bytes)
    }

    /// The first of the client's datagrams that is of this netcode type.
    fn first_sent(&self, kind: u8) -> &Vec<u8> {
        self.sent().find(|bytes| bytes[0] & 15 == kind).unwrap()
    }
}

/// The replaying client holds no controls, so its corrections say nothing.
fn describe(event: Event) -> Option<String> {
    Some(match event {
        Event::Corrected(_) => return None,
        Event::WorldChanged => "world changed".into(),
        Event::Joined => "joined".into(),
        Event::Zone(zone) => format!("zone {}", zone.0),
        Event::Snapped(cause) => format!("snapped {}", cause as u8),
        Event::Game(json) => format!("game {}", String::from_utf8(json).unwrap()),
        Event::Broadcast(text) => format!("broadcast {text}"),
        Event::Disconnected(goodbye) => format!("disconnected {}", goodbye.reason as u8),
        other => format!("{other:?}"),
    })
}

/// A client that has been given all that the captured server sent.
fn replay(capture: &Capture) -> Client {
    let (mut now, mut sent) = (Duration::ZERO, Vec::new());
    let mut config = Config::new(capture.world.clone());
    config.follows_world = capture.published.is_some();
    config.crowds = capture.told["figures"].is_object();
    let mut client = Client::new(now, config, &capture.token).unwrap();
    for (is_up, mut bytes) in capture.datagrams.clone() {
        if client.goodbye().is_some() {
            break;
        } else if !is_up {
            client.handle_datagram(now, PathId(1), &mut bytes);
            if client.wanted_pack().is_some() {
                assert!(client.offer_world(capture.published.clone().unwrap()), "another pack was offered");
            }
            continue;
        }
        // It refuses acks of packets that it has not sent, so it is kept well ahead of the captured client.
        let goal = sent.len() + 2;
        while sent.len() < goal && client.goodbye().is_none() {
            now += Duration::from_millis(10);
            client.update(now, &Controls::default());
            sent.extend(std::iter::from_fn(|| client.poll_transmit()).map(|transmit| transmit.bytes));
        }
    }

    assert!(sent.contains(capture.first_sent(0)) && sent.contains(capture.first_sent(3)), "the handshake differs");
    client
}

#[test]
fn a_client_sees_what_a_released_server_sent() {
    for capture in ALL.iter().map(Capture::read) {
        let mut client = replay(&capture);

        let events: Vec<_> = std::iter::from_fn(|| client.poll_event()).filter_map(describe).collect();
        assert_eq!(json!(events), capture.told["events"]);
        assert_eq!((client.goodbye().unwrap().detail.as_str(), client.stats().dropped), ("time's up", 0));
        let totals = json!({ "snapshots": client.stats().snapshots, "distance_m": client.stats().distance_m });
        assert!(holds(&totals, &capture.told["totals"]), "{totals}");
        assert!(sees(&client, &capture.told["sight"]), "{}", sight(&client));
        let surroundings = client.surroundings().unwrap();
        let world = capture.published.as_ref().unwrap_or(&capture.world);
        assert_eq!((*surroundings.tuning, surroundings.rate), (world.tuning, world.rate));
    }
}

#[test]
fn a_client_sees_the_tiers_and_footing_that_release_2_sent() {
    let capture = Capture::read(&Fixtures("2"));
    let client = replay(&capture);

    for figure in client.figures() {
        let then = &capture.told["figures"][figure.id.0.to_string()];
        let looks = json!([figure.kind_index, figure.tier as u8, figure.stance as u8, figure.badge]);
        assert_eq!(looks, json!([then["kind"], then["tier"], then["stance"], then["badge"]]), "{}", figure.id);
        // One that was nearer before may have kept its exact place, since this client's clock runs ahead.
        let step_m = if figure.tier == Tier::Far { 0.2 } else { 0.01 };
        let position = serde_json::from_value(then["position"].clone()).unwrap();
        assert!(figure.newest_position.abs_diff_eq(position, step_m), "{} is at {}", figure.id, figure.newest_position);
    }
    assert_eq!(client.figures().count(), capture.told["figures"].as_object().unwrap().len());
    assert!(client.figures().any(|figure| figure.tier == Tier::Far), "no page was read");

    let hoist = capture.world.maps[0].platform_index("hoist");
    let bo = client.entities().find(|entity| entity.kind_name() == "player").unwrap();
    assert_eq!((bo.platform, bo.stance), (hoist, Stance::Crouching));
    assert!(client.confirmed().unwrap().ride.is_some());
    assert_eq!(client.world().unwrap().pack_id(), capture.published.unwrap().pack_id());
}

#[test]
fn a_client_reads_the_catalog_and_status_that_release_2_sent() {
    let capture = Capture::read(&Fixtures("2"));
    let client = replay(&capture);

    let abilities = client.abilities().map(|AbilityState { spec, .. }| {
        let described = json!({
            "charges": spec.charges,
            "cooldown_s": spec.cooldown.as_secs_f64(),
            "cast_time_s": spec.cast_time.as_secs_f64(),
        });
        (spec.name.to_string(), described)
    });
    let status = json!({
        "abilities": Value::from_iter(abilities),
        "resources": Value::from_iter(client.resources().map(|it| (it.spec.name.to_string(), it.spec.max))),
        "modifiers": Value::from_iter(client.modifiers().map(|it| it.spec.name.to_string())),
    });
    assert!(holds(&status, &capture.told["status"]), "{status}");

    // What the C ABI, which made the fixtures, does not show.
    let specs = Value::from_iter(client.abilities().map(|it| (it.spec.name.to_string(), json!(it.spec))));
    let ms = |ms: u32| json!({ "secs": 0, "nanos": ms * 1_000_000 });
    let then = json!({
        "sprint": { "movement": "Sprint", "costs": [["stamina", 25.0]] },
        "double_jump": { "movement": { "AirJump": { "speed_m_s": 7.0 } } },
        "dash": { "movement": { "Dash": { "speed_m_s": 18.0, "duration": ms(250) } } },
        "blink": { "movement": { "Blink": { "distance_m": 8.0 } } },
        "leap": { "movement": { "Leap": { "forward_m_s": 9.0, "upward_m_s": 8.0 } } },
        "charge": { "movement": { "Charge": { "speed_m_s": 12.0, "duration": ms(500) } } },
        "fireball": { "projectile": ["flame", 25.0] },
        "mount": { "needs_standing": true, "modifier": ["mounted", {}] },
    });
    assert!(holds(&specs, &then), "{specs}");
    let mounted = json!(client.modifiers().next().unwrap().spec);
    assert!(holds(&mounted, &json!({ "speed": 1.8, "jump": 1.2, "mounts": true })), "{mounted}");
    assert!(client.resources().map(|it| it.spec.regeneration_per_s).eq([20.0, 12.0]));
}

/// A server that has admitted the captured token. The captured response answers another run's challenge, so a new
/// client with the same token answers this one's.
fn admit(capture: &Capture, now: Duration) -> Server {
    let token = ConnectToken::parse(&capture.token).unwrap();
    assert_eq!(token.to_bytes(), capture.token);
    let mut server = Server::new(ServerConfig {
        key: SECRET.parse::<Secret>().unwrap().token_key(),
        challenge_key: [1; 32],
        public_address: token.address(),
        user_data_prefix: Vec::new(),
        max_clients: 1,
    });
    assert_eq!(server.handle_datagram(now, FROM, &mut capture.first_sent(0).clone()), Ok(None));
    let (mut client, mut challenge) = (netcode::Client::new(now, token), server.transmits().next().unwrap().1.to_vec());
    client.handle_datagram(now, &mut challenge).unwrap();
    let mut response = client.poll_transmit(now).unwrap();
    assert!(matches!(server.handle_datagram(now, FROM, &mut response), Ok(Some(ServerEvent::Connected(..)))));
    server
}

/// What a server reads from a client's datagrams.
#[derive(Default)]
struct Heard {
    hellos: Vec<Hello>,
    commands: Vec<String>,
    messages: Vec<ToServer>,
    /// By their numbers, counted from the first packet's.
    inputs: BTreeMap<i16, Input>,
    aims: Vec<Aim>,
}

fn hear(capture: &Capture) -> Heard {
    // The token was made then, by the standard's layout.
    let now = Duration::from_secs(u64::from_le_bytes(capture.token[21..29].try_into().unwrap()));
    let (mut server, mut stream, mut writer) = (admit(capture, now), None, BitWriter::default());
    let (mut heard, mut origin) = (Heard::default(), None);
    for mut bytes in capture.sent().filter(|bytes| bytes[0] & 15 == 5).cloned() {
        let Ok(Some(ServerEvent::Payload(_, payload))) = server.handle_datagram(now, FROM, &mut bytes) else {
            panic!("a payload does not decrypt")
        };
        if Notice::is_notice(payload) {
            let Ok(Notice::Hello(hello)) = Notice::decode(payload) else { panic!("a notice is no hello") };
            heard.hellos.push(hello);
            continue;
        }
        let reader = &mut BitReader::new(payload);
        let envelope = Envelope::read(reader).unwrap();
        // It refuses acks of packets that it has not sent, so it sends more than the captured server did.
        let connection = stream.get_or_insert_with(|| {
            let mut connection = Connection::new(now, envelope.stream);
            for _ in &capture.datagrams {
                connection.write_packet(now, (0, 0), &mut writer, |writer| writer.flag(false));
            }
            connection
        });
        for message in connection.handle_packet(now, envelope, |_, _| {}).unwrap() {
            match Message::decode(message).unwrap() {
                Message::Game(json) => heard.commands.push(String::from_utf8(json.to_vec()).unwrap()),
                Message::System(message) => heard.messages.push(message),
            }
        }
        let Some(history) = reader.optional(InputHistory::read).unwrap() else { continue };
        heard.aims.extend(history.aims.iter().map(|(_, aim)| *aim));
        let newest = history.newest.0.wrapping_sub(*origin.get_or_insert(history.newest.0)) as i16;
        for (age, input) in (0..).zip(history.inputs) {
            assert_eq!(*heard.inputs.entry(newest - age).or_insert(input), input, "a repeated input differs");
        }
    }
    heard
}

#[test]
fn a_server_hears_what_a_released_client_sent() {
    for capture in ALL.iter().map(Capture::read) {
        let Heard { hellos, commands, inputs, .. } = hear(&capture);

        let mut hellos: Vec<_> = hellos.iter().map(|hello| (hello.versions, hello.path, hello.zone)).collect();
        hellos.dedup();
        assert_eq!(hellos, [(capture.world.versions(&Movement::default()), 1, None)]);
        assert_eq!(json!(commands), capture.told["commands"]);
        let mut moves: Vec<_> =
            inputs.values().map(|input| json!([input.buttons.0, input.axes, input.angles.0[..2]])).collect();
        moves.dedup();
        assert_eq!(json!(moves), capture.told["moves"]);
    }
}

#[test]
fn a_server_hears_what_release_2_added_to_hellos_and_inputs() {
    let heard = hear(&Capture::read(&Fixtures("2")));

    let Capabilities(bits) = heard.hellos[0].capabilities;
    assert_eq!(bits, Capabilities::ABILITIES.0 | Capabilities::FOLLOWS_WORLD.0 | Capabilities::CROWDS.0);
    assert!(heard.messages.contains(&ToServer::HasWorld(WorldNumber(2))), "{:?}", heard.messages);
    let inputs = || heard.inputs.values();
    // A fireball, a frost, a wall and a mount, by their places in the catalog.
    assert_eq!(Vec::from_iter(inputs().filter_map(|input| input.ability)), [6, 7, 9, 10]);
    assert!(inputs().any(|input| input.crouch));
    assert_eq!(inputs().find_map(|input| input.world), Some(2));
    let aim = heard.aims.iter().find(|aim| aim.entity.0 == 1).expect("she aimed at Bo");
    assert!((aim.position.as_vec3() / 1_024.0).abs_diff_eq(Vec3::new(9.0, 0.25, -26.0), 0.05), "{aim:?}");
}

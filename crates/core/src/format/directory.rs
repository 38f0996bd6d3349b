//! What servers tell control, and what it tells them back.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use tickmesh_wire::netcode::WebAddress;
use tickmesh_wire::notice::Versions;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, ServerId, ZoneId};

use tickmesh_world::World;

use super::actor::Address;
use super::layout::{Layouts, home_of, part_number};
use super::load::Load;
use super::worlds::{Followers, WorldReport, Worlds};
use super::{Epoch, Settings};

/// How often a server reports. Every reply leads to the whole directory, so nothing depends on any one of them.
pub const HEARTBEAT: Duration = Duration::from_millis(250);
/// The same during a publish, each step of which waits for one.
pub const PUBLISHING_HEARTBEAT: Duration = Duration::from_millis(80);

/// Where a zone runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// The index of its map.
    pub map: u16,
    /// Its owner, unless it waits for one.
    pub server: Option<ServerId>,
    /// The owner's epoch.
    pub epoch: Epoch,
    /// Where the owner is to move it.
    pub target: Option<ServerId>,
}

/// A gateway that takes new clients.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatewayInfo {
    /// Its present run.
    pub id: ServerId,
    /// Its public UDP address.
    pub address: SocketAddr,
    /// How a browser reaches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub web: Option<WebAddress>,
}

/// The cluster as control last saw it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    /// Every zone and open instance.
    pub zones: BTreeMap<ZoneId, Placement>,
    /// Every zone server, with its gRPC address.
    pub servers: BTreeMap<ServerId, String>,
    /// The zone servers that can take more zones.
    pub open_servers: Vec<ServerId>,
    /// Those of them that run shared actors, as release 1 does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actor_servers: Vec<ServerId>,
    /// The gateways that take new clients.
    pub gateways: Vec<GatewayInfo>,
    /// The servers that an operator has told to drain.
    #[serde(default)]
    pub draining: Vec<ServerId>,
    /// Why logins are refused, while they are.
    #[serde(default)]
    pub maintenance: Option<String>,
    /// Whether the maintenance also keeps out those who were playing when it began.
    #[serde(default)]
    pub maintenance_kicks: bool,
    /// How many of the operators' changes it has. Servers report it back, so that control knows when one is in effect.
    #[serde(default)]
    pub revision: u64,
    /// What clients must match.
    pub versions: Versions,
    /// What they must be able to do.
    #[serde(default, skip_serializing_if = "Capabilities::is_empty")]
    pub needs: Capabilities,
    /// How zones treat players.
    pub settings: Settings,
    /// Which world to run. Release 1 has only the one that each server was started with.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub worlds: Option<Worlds>,
    /// Of the zones that are split.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub layouts: Arc<Layouts>,
    /// Whether zone servers link only as they need to. One of release 1 waits to be called.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub links_on_demand: bool,
}

impl Directory {
    /// The world that zones are to run.
    pub fn world(&self) -> WorldNumber {
        self.worlds.as_ref().map_or(WorldNumber::UNPUBLISHED, |worlds| worlds.current.number)
    }

    /// The same, or the one that is being published.
    pub fn newest_world(&self) -> WorldNumber {
        self.worlds.as_ref().and_then(|worlds| worlds.next).map_or(self.world(), |next| next.number)
    }

    /// Whether some zone has yet to go over to the newest world.
    pub fn is_publishing(&self) -> bool {
        self.worlds.as_ref().is_some_and(|worlds| worlds.next.is_some() || !worlds.is_settled)
    }

    /// Whether a client can download a world. While no gateway is listed, one that serves packs may be on its way.
    pub fn serves_packs(&self) -> bool {
        self.worlds.as_ref().is_some_and(|worlds| !worlds.urls.is_empty() || self.gateways.is_empty())
    }

    /// The server that should run an actor. When a server comes or goes, only its own share of the actors moves.
    pub(crate) fn home_of(&self, actor: &Address) -> Option<ServerId> {
        let hash = FxBuildHasher.hash_one((&actor.kind, &actor.key));
        let weight = |server: &ServerId| Xoshiro256PlusPlus::seed_from_u64(hash ^ server.0).next_u64();
        self.actor_servers.iter().copied().max_by_key(weight)
    }

    /// The name of a zone or a part's zone in the world file, or for an instance its map's name.
    pub fn zone_label<'a>(&self, world: &'a World, zone: ZoneId) -> &'a str {
        let map = || Some(world.maps.get(usize::from(self.zones.get(&zone)?.map))?.name.as_str());
        home_name(world, zone).or_else(map).unwrap_or("instance")
    }

    /// What operators call a zone: its name, for a further part `NAME/NUMBER`, and for an instance `MAP#ID`.
    pub fn zone_name(&self, world: &World, zone: ZoneId) -> String {
        match (home_name(world, zone), part_number(zone)) {
            (Some(name), 1) => name.into(),
            (Some(name), number) => part_name(world, name, number),
            (None, _) => format!("{}#{zone}", self.zone_label(world, zone)),
        }
    }
}

fn home_name(world: &World, zone: ZoneId) -> Option<&str> {
    world.zones().find(|(_, area)| area.id == home_of(zone)).map(|(_, area)| area.name.as_str())
}

/// A world may have a zone named `a/2`, or gain one in a publish. Part 2 of `a` is then `a/02`, which no other part is.
fn part_name(world: &World, home: &str, number: u64) -> String {
    let mut name = format!("{home}/{number}");
    while world.zones().any(|(_, area)| area.name == name) {
        name.insert(home.len() + 1, '0');
    }
    name
}

/// A zone that a server runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holding {
    /// Which.
    pub zone: ZoneId,
    /// At which epoch.
    pub epoch: Epoch,
    /// How many players it has.
    pub players: u32,
    /// Whether it still waits for its saved entities, or to restart after a panic.
    #[serde(default)]
    pub is_loading: bool,
    /// How they stand to a publish.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub followers: Followers,
    /// What it costs. Release 1 does not say.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub load: Load,
}

/// What kind of server it is, and how to reach it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// A gateway, at this public UDP address.
    Gateway(SocketAddr),
    /// A zone server, at this gRPC address.
    Zone(String),
}

/// A server's heartbeat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Its present run.
    pub id: ServerId,
    /// What it is.
    pub role: Role,
    /// Whether it is stopping.
    pub draining: bool,
    /// Its clients or players.
    pub load: u32,
    /// The zones that it runs.
    pub holdings: Vec<Holding>,
    /// The zones that it was given and has stopped, so that they need a new generation.
    pub dropped: Vec<(ZoneId, Epoch)>,
    /// The revision of the directory that it follows.
    #[serde(default)]
    pub revision: u64,
    /// Whether it runs shared actors.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub runs_actors: bool,
    /// What it has of the worlds. A server of release 1 cannot change its own.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub worlds: Option<WorldReport>,
    /// How a browser reaches a gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub web: Option<WebAddress>,
    /// Those that a zone server runs zones on.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub threads: u32,
}

impl Report {
    /// The share of its threads' time that its zones take.
    pub fn busy_ratio(&self) -> f64 {
        let millicores = self.holdings.iter().fold(0.0, |sum, holding| sum + f64::from(holding.load.millicores));
        millicores / 1e3 / f64::from(self.threads.max(1))
    }

    /// Whether it can neither change its world nor run a part.
    pub fn is_of_release_1(&self) -> bool {
        self.worlds.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::layout::part_id;

    #[test]
    fn a_part_never_has_the_name_of_a_zone() {
        let text = "level.builtin = 'field:60'
            zones = [
                { name = 'a', min = [-30, -30], max = [-10, 30] },
                { name = 'a/2', min = [-10, -30], max = [10, 30] },
                { name = 'a/02', min = [10, -30], max = [30, 30] },
            ]";
        let world = World::parse(text, "test.toml".as_ref()).unwrap();
        let name_of =
            |zone: usize, number| Directory::default().zone_name(&world, part_id(world.maps[0].zones[zone].id, number));
        assert_eq!([name_of(0, 1), name_of(0, 2), name_of(0, 3)], ["a", "a/002", "a/3"]);
        assert_eq!([name_of(1, 1), name_of(1, 2)], ["a/2", "a/2/2"]);
    }
}

//! What players can get to: it chooses the spawn points of a bare level, and finds what a designer has cut off.

use std::collections::{BTreeMap, BTreeSet};

use glam::Vec3;
use tickmesh_wire::{TickRate, Tuning};
use tickmesh_world::{Map, Spawn, Surroundings, World};

use crate::{Graph, Meshes, Spot, Ways};

/// Ground that lies over other ground is likely a roof, and ground under a ceiling a sealed room. Each counts for so
/// little, so that it is chosen only if there is little else.
const ROOF_WEIGHT: f32 = 0.02;
const ROOM_WEIGHT: f32 = 0.2;
/// Spawn points in a region of this size are taken to be meant, even if the level has a larger one.
const ARENA_M2: f32 = 400.0;
/// A marker on something this small, such as a table, counts as reached from the ground within this distance.
const TABLE_M2: f32 = 4.0;
const ARM_M: f32 = 2.0;
/// As high as a marker can be without another warning.
const DROP_M: f32 = 20.0;
/// Past it, the markers of a map that are cut off are only counted.
const MAX_WARNINGS: usize = 20;

/// Keeps, of the spawn points that were found on each bare level, those on its main ground.
pub fn choose_spawns(world: &mut World, meshes: &Meshes) {
    let tuning = world.tuning;
    for map in world.maps.iter_mut().filter(|map| map.has_found_spawns) {
        let regions = Regions::new(map, &tuning, meshes);
        if let Some(main) = regions.likeliest(map, &tuning, &map.spawns) {
            map.spawns.retain(|spawn| regions.at(spawn.position) == Some(main));
        }
        map.has_found_spawns = false;
    }
}

/// A map's regions for a player, who goes through doors, up ladders and on platforms, but does not jump.
struct Regions {
    ways: Ways,
    /// Each region that a ladder or a platform joins to others, with the one that stands for them all.
    joined: BTreeMap<u32, u32>,
}

impl Regions {
    fn new(map: &Map, tuning: &Tuning, meshes: &Meshes) -> Self {
        let open: Vec<_> = (0..map.doors.len() as u16).collect();
        let surroundings = Surroundings::new(map, tuning, TickRate::default(), &open);
        let mut ways = Ways::new(meshes.get(map, tuning));
        for door in &map.doors {
            ways.note_change(&surroundings, (door.min, door.max));
        }
        ways.refresh(&surroundings, usize::MAX);
        let mut regions = Self { ways, joined: BTreeMap::new() };
        for ladder in &map.ladders {
            regions.join(map, [(ladder.min, ladder.max)]);
        }
        for platform in &map.platforms {
            let (min, max) = platform.hull().bounds();
            regions.join(map, platform.stops().iter().map(|stop| (stop.position + min, stop.position + max)));
        }
        regions
    }

    /// Makes one of all the ground beside some boxes, but for what is behind a wall.
    fn join(&mut self, map: &Map, boxes: impl IntoIterator<Item = (Vec3, Vec3)>) {
        let mut touched = BTreeSet::new();
        for (min, max) in boxes {
            let near =
                self.ways.graph().spots_near(min.midpoint(max), (max - min).with_y(0.0).max_element() / 2.0 + 1.0);
            let is_beside = |&spot: &Spot| {
                let chest = self.ways.graph().position(spot) + Vec3::Y;
                let way = (min.midpoint(max) - chest).with_y(0.0);
                let wall_m = map.level.cast_ray(chest, way.normalize_or(Vec3::X), way.length());
                (min.y..max.y + 2.0).contains(&chest.y) && wall_m.is_none()
            };
            touched.extend(near.filter(is_beside).map(|spot| self.of(spot)));
        }
        let Some(&first) = touched.first() else { return };
        for region in self.joined.values_mut().filter(|region| touched.contains(region)) {
            *region = first;
        }
        self.joined.extend(touched.into_iter().map(|region| (region, first)));
    }

    fn of(&self, spot: Spot) -> u32 {
        let region = self.ways.region(spot);
        self.joined.get(&region).copied().unwrap_or(region)
    }

    fn at(&self, position: Vec3) -> Option<u32> {
        Some(self.of(self.ways.graph().locate_above(position, DROP_M)?))
    }

    /// The region in which a level is most likely played, by places that are spread evenly over its ground.
    fn likeliest(&self, map: &Map, tuning: &Tuning, places: &[Spawn]) -> Option<u32> {
        let mut weights = BTreeMap::<u32, f32>::new();
        for &Spawn { position, .. } in places {
            let Some(region) = self.at(position) else { continue };
            let is_covered =
                map.level.cast_ray(position + Vec3::Y * tuning.eye_height_m(), Vec3::Y, f32::MAX).is_some();
            *weights.entry(region).or_default() += match () {
                () if self.is_over_other_ground(map, position, region) => ROOF_WEIGHT,
                () if is_covered => ROOM_WEIGHT,
                () => 1.0,
            };
        }
        weights.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(region, _)| region)
    }

    /// The underside of a thick floor is on the mesh too, but faces the other way.
    fn is_over_other_ground(&self, map: &Map, position: Vec3, region: u32) -> bool {
        let graph = self.ways.graph();
        let facing = |place: Vec3| map.level.meets_back(place + Vec3::Y * 0.5, Vec3::NEG_Y);
        graph.spots_near(position, 0.0).filter(|&spot| self.of(spot) != region).any(|spot| {
            let ground = graph.position(spot);
            ground.y < position.y - 1.0 && facing(ground) == facing(position)
        })
    }
}

/// The part of a map that players can get to from its spawn points.
pub struct Reach {
    regions: Regions,
    areas_m2: BTreeMap<u32, f32>,
    main: Option<u32>,
}

impl Reach {
    /// For the world's players.
    pub fn new(map: &Map, tuning: &Tuning, meshes: &Meshes) -> Self {
        let regions = Regions::new(map, tuning, meshes);
        let mut areas_m2 = BTreeMap::<u32, f32>::new();
        for patch in regions.ways.graph().patches() {
            *areas_m2.entry(regions.of(patch.spot)).or_default() += patch.area_m2();
        }
        let spawned: BTreeSet<_> = map.spawns.iter().filter_map(|spawn| regions.at(spawn.position)).collect();
        let likeliest = regions.likeliest(map, tuning, &map.find_spawns(tuning).unwrap_or_default());
        let largest = spawned.iter().copied().max_by(|a, b| areas_m2[a].total_cmp(&areas_m2[b]));
        let main = match (likeliest, largest) {
            (Some(region), _) if spawned.contains(&region) => likeliest,
            (_, Some(region)) if areas_m2[&region] >= ARENA_M2 => largest,
            _ => likeliest.or(largest),
        };
        Self { regions, areas_m2, main }
    }

    /// The mesh, with every door open.
    pub fn graph(&self) -> Graph<'_> {
        self.regions.ways.graph()
    }

    /// Whether players can get to a spot.
    pub fn has(&self, spot: Spot) -> bool {
        Some(self.regions.of(spot)) == self.main
    }

    /// How much ground they can get to.
    pub fn area_m2(&self) -> f32 {
        self.main.map_or(0.0, |region| self.areas_m2[&region])
    }

    /// How much can be stood on.
    pub fn whole_area_m2(&self) -> f32 {
        self.areas_m2.values().sum()
    }

    /// Whether they can get to a position, or within an arm's length of one that is on nothing larger than a table.
    pub fn has_position(&self, position: Vec3) -> bool {
        let region = self.regions.at(position);
        let is_at_hand = |spot| self.has(spot) && (self.graph().position(spot).y - position.y).abs() <= ARM_M;
        let is_on_table = region.is_none_or(|region| self.areas_m2[&region] < TABLE_M2);
        region.is_some() && region == self.main
            || is_on_table && self.graph().spots_near(position, ARM_M).any(is_at_hand)
    }

    /// A sentence for each spawn point and marker that is cut off.
    pub fn warnings(&self, map: &Map) -> Vec<String> {
        const MEND: &str = "cannot be reached on foot from the level's main ground; move it, or add a way there";
        let name = &map.name;
        if self.main.is_none() {
            return vec![format!("map {name:?} has nothing walkable")];
        }
        let spawns = map.spawns.iter().filter(|spawn| self.regions.at(spawn.position) != self.main);
        let markers = map.markers.iter().filter(|marker| !self.has_position(marker.position));
        let mut all = (spawns.map(|spawn| format!("the spawn point at {:.1} of map {name:?} {MEND}", spawn.position)))
            .chain(markers.map(|it| it.properties.error(format!("at {:.1} {MEND}", it.position)).to_string()));
        let mut warnings: Vec<_> = all.by_ref().take(MAX_WARNINGS).collect();
        if let more @ 1.. = all.count() {
            warnings.push(format!("{more} more spawn points and markers of map {name:?} cannot be reached"));
        }
        warnings
    }
}

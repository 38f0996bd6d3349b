//! `world check`, `world path` and `world pack`.

mod pack;
mod path;
mod picture;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, Subcommand};
use serde_json::json;
use tickmesh_core::Rules;
use tickmesh_nav::Meshes;
use tickmesh_nav::reach::{Reach, choose_spawns};
use tickmesh_world::{Map, World};

use crate::flags::{CacheFlag, load_world, print_cache_warnings};
use crate::log::say;
use crate::table::plain;

#[derive(Subcommand)]
pub(crate) enum Verb {
    /// Summarise a world, or say what is wrong with it
    Check(CheckFlags),
    /// Have a creature walk from one place to another, and show its way
    Path(path::PathFlags),
    /// Write a world as one compact file, which every --world and SDK takes
    Pack(pack::PackFlags),
}

#[derive(Args)]
struct Source {
    /// A world file, a .glb, .gltf or .obj level, a pack, or a built-in: frontier, haven or field
    #[arg(value_name = "W", required = false)]
    world: PathBuf,
    #[command(flatten)]
    cache: CacheFlag,
}

impl Source {
    fn load(&self, rules: &Rules) -> anyhow::Result<(World, Vec<String>)> {
        let (mut world, warnings) = load_world(&self.world, rules)?;
        self.cache.choose_spawns(&mut world, rules);
        Ok((world, warnings))
    }
}

#[derive(Args)]
pub(crate) struct CheckFlags {
    #[command(flatten)]
    source: Source,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Draw the first map from above, with what is walkable
    #[arg(long, value_name = "FILE.png")]
    picture: Option<PathBuf>,
}

pub(crate) fn run(verb: Verb, rules: &Rules) -> anyhow::Result<()> {
    match verb {
        Verb::Check(flags) => check(flags, rules),
        Verb::Path(flags) => path::run(flags, rules),
        Verb::Pack(flags) => pack::run(flags, rules),
    }
}

fn check(CheckFlags { source, json, picture }: CheckFlags, rules: &Rules) -> anyhow::Result<()> {
    let ((world, mut warnings), out) = (source.load(rules)?, &mut std::io::stdout().lock());
    let reaches: Vec<_> = world.maps.iter().map(|map| Reach::new(map, &world.tuning, rules.meshes())).collect();
    print_cache_warnings(rules);
    for warning in world.maps.iter().zip(&reaches).flat_map(|(map, reach)| reach.warnings(map)) {
        say(format_args!("warning: {warning}"));
        warnings.push(warning);
    }
    if let Some(path) = &picture {
        picture::draw(&world.maps[0], &reaches[0], path).with_context(|| format!("--picture {}", path.display()))?;
    }
    if json {
        let triangles: usize = world.maps.iter().map(|map| map.level.triangles().len()).sum();
        let spawns: Vec<_> = world.maps[0].spawns.iter().map(|spawn| spawn.position).collect();
        return Ok(writeln!(out, "{}", json!({ "triangles": triangles, "spawns": spawns, "warnings": warnings }))?);
    }
    let (versions, name) = (world.versions(rules.movement()), plain(&source.world.display().to_string()));
    writeln!(out, "{name} is playable: {} Hz, view radius {} m", world.rate.hz(), world.view_radius_m)?;
    writeln!(out, "level version {:016x}, movement version {:x}", versions.level, versions.movement)?;
    for (map, reach) in world.maps.iter().zip(&reaches) {
        describe(map, reach, out)?;
    }
    if let Some(path) = &picture {
        writeln!(out, "in {}, {}", plain(&path.display().to_string()), picture::LEGEND)?;
    }
    Ok(())
}

/// Warns of spawn points and markers that players cannot reach, as `world check` does.
pub(crate) fn warn_of_cut_off_places(mut world: World, meshes: &Meshes) {
    choose_spawns(&mut world, meshes);
    for warning in world.maps.iter().flat_map(|map| Reach::new(map, &world.tuning, meshes).warnings(map)) {
        say(format_args!("warning: {warning}"));
    }
}

fn describe(map: &Map, reach: &Reach, out: &mut impl Write) -> std::io::Result<()> {
    let ((min, max), triangles) = (map.level.bounds(), map.level.triangles().len());
    let kind = if map.instanced { "instanced map" } else { "map" };
    writeln!(out, "{kind} {}: {triangles} triangles, from {min:.1} to {max:.1}", plain(&map.name))?;
    let [spawns, doors, markers, areas] = [map.spawns.len(), map.doors.len(), map.markers.len(), map.areas.len()];
    writeln!(out, "  {spawns} spawn points, {doors} doors, {markers} markers, {areas} areas")?;
    let [platforms, water, ladders] = [map.platforms.len(), map.water.len(), map.ladders.len()];
    if platforms + water + ladders > 0 {
        writeln!(out, "  {platforms} platforms, {water} volumes of water, {ladders} ladders")?;
    }
    writeln!(out, "  {:.0} m² walkable, of which players reach {:.0}", reach.whole_area_m2(), reach.area_m2())?;
    for zone in map.zones.iter().filter(|_| !map.instanced) {
        writeln!(out, "  zone {}: from {:.1} to {:.1}", plain(&zone.name), zone.rect.min, zone.rect.max)?;
    }
    Ok(())
}

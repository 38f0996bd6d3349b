//! `world pack`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use serde_json::json;
use tickmesh_core::Rules;
use tickmesh_world::World;

use crate::flags::check_world;
use crate::table::plain;

#[derive(Args)]
pub(crate) struct PackFlags {
    /// A world file, a .glb, .gltf or .obj level, a pack, or a built-in: frontier, haven or field
    #[arg(value_name = "W", required = false)]
    world: PathBuf,
    /// The file to write. In a folder, it is named by its hash
    #[arg(long, value_name = "FILE", default_value = ".")]
    out: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(PackFlags { world, out, json }: PackFlags, rules: &Rules) -> anyhow::Result<()> {
    let (loaded, files) = World::load_listing_files(&world);
    let pack = check_world(loaded?, rules)?.0.pack()?;
    let path = if out.is_dir() { out.join(pack.id().file_name()) } else { out };
    let is_source =
        |file: &PathBuf| file.canonicalize().is_ok_and(|file| path.canonicalize().is_ok_and(|it| it == file));
    anyhow::ensure!(
        !files.iter().any(is_source),
        "--out {} is one of the world's own files; give another",
        path.display()
    );
    std::fs::write(&path, pack.bytes()).with_context(|| format!("--out {}", path.display()))?;
    let (hash, bytes, name) = (pack.id().to_string(), pack.bytes().len(), path.display().to_string());
    let line = match json {
        true => json!({ "pack": hash, "bytes": bytes, "file": name }).to_string(),
        false => format!("{} has {bytes} bytes, and its SHA-256 is {hash}", plain(&name)),
    };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

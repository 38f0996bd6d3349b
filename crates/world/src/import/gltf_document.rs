//! Reads the container and the JSON of a glTF file, and keeps only what its geometry needs.
//!
//! The gltf crate refuses several things that the specification allows, and panics on some that it forbids.

use gltf::Document;
use gltf::json::{Value, deserialize};

/// Extensions without which the geometry cannot be read.
const UNREADABLE: [(&str, &str); 5] = [
    ("KHR_draco_mesh_compression", "Draco compression"),
    ("EXT_meshopt_compression", "meshopt compression"),
    ("KHR_meshopt_compression", "meshopt compression"),
    ("KHR_mesh_quantization", "mesh quantization"),
    ("EXT_mesh_gpu_instancing", "GPU instancing"),
];
/// A required extension may change anything, unless its name says that it is about one of these.
const HARMLESS: [&str; 7] = ["material", "texture", "light", "technique", "animation", "audio", "physics"];

/// The document, and a GLB's binary chunk.
pub(super) fn parse(bytes: &[u8]) -> Result<(Document, Option<&[u8]>), String> {
    let (text, blob) = if bytes.starts_with(b"glTF") { chunks(bytes)? } else { (bytes, None) };
    let mut json: Value = deserialize::from_slice(text).map_err(invalid)?;
    check_version(&json["asset"])?;
    check_extensions(&json)?;
    restore_integers(&mut json);
    prune(&mut json)?;
    Ok((Document::from_json(deserialize::from_value(json).map_err(invalid)?).map_err(invalid)?, blob))
}

fn invalid(cause: impl std::fmt::Display) -> String {
    format!("it is not valid glTF 2.0: {}; export it again", cause.to_string().trim_end_matches([';', ' ']))
}

/// The JSON comes first and the binary chunk, if any, second. Chunks of other types are to be ignored.
fn chunks(bytes: &[u8]) -> Result<(&[u8], Option<&[u8]>), String> {
    let short = || "it is shorter than its header says; copy or export it again".to_owned();
    let word = |at: usize| bytes.get(at..).and_then(<[u8]>::first_chunk).map(|word| u32::from_le_bytes(*word) as usize);
    let chunk = |at: usize, kind: &[u8]| {
        let data = || bytes.get(at + 8..)?.get(..word(at)?);
        (bytes.get(at + 4..at + 8) == Some(kind)).then(|| data().ok_or_else(short)).transpose()
    };
    match (word(4), word(8)) {
        (Some(version), _) if version != 2 => Err(format!("it is GLB version {version}; export it as glTF 2.0")),
        (_, Some(length)) if length <= bytes.len() => {
            let text = chunk(12, b"JSON")?.ok_or_else(|| invalid("its first chunk is not JSON"))?;
            Ok((text, chunk(20 + text.len(), b"BIN\0")?))
        }
        _ => Err(short()),
    }
}

fn check_version(asset: &Value) -> Result<(), String> {
    match (asset["version"].as_str(), asset["minVersion"].as_str()) {
        (None, _) => Err(invalid("it states no version")),
        (Some(version), None | Some("2.0")) if version.starts_with("2.") => Ok(()),
        (Some(version), least) => Err(format!("it needs glTF {}; export it as glTF 2.0", least.unwrap_or(version))),
    }
}

fn check_extensions(json: &Value) -> Result<(), String> {
    let names = |list: &str| json[list].as_array().into_iter().flatten().filter_map(Value::as_str);
    // Instancing changes the geometry even where it is only "used".
    let mut needed =
        names("extensionsRequired").chain(names("extensionsUsed").filter(|name| name.ends_with("_gpu_instancing")));
    let Some(name) = needed.find(|name| !HARMLESS.iter().any(|topic| name.contains(topic))) else { return Ok(()) };
    let feature = UNREADABLE.iter().find(|(known, _)| *known == name).map_or("that extension", |(_, feature)| feature);
    Err(format!("it needs {name}, which tickmesh does not read; export it without {feature}"))
}

/// An integer may be written as `100.0` or `1e2`. The parser limits the depth.
fn restore_integers(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        _ => {
            if let Some(number) = json.as_f64().filter(|&number| f64::from(number as u32) == number) {
                *json = (number as u32).into();
            }
        }
    }
}

fn items<'a>(parent: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn keep(object: &mut Value, keys: &[&str]) {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| keys.contains(&key.as_str())));
}

/// What collision does not need is left out, so that it cannot fail validation.
fn prune(json: &mut Value) -> Result<(), String> {
    keep(json, &["asset", "scene", "scenes", "nodes", "meshes", "accessors", "bufferViews", "buffers"]);
    for scene in items(json, "scenes").filter_map(Value::as_object_mut) {
        scene.entry("nodes").or_insert(Value::Array(Vec::new()));
    }
    for node in items(json, "nodes") {
        // A skinned mesh is placed by its joints, not by its node: it is a character, and no part of the level.
        let mesh = if node.get("skin").is_some() { "" } else { "mesh" };
        keep(node, &["name", "children", "matrix", "translation", "rotation", "scale", "weights", mesh]);
    }
    // An accessor with no data is all zeros, and the gltf crate refuses it.
    let has_data = |accessor: &Value| accessor.get("bufferView").or(accessor.get("sparse")).is_some();
    let filled: Vec<_> = items(json, "accessors").map(|accessor| has_data(accessor)).collect();
    let is_filled = |index: &Value| index.as_u64().and_then(|index| filled.get(index as usize)).copied();
    for mesh in items(json, "meshes") {
        for primitive in items(mesh, "primitives") {
            keep(primitive, &["attributes", "indices", "mode", "targets"]);
            primitive.get_mut("attributes").into_iter().for_each(|attributes| keep(attributes, &["POSITION"]));
            for target in items(primitive, "targets") {
                keep(target, if is_filled(&target["POSITION"]) == Some(false) { &[] } else { &["POSITION"] });
            }
            if primitive["attributes"].get("POSITION").is_some_and(|index| is_filled(index).is_none()) {
                return Err(invalid("a mesh names an accessor that the file does not have"));
            }
        }
        if let Some(Value::Array(primitives)) = mesh.get_mut("primitives") {
            primitives.retain(|primitive| {
                is_filled(&primitive["attributes"]["POSITION"]) == Some(true)
                    && is_filled(&primitive["indices"]) != Some(false)
            });
        }
    }
    // Nothing reads those accessors now, but the others must keep their numbers.
    let stand_in = items(json, "accessors").find(|accessor| has_data(accessor)).cloned();
    match stand_in {
        Some(stand_in) => items(json, "accessors").filter(|it| !has_data(it)).for_each(|it| *it = stand_in.clone()),
        None => json["accessors"] = Value::Array(Vec::new()),
    }
    Ok(())
}

//! `tickmesh.h` is what the sources say, and its numbers are the wire's.

use std::path::Path;

use strum::IntoEnumIterator;
use tickmesh_wire::notice::Reason;
use tickmesh_wire::snapshot::SnapCause;

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(root.join("abi/src/lib.rs")).generate().unwrap();
    let mut made = Vec::new();
    bindings.write(&mut made);

    let path = root.join("include/tickmesh.h");
    if std::env::var_os("TICKMESH_WRITE_HEADER").is_some() {
        std::fs::write(&path, &made).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == made, "tickmesh.h is stale; run this test with TICKMESH_WRITE_HEADER=1");
}

#[test]
fn every_reason_and_snap_cause_has_the_wires_number() {
    let header = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/include/tickmesh.h")).unwrap();
    let reasons = Reason::iter().map(|reason| ("REASON", <&str>::from(reason), reason as u8));
    let causes = SnapCause::iter().map(|cause| ("SNAP_CAUSE", <&str>::from(cause), cause as u8));

    for (prefix, name, number) in reasons.chain(causes) {
        let line = format!("TICKMESH_{prefix}_{} = {number},", name.to_uppercase());
        assert!(header.contains(&line), "the header lacks {line}");
    }
}

/// Each declaration of a header, with no comments and no spaces.
fn declarations(header: &str) -> Vec<String> {
    let paragraphs = header.split("\n\n").map(|paragraph| {
        let code = paragraph.lines().filter(|line| !line.trim_start().starts_with("//"));
        code.flat_map(str::split_whitespace).collect::<String>()
    });
    paragraphs.filter(|code| !code.is_empty()).collect()
}

#[test]
fn all_of_release_1_is_kept_and_only_enums_and_sized_structs_have_grown() {
    let current = declarations(include_str!("../include/tickmesh.h"));
    let released = declarations(include_str!("release-1/tickmesh.h"));
    let fixed = ["Vec3", "Quat", "Look", "Pose"].map(|name| format!("typedefstructTickmesh{name}{{"));
    assert!(released.len() > 60, "the released header was not understood");

    for old in released {
        let may_grow = !fixed.iter().any(|start| old.starts_with(start));
        let is_kept = match old.split_once('}').filter(|_| may_grow) {
            Some((start, end)) => current.iter().any(|new| new.starts_with(start) && new.ends_with(end)),
            None => current.contains(&old),
        };
        assert!(is_kept, "this has changed: {old}");
    }
}

//! Keeps the parts of the core apart, by reading their source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// What each part may use beside `format`, `panics`, `hosting` and `tally`, and only ever a part that is listed before it.
const USES: [(&str, &[&str]); 15] = [
    ("format", &[]),
    ("panics", &[]),
    ("tally", &[]),
    ("hosting", &[]),
    ("frame", &[]),
    ("simulation", &["frame"]),
    ("session", &["frame"]),
    ("border", &["frame", "simulation"]),
    ("persistence", &["simulation"]),
    ("replay", &["frame", "simulation", "persistence"]),
    ("actors", &["simulation"]),
    ("zone", &["frame", "simulation", "session", "border", "persistence"]),
    ("cluster", &[]),
    ("memory_store", &["simulation", "persistence", "cluster"]),
    ("game", &["frame", "simulation", "session", "persistence", "replay", "actors", "zone", "cluster", "memory_store"]),
];

/// Each file's part, path and text, without tests.
fn sources() -> Vec<(String, PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut paths, mut found) = (vec![root.clone()], Vec::new());
    while let Some(path) = paths.pop() {
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") && name != Path::new("lib") {
            let part = name.iter().next().unwrap().to_str().unwrap().to_owned();
            if !name.to_str().unwrap().contains("tests") {
                found.push((part, name, std::fs::read_to_string(&path).unwrap()));
            }
        }
    }
    assert!(found.len() > 50, "the source was not found");
    found
}

fn first_word(text: &str) -> &str {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap()
}

#[test]
fn a_part_uses_only_the_parts_that_it_may() {
    let rank = |part: &str| USES.iter().position(|(name, _)| *name == part);
    for (part, path, text) in sources() {
        let own = rank(&part).unwrap_or_else(|| panic!("{part} is no known part"));
        for used in text.split("crate::").skip(1).map(first_word).filter(|used| *used != part) {
            let is_allowed = ["format", "panics", "hosting", "tally"].contains(&used) || USES[own].1.contains(&used);
            assert!(is_allowed && rank(used) < Some(own), "{path:?} uses crate::{used}");
        }
    }
}

#[test]
fn no_type_has_methods_in_more_than_two_files() {
    let mut files = BTreeMap::<_, BTreeSet<_>>::new();
    for (part, path, text) in sources() {
        for line in text.lines().filter(|line| line.starts_with("impl") && !line.contains(" for ")) {
            let after_generics = line.split_once("> ").filter(|_| line.starts_with("impl<")).map_or(line, |it| it.1);
            let name = after_generics.split(' ').map(first_word).find(|word| word.starts_with(char::is_uppercase));
            files.entry((part.clone(), name.unwrap().to_owned())).or_default().insert(path.clone());
        }
    }
    assert_eq!(files[&("simulation".into(), "Context".into())].len(), 2);
    assert!(
        files.values().all(|files| files.len() <= 2),
        "{:?}",
        files.iter().filter(|it| it.1.len() > 2).collect::<Vec<_>>()
    );
}

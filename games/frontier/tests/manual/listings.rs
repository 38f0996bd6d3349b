//! Every Rust listing of the manual is in a file that is compiled.

use std::path::{Path, PathBuf};

/// Where the code of listings may be, from the repository's root.
const SOURCES: [&str; 3] = ["games", "crates/client-c/examples", "crates/client-web/examples"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            files.push(path);
        }
    }
    files
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The blocks of code in one language, of a page such as `chat.md`.
pub(crate) fn listings(page: impl AsRef<Path>, language: &str) -> Vec<String> {
    let text = read(&root().join("docs").join(page));
    let blocks = text.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).map(String::from).collect()
}

/// Code as a game outside this repository would write it.
pub(crate) fn as_outside(source: &str) -> String {
    source.replace("tickmesh_core", "tickmesh").replace("tickmesh_lab", "tickmesh::lab")
}

/// Code without its layout, its lines of comment, and the attributes that say where a module's file is.
fn essence(code: &str) -> String {
    let lines = code.lines().map(str::trim).filter(|line| !line.starts_with("//") && !line.starts_with("#[path"));
    lines.flat_map(str::split_whitespace).collect()
}

/// A listing may leave code out at a blank line. Each passage between those must be whole in one source.
fn missing_passages<'a>(listing: &'a str, sources: &[String]) -> Vec<&'a str> {
    let is_missing = |passage: &&str| {
        let wanted = essence(passage);
        !sources.iter().any(|source| source.contains(&wanted))
    };
    listing.split("\n\n").filter(is_missing).collect()
}

#[test]
fn every_rust_listing_is_in_a_source_file() {
    let files = SOURCES.iter().flat_map(|folder| files_under(&root().join(folder), "rs"));
    let sources: Vec<String> = files.map(|file| essence(&as_outside(&read(&file)))).collect();

    let mut count = 0;
    let mut missing = Vec::new();
    for page in files_under(&root().join("docs"), "md") {
        for listing in listings(&page, "rust") {
            count += 1;
            for passage in missing_passages(&listing, &sources) {
                missing.push(format!("{}:\n{passage}", page.display()));
            }
        }
    }

    assert!(count > 40, "only {count} listings were found");
    assert!(missing.is_empty(), "no file under {SOURCES:?} has these:\n\n{}", missing.join("\n\n"));
}

#[test]
fn a_listing_may_leave_code_out_only_at_a_blank_line() {
    let sources = [essence("fn main() {\n    one();\n    two();\n    three();\n}")];

    assert!(missing_passages("one();\n\n// Later:\nthree();", &sources).is_empty());
    assert_eq!(missing_passages("one();\nthree();", &sources), ["one();\nthree();"]);
    assert_eq!(missing_passages("one();\n\nfour();", &sources), ["four();"]);
}

//! What is wrong with a world.

use std::path::Path;

/// A fault in a world file or level: where it is, what it is, and how to mend it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct WorldError {
    place: String,
    problem: String,
}

impl WorldError {
    pub(crate) fn new(path: &Path, line: Option<usize>, problem: impl Into<String>) -> Self {
        let place = line.map_or_else(|| path.display().to_string(), |line| format!("{}:{line}", path.display()));
        Self { place: printable(&place), problem: printable(&problem.into()) }
    }

    /// The world lacks something that the game needs, so no line of it is at fault.
    #[doc(hidden)]
    pub fn of_game(problem: String) -> Self {
        Self::new(Path::new("the game"), None, problem)
    }

    pub(crate) fn followed_by(&self, words: &str) -> Self {
        Self { place: self.place.clone(), problem: format!("{} {}", self.problem, printable(words)) }
    }
}

/// Names and paths come from the file, and must not break the line or drive a terminal.
fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() {
            printable.extend(letter.escape_default());
        } else {
            printable.push(letter);
        }
    }
    printable
}

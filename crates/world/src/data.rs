//! The studio's own tables, which travel with the world.

use std::any::Any;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::WorldError;

/// As JSON. Every client gets all of it.
pub(crate) const MAX_DATA_BYTES: usize = 16 << 20;

pub(crate) type Tables = serde_json::Map<String, Value>;

/// A world's game data: prices, damage, loot and the like. The engine reads none of it.
#[derive(Debug, Clone)]
pub struct Data {
    tables: Arc<Tables>,
    /// Has the place of the world file.
    origin: WorldError,
    is_of_bare_level: bool,
    /// What the tables have been read as.
    known: Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>,
}

impl Default for Data {
    fn default() -> Self {
        Self::new(Tables::new(), Path::new("the world"))
    }
}

impl Data {
    pub(crate) fn new(tables: Tables, place: &Path) -> Self {
        let origin = WorldError::new(place, None, "the game data");
        Self { tables: tables.into(), origin, is_of_bare_level: false, known: Arc::default() }
    }

    /// No tables, with errors that say why.
    pub(crate) fn of_bare_level(level: &Path) -> Self {
        Self { is_of_bare_level: true, ..Self::new(Tables::new(), level) }
    }

    /// Reads all the tables as one type of the game's, with a field for each. A key that the type does not have is an
    /// error too. Only the first call for a type does any work.
    pub fn read<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<Arc<T>, WorldError> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = known.iter().find_map(|value| value.clone().downcast().ok()) {
            return Ok(value);
        }
        let mut unknown = None;
        let mut note = |path: serde_ignored::Path| unknown = Some(path.to_string());
        let value = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&*self.tables, &mut note));
        let value: Arc<T> = match (value, unknown) {
            (_, Some(key)) => return Err(self.error(format!("has the key `{key}`, which the game does not know"))),
            (Err(error), None) => return Err(self.error(format!("does not suit the game: {error}"))),
            (Ok(value), None) => Arc::new(value),
        };
        known.push(value.clone());
        Ok(value)
    }

    /// All the tables as one JSON object.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.tables).expect("its keys are text")
    }

    /// An error with the world's place. `problem` goes on from "the game data".
    pub fn error(&self, problem: impl AsRef<str>) -> WorldError {
        let mend = if self.is_of_bare_level {
            "; a bare level has no data, so name it in a world file with [data]"
        } else {
            ""
        };
        self.origin.followed_by(&format!("{}{mend}", problem.as_ref()))
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.tables
    }
}

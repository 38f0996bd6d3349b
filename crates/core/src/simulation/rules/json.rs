//! JSON that comes to the rules through the admin API.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// The JSON that a character is created with, such as its class and looks. A player may have written it.
#[derive(Debug, Clone)]
pub struct CharacterData(Value);

impl CharacterData {
    /// No text at all is an empty object.
    pub(super) fn parse(json: &str) -> Result<Self, String> {
        let json = if json.trim().is_empty() { "{}" } else { json };
        serde_json::from_str(json).map(Self).map_err(|error| format!("it is not JSON: {error}"))
    }

    /// Whether none was given.
    pub fn is_empty(&self) -> bool {
        self.0.as_object().is_some_and(|object| object.is_empty())
    }

    /// Reads it as a type of the game's. A key that the type does not have is an error too.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, String> {
        let mut unknown = None;
        let value = serde_ignored::deserialize(&self.0, |path| unknown = Some(path.to_string()));
        match unknown {
            Some(key) => Err(format!("the game does not know the key {key:?}")),
            None => value.map_err(|error| error.to_string()),
        }
    }
}

/// The JSON that a game master has sent to [`Game::administer`](super::Game::administer).
#[derive(Debug, Clone)]
pub struct AdminCommand(CharacterData);

impl AdminCommand {
    pub(super) fn parse(json: &str) -> Result<Self, String> {
        CharacterData::parse(json).map(Self)
    }

    /// Reads it as a type of the game's. A key that the type does not have is an error too.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, String> {
        self.0.read()
    }
}

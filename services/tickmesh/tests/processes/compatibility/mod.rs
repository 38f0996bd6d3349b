//! What released builds stored and sent, which must read the same for ever. `checks/make_fixtures.py` made it.

mod databases;
mod packets;
mod release_2;
mod world_file;

use serde_json::{Map, Value, json};
use tickmesh::client::{self, Client, World};

/// One folder of `tests/fixtures`.
struct Fixtures(&'static str);

const ALL: [Fixtures; 2] = [Fixtures("1"), Fixtures("2")];

impl Fixtures {
    /// Relative to the package, where tests run, so that it has no spaces.
    fn path(&self, name: &str) -> String {
        format!("tests/fixtures/{}/{name}", self.0)
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn pack(&self, name: &str) -> World {
        World::from_pack(&std::fs::read(self.path(name)).unwrap()).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }
}

/// Whether all of `then` is in `now`, whose objects may have gained keys. Fractions may be off by a wire's step.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ if then.is_f64() => now.as_f64().zip(then.as_f64()).is_some_and(|(now, then)| (now - then).abs() < 0.01),
        _ => now == then,
    }
}

/// Every entity in view by its id, the player's own too, as the fixtures list them.
fn sight(client: &Client) -> Value {
    let mut seen = Map::new();
    for entity in client.entities().chain(client.me().and_then(|me| client.entity(me))) {
        let mut described = json!({ "kind": entity.kind_name(), "position": entity.newest_position.to_array() });
        for (field, value) in entity.kind.fields.iter().zip(entity.fields) {
            described[field.name.as_str()] = match value {
                client::Value::Bool(flag) => json!(flag),
                client::Value::Int(number) => json!(number),
                client::Value::Text(text) => json!(&**text),
                other => json!(format!("{other:?}")),
            };
        }
        seen.insert(entity.id.0.to_string(), described);
    }
    seen.into()
}

/// Whether a client sees these entities and no others.
fn sees(client: &Client, then: &Value) -> bool {
    let now = sight(client);
    holds(&now, then) && now.as_object().map(Map::len) == then.as_object().map(Map::len)
}

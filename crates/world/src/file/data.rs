//! Reads a world file's game data, and the files that hold more of it.

use serde_json::Value;
use toml::Spanned;

use super::{List, Source};
use crate::data::{MAX_DATA_BYTES, Tables};
use crate::import::extension;
use crate::{Data, WorldError};

impl Source<'_> {
    /// Each file is one table, named as the file is.
    pub(super) fn data(&self, own: Option<Spanned<toml::Table>>, files: &List<String>) -> Result<Data, WorldError> {
        let mut tables = match own {
            Some(own) => to_tables(own.get_ref()).map_err(|problem| self.error(own.span(), problem))?,
            None => Tables::new(),
        };
        for file in files {
            let path = self.beside(file.span(), file.get_ref())?;
            let fault = |problem| self.error(file.span(), format!("{}: {problem}", path.display()));
            let text = self.files.read_text(&path, MAX_DATA_BYTES as u64).map_err(fault)?;
            let table = match extension(&path).as_str() {
                "toml" => parse_toml(&text),
                "json" => serde_json::from_str(&text).map_err(|error| error.to_string()),
                _ => Err("this is no game data; give a .toml or .json file".into()),
            };
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            if tables.insert(name.to_string(), table.map_err(fault)?).is_some() {
                return Err(fault(format!("there is another table named {name:?}; rename one")));
            }
        }
        let data = Data::new(tables, self.path);
        if data.to_json().len() > MAX_DATA_BYTES {
            return Err(data.error(format!("takes over {} MiB as JSON; make it smaller", MAX_DATA_BYTES >> 20)));
        }
        Ok(data)
    }
}

fn parse_toml(text: &str) -> Result<Value, String> {
    let table = text.parse().map_err(|error: toml::de::Error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        format!("{} at line {line}", error.message())
    })?;
    to_tables(&table).map(Value::Object)
}

pub(crate) fn to_tables(table: &toml::Table) -> Result<Tables, String> {
    table.iter().map(|(key, value)| Ok((key.clone(), to_json(key, value)?))).collect()
}

fn to_json(key: &str, value: &toml::Value) -> Result<Value, String> {
    Ok(match value {
        toml::Value::Float(number) if !number.is_finite() => return Err(format!("`{key}` is {number}; give a number")),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Boolean(truth) => (*truth).into(),
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(list) => list.iter().map(|value| to_json(key, value)).collect::<Result<_, _>>()?,
        toml::Value::Table(table) => to_tables(table)?.into(),
    })
}

//! Shows the admin API's answers to people. Whatever users wrote stays text.

use std::time::{Duration, SystemTime};

use comfy_table::{Table, presets};
use serde_json::Value;

/// Whether a terminal would act on a character, or change the order of what follows it.
fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn plain(text: &str) -> String {
    text.chars().map(|it| if is_active(it) { it.escape_default().to_string() } else { it.into() }).collect()
}

/// JSON on one line, which is as safe to print as [`plain`] text.
pub(crate) fn json(value: &Value) -> String {
    escape_json(&value.to_string())
}

/// The same for JSON text that is on one line already.
pub(crate) fn escape_json(text: &str) -> String {
    text.chars().map(|it| if is_active(it) { format!("\\u{:04x}", it as u32) } else { it.into() }).collect()
}

fn cell(key: &str, value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.into(),
        Value::String(text) => plain(text),
        Value::Number(ms) if key.ends_with("unix_ms") => match ms.as_u64().filter(|&ms| (1..1 << 47).contains(&ms)) {
            Some(ms) => {
                humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_millis(ms)).to_string()
            }
            None => "-".into(),
        },
        Value::Number(share) if key.starts_with("loss") => format!("{:.1}%", share.as_f64().unwrap_or(0.0) * 100.0),
        Value::Number(number) if number.is_f64() => format!("{:.1}", number.as_f64().unwrap_or(0.0)),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => items.iter().map(|item| cell(key, item)).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields.iter().map(|(key, value)| cell(key, value)).collect::<Vec<_>>().join(" "),
    }
}

fn label(key: &str) -> String {
    key.replace("unix_ms", "utc").replace('_', " ")
}

fn blank() -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table
}

fn finish(mut table: Table) -> String {
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// One row for each item. `columns` are keys with spaces between, and a slash leads into an object.
pub(crate) fn list(items: &[Value], columns: &str) -> String {
    let (mut table, key) = (blank(), |column: &'_ str| column.rsplit('/').next().unwrap_or_default().to_owned());
    table.add_row(columns.split(' ').map(|column| label(&key(column)).to_uppercase()));
    for item in items {
        table.add_row(
            columns
                .split(' ')
                .map(|column| cell(&key(column), item.pointer(&format!("/{column}")).unwrap_or(&Value::Null))),
        );
    }
    finish(table)
}

/// One row for each field.
pub(crate) fn record(value: &Value) -> String {
    fn add(table: &mut Table, value: &Value) {
        for (key, value) in value.as_object().into_iter().flatten() {
            if value.is_object() && key != "position" {
                add(table, value)
            } else {
                _ = table.add_row([label(key), cell(key, value)])
            }
        }
    }
    let mut table = blank();
    add(&mut table, value);
    if table.is_empty() { "done".into() } else { finish(table) }
}

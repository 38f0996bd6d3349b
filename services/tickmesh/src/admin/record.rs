//! `admin record`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use tickmesh_proto::admin::RecordZoneRequest;

use crate::remote::Remote;

/// Writes each piece as it comes, so that what an interrupted call leaves can be replayed.
pub(super) async fn fetch(remote: &Remote, zone: &str, out: &Path, span: Duration) -> anyhow::Result<Value> {
    let request = RecordZoneRequest { zone: zone.into(), duration_s: span.as_secs_f64().ceil() as u32 };
    let mut pieces = remote.admin().record_zone(request).await?.into_inner();
    // Only now, so that a refusal leaves an earlier file as it was.
    let (mut file, mut bytes) = (File::create(out).with_context(|| format!("--out {}", out.display()))?, 0);
    while let Some(piece) = pieces.message().await? {
        file.write_all(&piece.data).with_context(|| format!("--out {} is cut short", out.display()))?;
        bytes += piece.data.len();
    }
    Ok(json!({ "file": out.display().to_string(), "bytes": bytes }))
}

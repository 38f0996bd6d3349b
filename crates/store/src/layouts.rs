//! How zones are cut into parts.

use sqlx::AnyConnection;
use tickmesh_core::format;
use tickmesh_core::format::layout::{Layout, home_of};
use tickmesh_wire::ZoneId;

use crate::cluster::upsert_zones;
use crate::connect::fetch;
use crate::worlds;

pub(crate) fn decode(bytes: &[u8]) -> sqlx::Result<Layout> {
    format::decode(bytes).map_err(|why| sqlx::Error::Decode(why.into()))
}

/// Returns false, and changes nothing, unless the zone still has the layout before.
pub(crate) async fn replace(transaction: &mut AnyConnection, zone: ZoneId, layout: &Layout) -> sqlx::Result<bool> {
    worlds::lock(transaction).await?;
    let text = match layout.revision {
        1 => "INSERT INTO layouts (zone, revision, layout) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        _ => "UPDATE layouts SET revision = $2, layout = $3 WHERE zone = $1 AND revision = $2 - 1",
    };
    let swap = sql!(text, zone.0 as i64, layout.revision as i64, format::encode(layout).to_vec());
    if swap.execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(false);
    }
    if let Some((map,)) =
        fetch::<(i64,)>(transaction, sql!("SELECT map FROM zones WHERE id = $1", zone.0 as i64)).await?.pop()
    {
        upsert_zones(transaction, &Vec::from_iter(layout.parts().into_iter().map(|part| (part, map as u16)))).await?;
    }
    Ok(true)
}

/// Whether a part is in its zone's layout.
pub(crate) async fn has_part(transaction: &mut AnyConnection, part: ZoneId) -> sqlx::Result<bool> {
    let select = sql!("SELECT layout FROM layouts WHERE zone = $1", home_of(part).0 as i64);
    let Some((bytes,)) = fetch::<(Vec<u8>,)>(transaction, select).await?.pop() else { return Ok(false) };
    Ok(decode(&bytes)?.parts().contains(&part))
}

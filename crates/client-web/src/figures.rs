//! All that is in view, as columns of numbers. `bindings/web/src/figures.ts` reads them in the same order.

use tickmesh_client::{Client, Figure};

/// Returns how many figures there are.
pub(crate) fn write(client: &Client, bytes: &mut Vec<u8>) -> usize {
    let figures: Vec<Figure> = client.figures().collect();
    column(&figures, bytes, |it| it.id.0.to_le_bytes());
    column(&figures, bytes, |it| floats::<12>(&it.pose.position.to_array()));
    column(&figures, bytes, |it| floats::<16>(&it.pose.rotation.to_array()));
    column(&figures, bytes, |it| it.kind_index.to_le_bytes());
    column(&figures, bytes, |it| it.badge.to_le_bytes());
    column(&figures, bytes, |it| [it.tier as u8]);
    column(&figures, bytes, |it| [it.stance as u8]);
    figures.len()
}

fn column<const BYTES: usize>(figures: &[Figure], bytes: &mut Vec<u8>, part: impl Fn(&Figure) -> [u8; BYTES]) {
    bytes.extend_from_slice(Vec::from_iter(figures.iter().map(part)).as_flattened());
}

fn floats<const BYTES: usize>(numbers: &[f32]) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    for (place, number) in bytes.as_chunks_mut().0.iter_mut().zip(numbers) {
        *place = number.to_le_bytes();
    }
    bytes
}

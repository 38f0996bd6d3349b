//! Recognises open ground, which needs no test place by place. Most of a large level is that.

use glam::{Vec2, Vec3, Vec3Swizzles};
use smallvec::SmallVec;
use tickmesh_world::{Footing, Rect, Triangle};

/// Ground that covers an area once, with no edge, step or wall.
pub(crate) struct Sheet<'a> {
    triangles: &'a [Triangle],
    pub(crate) low_m: f32,
    pub(crate) high_m: f32,
}

impl Sheet<'_> {
    /// The height over a point of its area.
    pub(crate) fn height_m(&self, point: Vec2) -> f32 {
        let depth = |triangle: &Triangle| weights(triangle, point).min_element();
        let nearest = self.triangles.iter().max_by(|a, b| depth(a).total_cmp(&depth(b))).expect("it covers an area");
        weights(nearest, point).dot(Vec3::from(nearest.map(|corner| corner.y)))
    }

    /// It does if no edge is open there, and one point is covered once.
    fn covers(&self, area: Rect) -> bool {
        // Off the middle, where a grid would have an edge.
        let point = area.min + (area.max - area.min) * Vec2::new(0.437, 0.561);
        let (mut open_edges, mut layers) = (0u64, 0);
        for triangle @ &[a, b, c] in self.triangles {
            layers += u32::from(weights(triangle, point).min_element() >= 0.0);
            let [b, c] = if (b - a).xz().perp_dot((c - a).xz()) > 0.0 { [b, c] } else { [c, b] };
            for (from, to) in [(a, b), (b, c), (c, a)] {
                if overlaps(area, from.min(to), from.max(to)) {
                    // The triangle on the other side has this edge the other way round, and takes it off again.
                    open_edges = open_edges.wrapping_add(edge_hash(from, to)).wrapping_sub(edge_hash(to, from));
                }
            }
        }
        open_edges == 0 && layers == 1
    }
}

fn edge_hash(from: Vec3, to: Vec3) -> u64 {
    let mix = |hash: u64, part: f32| {
        let product = (hash ^ u64::from(part.to_bits())).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        product ^ product >> 29
    };
    [from.x, from.y, from.z, to.x, to.y, to.z].into_iter().fold(1, mix)
}

/// How much of each corner a point has, seen from above.
fn weights(&[a, b, c]: &Triangle, point: Vec2) -> Vec3 {
    let [a, b, c] = [a, b, c].map(|corner| corner.xz() - point);
    let areas = Vec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b));
    areas / (b - a).perp_dot(c - a)
}

pub(crate) fn bounds(&[a, b, c]: &Triangle) -> (Vec3, Vec3) {
    (a.min(b).min(c), a.max(b).max(c))
}

fn overlaps(area: Rect, min: Vec3, max: Vec3) -> bool {
    min.xz().cmple(area.max).all() && max.xz().cmpge(area.min).all()
}

/// The sheets that have headroom, if an area holds nothing but sheets. `triangles` are all whose bounds meet it.
pub(crate) fn find<'a>(triangles: &'a mut [Triangle], area: Rect, body: &Footing) -> Option<SmallVec<[Sheet<'a>; 2]>> {
    if !triangles.iter().all(|triangle| body.is_ground(triangle)) {
        return None;
    }
    triangles.sort_unstable_by(|a, b| bounds(a).0.y.total_cmp(&bounds(b).0.y));
    let mut sheets = SmallVec::<[Sheet; 2]>::new();
    let mut rest = &*triangles;
    while let Some(first) = rest.first() {
        let (low_m, mut high_m, mut count) = (bounds(first).0.y, bounds(first).1.y, 0);
        while let Some((_, max)) = rest.get(count).map(bounds).filter(|(min, _)| min.y <= high_m) {
            high_m = high_m.max(max.y);
            count += 1;
        }
        let sheet = Sheet { triangles: &rest[..count], low_m, high_m };
        match sheets.last() {
            _ if !sheet.covers(area) => return None,
            Some(below) if high_m - below.low_m < body.height_m() => _ = sheets.pop(),
            Some(below) if low_m - below.high_m < body.height_m() => return None,
            _ => {}
        }
        sheets.push(sheet);
        rest = &rest[count..];
    }
    Some(sheets)
}

//! A tree of boxes over a level's triangles.
//!
//! rapier has one too, but can only search for its layout afresh, which is most of the time that a level takes to load.
//! This one's layout is stored in a pack, and the boxes then follow in one pass.

use glam::Vec3;
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::query::{Ray, RayCast};

const LEAF_TRIANGLES: usize = 4;
/// Places along an axis at which a split is tried.
const BINS: usize = 8;
/// Deeper than this, a range is split in the middle, so that no level can make the tree deeper than twice as much.
const UNEVEN_DEPTH: usize = 32;
const MAX_DEPTH: usize = 2 * UNEVEN_DEPTH;

/// The shape of a tree.
#[derive(Clone)]
pub(crate) struct Layout {
    /// The triangles, from the first leaf to the last.
    pub(crate) order: Vec<u32>,
    /// For each node with more triangles than a leaf, depth first: how many its first child has.
    pub(crate) splits: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Node {
    bounds: Aabb,
    /// A leaf's first place in the order, or else the first of the two children.
    first: u32,
    /// Zero unless it is a leaf.
    triangles: u32,
}

pub(crate) struct Index {
    nodes: Vec<Node>,
    layout: Layout,
}

impl Layout {
    /// Chooses the splits that leave the children the least surface, which is what searches pay for.
    pub(crate) fn search(boxes: impl Iterator<Item = Aabb>) -> Self {
        let mut items: Vec<_> = boxes.zip(0..).collect();
        let mut splits = Vec::new();
        divide(&mut items, 0, &mut splits);
        Self { order: items.into_iter().map(|(_, triangle)| triangle).collect(), splits }
    }
}

fn divide(items: &mut [(Aabb, u32)], depth: usize, splits: &mut Vec<u32>) {
    if items.len() <= LEAF_TRIANGLES {
        return;
    }
    let count = (depth < UNEVEN_DEPTH).then(|| partition(items)).flatten().unwrap_or(items.len() / 2);
    splits.push(count as u32);
    let (first, second) = items.split_at_mut(count);
    divide(first, depth + 1, splits);
    divide(second, depth + 1, splits);
}

/// Returns how many come first, unless no plane parts them.
fn partition(items: &mut [(Aabb, u32)]) -> Option<usize> {
    let centres = Aabb::from_points(items.iter().map(|(bounds, _)| bounds.center()));
    let axis = centres.extents().max_position();
    let scale = BINS as f32 / centres.extents()[axis];
    let bin_of = |bounds: &Aabb| (((bounds.center()[axis] - centres.mins[axis]) * scale) as usize).min(BINS - 1);
    let mut bins = [(Aabb::new_invalid(), 0); BINS];
    for (bounds, _) in &*items {
        let bin = &mut bins[bin_of(bounds)];
        *bin = (bin.0.merged(bounds), bin.1 + 1);
    }
    let cost = |bins: &[(Aabb, usize)]| {
        let (bounds, count) = bins.iter().copied().reduce(|a, b| (a.0.merged(&b.0), a.1 + b.1))?;
        (count > 0).then(|| bounds.half_area() * count as f32)
    };
    let costs = (1..BINS).filter_map(|plane| Some((plane, cost(&bins[..plane])? + cost(&bins[plane..])?)));
    let (plane, _) = costs.min_by(|a, b| a.1.total_cmp(&b.1))?;
    let mut count = 0;
    for index in 0..items.len() {
        if bin_of(&items[index].0) < plane {
            items.swap(count, index);
            count += 1;
        }
    }
    Some(count)
}

/// Gives the nodes of a layout their boxes.
struct Fitting<'a, F> {
    nodes: Vec<Node>,
    order: &'a [u32],
    splits: std::slice::Iter<'a, u32>,
    bounds_of: F,
}

impl<F: Fn(u32) -> Aabb> Fitting<'_, F> {
    fn fit(&mut self, first: u32, triangles: u32, depth: usize) -> Option<Node> {
        if triangles as usize <= LEAF_TRIANGLES {
            let each = self.order[first as usize..][..triangles as usize].iter().map(|&it| (self.bounds_of)(it));
            return Some(Node { bounds: each.reduce(|a, b| a.merged(&b))?, first, triangles });
        }
        let split = *self.splits.next().filter(|&&split| split < triangles && depth < MAX_DEPTH)?;
        let children = [self.fit(first, split, depth + 1)?, self.fit(first + split, triangles - split, depth + 1)?];
        self.nodes.extend(children);
        let bounds = children[0].bounds.merged(&children[1].bounds);
        Some(Node { bounds, first: self.nodes.len() as u32 - 2, triangles: 0 })
    }
}

impl Index {
    /// Returns nothing unless the layout is one of just so many triangles, and there is at least one.
    pub(crate) fn new(layout: Layout, triangles: usize, bounds_of: impl Fn(u32) -> Aabb) -> Option<Self> {
        let mut is_missing = vec![true; triangles];
        let mut finds = |&triangle: &u32| is_missing.get_mut(triangle as usize).is_some_and(std::mem::take);
        if layout.order.len() != triangles || !layout.order.iter().all(&mut finds) {
            return None;
        }
        let nodes = Vec::with_capacity(2 * layout.splits.len().min(triangles) + 1);
        let mut fitting = Fitting { nodes, order: &layout.order, splits: layout.splits.iter(), bounds_of };
        let root = fitting.fit(0, triangles as u32, 0)?;
        let mut nodes = fitting.nodes;
        nodes.push(root);
        Some(Self { nodes, layout })
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    fn root(&self) -> &Node {
        self.nodes.last().expect("the root comes last")
    }

    pub(crate) fn bounds(&self) -> (Vec3, Vec3) {
        (self.root().bounds.mins, self.root().bounds.maxs)
    }

    fn leaf(&self, node: &Node) -> &[u32] {
        &self.layout.order[node.first as usize..][..node.triangles as usize]
    }

    fn children(&self, node: &Node) -> [&Node; 2] {
        [&self.nodes[node.first as usize], &self.nodes[node.first as usize + 1]]
    }

    /// Visits the triangles of every leaf that meets a box.
    pub(crate) fn visit_near(&self, bounds: &Aabb, visit: &mut impl FnMut(u32)) {
        self.visit_below(self.root(), bounds, visit);
    }

    fn visit_below(&self, node: &Node, bounds: &Aabb, visit: &mut impl FnMut(u32)) {
        if node.triangles > 0 {
            return self.leaf(node).iter().copied().for_each(visit);
        }
        for child in self.children(node) {
            if child.bounds.intersects(bounds) {
                self.visit_below(child, bounds, visit);
            }
        }
    }

    /// Visits the triangles that a ray may meet within a range, about in order. `visit` may shorten the range.
    pub(crate) fn visit_along(&self, ray: &Ray, mut range_m: f32, visit: &mut impl FnMut(u32, &mut f32)) {
        self.cast_below(self.root(), ray, &mut range_m, visit);
    }

    fn cast_below(&self, node: &Node, ray: &Ray, range_m: &mut f32, visit: &mut impl FnMut(u32, &mut f32)) {
        if node.triangles > 0 {
            return self.leaf(node).iter().for_each(|&triangle| visit(triangle, range_m));
        }
        let entry_m = |child: &Node| child.bounds.cast_local_ray(ray, *range_m, true).unwrap_or(f32::INFINITY);
        let [a, b] = self.children(node).map(|child| (entry_m(child), child));
        for (entry_m, child) in if b.0 < a.0 { [b, a] } else { [a, b] } {
            if entry_m < *range_m {
                self.cast_below(child, ray, range_m, visit);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::World;

    #[test]
    fn it_finds_what_rapiers_tree_finds() {
        let (world, mut rng) = (World::load("haven").unwrap(), ChaCha8Rng::seed_from_u64(1));
        let level = &world.maps[0].level;
        let (mesh, mut hits) = (level.shape().as_trimesh().unwrap(), 0);
        let mut point = |reach: Vec3| Vec3::from_array([(); 3].map(|()| rng.random_range(-1.0..1.0))) * reach;
        for _ in 0..5_000 {
            let (origin, direction) = (point(Vec3::new(130.0, 10.0, 130.0)), point(Vec3::ONE).normalize());
            let hit = mesh.cast_local_ray(&Ray::new(origin, direction), 60.0, false);
            assert_eq!(level.cast_ray(origin, direction, 60.0), hit);
            hits += usize::from(hit.is_some());

            let bounds = Aabb::new(origin, origin + point(Vec3::splat(8.0)).abs());
            let mut near: Vec<_> = mesh.bvh().intersect_aabb(&bounds).collect();
            near.sort_unstable();
            assert_eq!(level.near(bounds.mins, bounds.maxs), near);
        }
        assert!(hits > 1_000);
    }
}

//! Finds the nearest points to a place, at a cost that does not depend on how densely they stand.

use glam::Vec3;

/// Points in a node that is not split.
const LEAF: usize = 24;

/// A k-d tree. Each node is a run of the points, and its children are the halves of that run.
#[derive(Debug, Default, Clone)]
pub(crate) struct Tree {
    points: Vec<(Vec3, u32)>,
    /// The least and the greatest corner of each node. The children of node `n` are `2n + 1` and `2n + 2`.
    boxes: Vec<(Vec3, Vec3)>,
}

impl Tree {
    /// Each point has an index, by which it is found.
    pub(crate) fn new(mut points: Vec<(Vec3, u32)>) -> Self {
        let mut boxes = vec![(Vec3::MAX, Vec3::MIN); 2 * points.len().div_ceil(LEAF).next_power_of_two()];
        split(&mut points, 0, &mut boxes);
        Self { points, boxes }
    }

    /// Calls `visit` with the index and the squared distance of each point whose squared distance is under `bound`,
    /// roughly from the nearest on. `visit` may lower the bound.
    pub(crate) fn search(&self, centre: Vec3, mut bound: f32, mut visit: impl FnMut(u32, f32, &mut f32)) {
        self.search_in(0, &self.points, centre, &mut bound, &mut visit);
    }

    fn search_in(
        &self,
        node: usize,
        points: &[(Vec3, u32)],
        centre: Vec3,
        bound: &mut f32,
        visit: &mut impl FnMut(u32, f32, &mut f32),
    ) {
        if points.len() <= LEAF {
            for &(position, index) in points {
                let squared = position.distance_squared(centre);
                if squared < *bound {
                    visit(index, squared, bound);
                }
            }
            return;
        }
        let (low, high) = points.split_at(points.len() / 2);
        let mut children = [(2 * node + 1, low), (2 * node + 2, high)].map(|(child, points)| {
            let (min, max) = self.boxes[child];
            (centre.max(min).min(max).distance_squared(centre), child, points)
        });
        if children[1].0 < children[0].0 {
            children.reverse();
        }
        for (squared, child, points) in children {
            if squared < *bound {
                self.search_in(child, points, centre, bound, visit);
            }
        }
    }
}

fn split(points: &mut [(Vec3, u32)], node: usize, boxes: &mut [(Vec3, Vec3)]) {
    let (min, max) = points.iter().fold(boxes[node], |(min, max), (it, _)| (min.min(*it), max.max(*it)));
    boxes[node] = (min, max);
    if points.len() > LEAF {
        let (axis, half) = ((max - min).max_position(), points.len() / 2);
        points.select_nth_unstable_by(half, |a, b| a.0[axis].total_cmp(&b.0[axis]));
        let (low, high) = points.split_at_mut(half);
        split(low, 2 * node + 1, boxes);
        split(high, 2 * node + 2, boxes);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_search_finds_what_a_scan_of_all_does() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
        for count in [0, 1, 24, 25, 49, 97, 1_000] {
            let mut place = || Vec3::from([(); 3].map(|()| rng.random_range(-20.0..20.0)));
            let points: Vec<_> = (0..count).map(|index| (place(), index)).collect();
            let (centre, mut found) = (place(), Vec::new());
            Tree::new(points.clone()).search(centre, 400.0, |index, _, _| found.push(index));
            found.sort_unstable();
            let near = points.iter().filter(|(position, _)| position.distance_squared(centre) < 400.0);
            assert_eq!(found, Vec::from_iter(near.map(|(_, index)| *index)));
        }
    }

    #[test]
    fn a_search_for_the_nearest_of_a_pile_on_one_spot_ends_early() {
        let mut visits = 0;
        Tree::new((0..10_000).map(|index| (Vec3::X, index)).collect()).search(Vec3::ZERO, 9.0, |_, squared, bound| {
            visits += 1;
            *bound = squared;
        });
        assert_eq!(visits, 1);
    }
}

//! A zone's next layout, while it is being worked out.

use glam::Vec2;
use tickmesh_wire::ZoneId;
use tickmesh_world::Rect;

use super::crowd::Crowd;
use crate::format::layout::{Cut, Tree, divide};

pub(super) struct Draft {
    tree: Tree,
    rect: Rect,
    /// No part is narrower.
    least_m: f32,
    /// The parts that are to have no ground.
    leaving: Vec<ZoneId>,
}

fn with_new_part(tree: &Tree, part: ZoneId, axis: u8, new: ZoneId) -> Tree {
    Tree::Cut(Box::new(match tree {
        Tree::Part(id) if *id != part => return tree.clone(),
        Tree::Part(_) => Cut { axis, from: i32::MAX, to: i32::MAX, sides: [part, new].map(Tree::Part) },
        Tree::Cut(cut) => Cut { sides: cut.sides.each_ref().map(|it| with_new_part(it, part, axis, new)), ..**cut },
    }))
}

impl Draft {
    /// `tree` is at rest.
    pub(super) fn new(tree: Tree, rect: Rect, least_m: f32) -> Self {
        Self { tree, rect, least_m: least_m.ceil(), leaving: Vec::new() }
    }

    /// Those that stay.
    pub(super) fn len(&self) -> usize {
        self.count(&self.tree)
    }

    fn count(&self, tree: &Tree) -> usize {
        tree.parts().iter().filter(|part| !self.leaving.contains(part)).count()
    }

    fn least_size(&self, tree: &Tree) -> Vec2 {
        let Tree::Cut(cut) = tree else { return Vec2::splat(self.least_m * self.count(tree) as f32) };
        let [low, high] = cut.sides.each_ref().map(|side| self.least_size(side));
        let mut size = low.max(high);
        size[usize::from(cut.axis)] = (low + high)[usize::from(cut.axis)];
        size
    }

    fn fits(&self, tree: &Tree) -> bool {
        self.count(tree) == 1 || self.least_size(tree).cmple((self.rect.max - self.rect.min).max(Vec2::ZERO)).all()
    }

    /// Whether the zone has room for its parts, as it may not in a new world.
    pub(super) fn has_room(&self) -> bool {
        self.fits(&self.tree)
    }

    /// Adds a part of no width beside another. Returns false if one would end up too narrow.
    pub(super) fn split(&mut self, part: ZoneId, axis: usize, new: ZoneId) -> bool {
        let tree = with_new_part(&self.tree, part, axis as u8, new);
        let fits = self.fits(&tree);
        if fits {
            self.tree = tree;
        }
        fits
    }

    pub(super) fn merge(&mut self, part: ZoneId) {
        self.leaving.push(part);
    }

    /// Aims every cut so that the parts that stay have equal shares of a crowd.
    pub(super) fn cut(&self, crowd: &Crowd) -> Tree {
        self.cut_within(&self.tree, self.rect, crowd)
    }

    fn cut_within(&self, tree: &Tree, rect: Rect, crowd: &Crowd) -> Tree {
        let Tree::Cut(cut) = tree else { return tree.clone() };
        let axis = usize::from(cut.axis);
        let to = match cut.sides.each_ref().map(|side| self.count(side)) {
            [0, 0] => return tree.clone(),
            [0, _] => i32::MIN,
            [_, 0] => i32::MAX,
            [low, high] => {
                let [below_m, above_m] = cut.sides.each_ref().map(|side| self.least_size(side)[axis]);
                let even = crowd.cut(rect, axis, low as f32 / (low + high) as f32);
                even.min(rect.max[axis] - above_m).max(rect.min[axis] + below_m).round() as i32
            }
        };
        let grounds = divide(rect, cut.axis, to as f32);
        let sides = [0, 1].map(|side| self.cut_within(&cut.sides[side], grounds[side].unwrap_or(rect), crowd));
        Tree::Cut(Box::new(Cut { to, sides, ..**cut }))
    }
}

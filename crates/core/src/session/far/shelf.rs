//! Holds a zone's pages by number, and finds those near a point.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use glam::{IVec2, Vec2, Vec3, Vec3Swizzles};
use rustc_hash::FxHashMap;
use tickmesh_wire::crowd::MAX_PAGES;

use super::edition::Sort;
use super::page::{Page, Press, Sitter, WIDEST_SPREAD_M};

#[derive(Default)]
pub(super) struct Shelf {
    pages: Vec<Option<Page>>,
    /// The numbers that `pages` has no page at.
    gaps: BTreeSet<usize>,
    /// The numbers of the pages, by the cell of their centres.
    cells: FxHashMap<IVec2, Vec<usize>>,
}

fn cell(place: Vec2) -> IVec2 {
    (place / WIDEST_SPREAD_M).floor().as_ivec2()
}

impl Shelf {
    /// No page has this number or a higher one.
    pub(super) fn end(&self) -> usize {
        self.pages.len()
    }

    pub(super) fn get(&self, number: usize) -> Option<&Page> {
        self.pages.get(number)?.as_ref()
    }

    /// The lowest number that a new page can have.
    pub(super) fn free_number(&self) -> Option<usize> {
        self.gaps.first().copied().or((self.end() < MAX_PAGES).then_some(self.end()))
    }

    /// The number must be the free one, or that of a page which was just taken.
    pub(super) fn put(&mut self, number: usize, page: Page) {
        self.pages.resize_with(self.end().max(number + 1), || None);
        self.gaps.remove(&number);
        self.cells.entry(cell(page.centre().xz())).or_default().push(number);
        self.pages[number] = Some(page);
    }

    pub(super) fn take(&mut self, number: usize) -> Option<Page> {
        let page = self.pages[number].take()?;
        self.gaps.insert(number);
        if let Entry::Occupied(mut numbers) = self.cells.entry(cell(page.centre().xz())) {
            numbers.get_mut().retain(|&other| other != number);
            if numbers.get().is_empty() {
                numbers.remove();
            }
        }
        Some(page)
    }

    /// The number of the first page that has room for an entity.
    pub(super) fn find_room(&self, position: Vec3, sort: &Sort, press: &Press) -> Option<usize> {
        let [low, high] = [-0.5, 0.5].map(|side| cell(position.xz() + side * press.spread_m));
        let cells = (low.x..=high.x).flat_map(|x| (low.y..=high.y).map(move |y| IVec2::new(x, y)));
        let near = cells.filter_map(|cell| self.cells.get(&cell)).flatten().copied();
        near.filter(|&number| self.get(number).is_some_and(|page| page.has_room_for(position, sort, press))).min()
    }

    /// The page must have room.
    pub(super) fn seat(&mut self, number: usize, sitter: Sitter) {
        self.pages[number].as_mut().expect("it has room").seat(sitter);
    }
}

//! One square of a mesh: its places, merged into rectangles, and the links between those.

use std::ops::Range;

use glam::{Vec2, Vec3};
use serde::{Deserialize, Serialize};
use tickmesh_world::{Footing, Rect, Surroundings};

use crate::sheet::{self, Sheet};
use crate::survey::Survey;

/// On the side of a tile. A zone builds one again within a tick, when a door opens in it.
pub(crate) const CELLS: usize = 128;
/// A rectangle's corners give its heights to within this share of a body's, so that floors cannot be confused.
const FLATNESS: f32 = 0.125;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "u8", from = "u8")]
pub(crate) enum Side {
    East,
    South,
    West,
    North,
}

impl Side {
    pub(crate) const ALL: [Self; 4] = [Self::East, Self::South, Self::West, Self::North];

    pub(crate) fn opposite(self) -> Self {
        Self::from(self as u8 + 2)
    }

    /// The axis that crosses it: 0 for X, and 1 for Z.
    pub(crate) fn axis(self) -> usize {
        self as usize % 2
    }

    /// Whether it is at the greater end of that axis.
    pub(crate) fn is_far(self) -> bool {
        matches!(self, Self::East | Self::South)
    }
}

impl From<u8> for Side {
    fn from(number: u8) -> Self {
        Self::ALL[usize::from(number) % 4]
    }
}

impl From<Side> for u8 {
    fn from(side: Side) -> Self {
        side as Self
    }
}

/// A rectangle of cells, within which a body can walk straight from anywhere to anywhere.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Floor {
    pub(crate) min: [u8; 2],
    pub(crate) max: [u8; 2],
    /// Of its corners, row by row.
    heights_m: [f32; 4],
    /// How far the ground may be from what the corners say.
    pub(crate) slack_m: f32,
    /// Floors with a way between them have the same.
    pub(crate) region: u32,
    links: Range<u32>,
}

impl Floor {
    /// At a point in cells from its tile's corner.
    pub(crate) fn height_m(&self, point: Vec2) -> f32 {
        let [min, max] = [self.min, self.max].map(|corner| Vec2::from(corner.map(f32::from)));
        let share = ((point - min - 0.5) / (max - min - 1.0).max(Vec2::ONE)).clamp(Vec2::ZERO, Vec2::ONE);
        let [a, b, c, d] = self.heights_m;
        let (north_m, south_m) = (a + (b - a) * share.x, c + (d - c) * share.x);
        north_m + (south_m - north_m) * share.y
    }

    /// Where one of its sides is, in cells from its tile's corner.
    pub(crate) fn edge(&self, side: Side) -> u8 {
        if side.is_far() { self.max[side.axis()] } else { self.min[side.axis()] }
    }
}

/// A run of cells along the side of a floor that can be crossed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Link {
    pub(crate) side: Side,
    pub(crate) from: u8,
    pub(crate) until: u8,
    /// The floor that it leads to; or for an exit, the one that it leaves.
    pub(crate) floor: u32,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Tile {
    pub(crate) floors: Vec<Floor>,
    links: Vec<Link>,
    /// The links that lead out of the tile, in order of side.
    exits: Vec<Link>,
}

impl Tile {
    /// `corner` is its least.
    pub(crate) fn new(surroundings: &Surroundings, corner: Vec2, cell_m: f32) -> Self {
        let mut body = Footing::new(surroundings.tuning);
        let (margin_m, side_m) = (Survey::margin_m(cell_m, &body), CELLS as f32 * cell_m);
        let area = Rect { min: corner - margin_m, max: corner + side_m + margin_m };
        let column = (Vec3::new(area.min.x, -1e6, area.min.y), Vec3::new(area.max.x, 1e6, area.max.y));
        let mut triangles = surroundings.fixed_triangles(column);
        let is_flat = |sheet: &Sheet| sheet.high_m - sheet.low_m <= body.height_m() * FLATNESS;
        if let Some(sheets) = sheet::find(&mut triangles, area, &body)
            && (sheets.len() < 2 || sheets.iter().all(is_flat))
        {
            return Self::open(&sheets, corner, side_m);
        }
        Merger::new(&Survey::new(corner, cell_m, &triangles, &mut body), body.height_m() * FLATNESS).finish()
    }

    fn open(sheets: &[Sheet], corner: Vec2, side_m: f32) -> Self {
        let floor = |sheet: &Sheet| Floor {
            min: [0; 2],
            max: [CELLS as u8; 2],
            heights_m: [Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::ONE].map(|at| sheet.height_m(corner + at * side_m)),
            slack_m: sheet.high_m - sheet.low_m,
            region: 0,
            links: 0..0,
        };
        let exits = |side| (0..sheets.len() as u32).map(move |floor| Link { side, from: 0, until: CELLS as u8, floor });
        let exits = Side::ALL.into_iter().flat_map(exits).collect();
        Self { floors: sheets.iter().map(floor).collect(), links: Vec::new(), exits }
    }

    pub(crate) fn links(&self, floor: &Floor) -> &[Link] {
        &self.links[floor.links.start as usize..floor.links.end as usize]
    }

    pub(crate) fn exits(&self, side: Side) -> impl Iterator<Item = &Link> {
        let first = self.exits.partition_point(|exit| exit.side < side);
        self.exits[first..].iter().take_while(move |exit| exit.side == side)
    }
}

/// Makes a tile of a survey.
struct Merger<'a> {
    survey: &'a Survey,
    flatness_m: f32,
    /// By place.
    owners: Vec<Option<u32>>,
    floors: Vec<Floor>,
    /// Each floor's places, row by row.
    members: Vec<Vec<Vec<u32>>>,
}

impl<'a> Merger<'a> {
    fn new(survey: &'a Survey, flatness_m: f32) -> Self {
        let owners = vec![None; survey.places().len()];
        let mut merger = Self { survey, flatness_m, owners, floors: Vec::new(), members: Vec::new() };
        for cell in (0..CELLS).flat_map(|z| (0..CELLS).map(move |x| [x, z])) {
            for place in survey.places_in(cell) {
                if merger.owners[place as usize].is_none() {
                    let rows = merger.grow(place, cell);
                    merger.add(rows, cell);
                }
            }
        }
        merger
    }

    fn neighbour(&self, place: u32, side: Side) -> Option<u32> {
        self.survey.places()[place as usize].neighbours[side as usize]
    }

    /// The free places beyond a line of places, if they are a line too.
    fn next_line(&self, line: impl Iterator<Item = u32>, side: Side, along: Side) -> Option<Vec<u32>> {
        let mut next = Vec::new();
        for place in line {
            let beyond = self.neighbour(place, side).filter(|&beyond| self.owners[beyond as usize].is_none())?;
            if next.last().is_some_and(|&last| self.neighbour(last, along) != Some(beyond)) {
                return None;
            }
            next.push(beyond);
        }
        Some(next)
    }

    /// Along each axis in turn, since a search crosses long strips slowly.
    fn grow(&self, first: u32, [x, z]: [usize; 2]) -> Vec<Vec<u32>> {
        let (mut rows, mut can_widen, mut can_deepen) = (vec![vec![first]], true, true);
        while can_widen || can_deepen {
            can_widen &= x + rows[0].len() < CELLS;
            let ends = rows.iter().map(|row| row[row.len() - 1]);
            match can_widen.then(|| self.next_line(ends, Side::East, Side::South)).flatten() {
                Some(column) => rows.iter_mut().zip(column).for_each(|(row, place)| row.push(place)),
                None => can_widen = false,
            }
            can_deepen &= z + rows.len() < CELLS;
            let last = rows[rows.len() - 1].iter().copied();
            match can_deepen.then(|| self.next_line(last, Side::South, Side::East)).flatten() {
                Some(row) => rows.push(row),
                None => can_deepen = false,
            }
        }
        rows
    }

    /// Adds a floor, or its halves if it is too uneven.
    fn add(&mut self, mut rows: Vec<Vec<u32>>, [x, z]: [usize; 2]) {
        let (width, depth) = (rows[0].len(), rows.len());
        let height_m = |place: u32| self.survey.places()[place as usize].height_m;
        let corners = [rows[0][0], rows[0][width - 1], rows[depth - 1][0], rows[depth - 1][width - 1]];
        let (min, max) = ([x as u8, z as u8], [(x + width) as u8, (z + depth) as u8]);
        let mut floor = Floor { min, max, heights_m: corners.map(height_m), slack_m: 0.0, region: 0, links: 0..0 };
        for (row, z) in rows.iter().zip(z..) {
            for (&place, x) in row.iter().zip(x..) {
                let middle = Vec2::new(x as f32, z as f32) + 0.5;
                floor.slack_m = floor.slack_m.max((floor.height_m(middle) - height_m(place)).abs());
            }
        }
        if floor.slack_m <= self.flatness_m {
            for &place in rows.iter().flatten() {
                self.owners[place as usize] = Some(self.floors.len() as u32);
            }
            self.floors.push(floor);
            self.members.push(rows);
        } else if width > depth {
            let east = rows.iter_mut().map(|row| row.split_off(width / 2)).collect();
            self.add(rows, [x, z]);
            self.add(east, [x + width / 2, z]);
        } else {
            let south = rows.split_off(depth / 2);
            self.add(rows, [x, z]);
            self.add(south, [x, z + depth / 2]);
        }
    }

    fn links(&self, index: usize, side: Side) -> Vec<Link> {
        let (floor, rows) = (&self.floors[index], &self.members[index]);
        let places: Vec<u32> = match side {
            Side::East => rows.iter().map(|row| row[row.len() - 1]).collect(),
            Side::West => rows.iter().map(|row| row[0]).collect(),
            Side::South => rows[rows.len() - 1].clone(),
            Side::North => rows[0].clone(),
        };
        let mut links: Vec<Link> = Vec::new();
        for (place, from) in places.into_iter().zip(floor.min[1 - side.axis()]..) {
            let Some(beyond) = self.neighbour(place, side) else { continue };
            let floor = self.owners[beyond as usize].unwrap_or(index as u32);
            match links.last_mut().filter(|last| last.floor == floor && last.until == from) {
                Some(last) => last.until += 1,
                None => links.push(Link { side, from, until: from + 1, floor }),
            }
        }
        links
    }

    fn finish(mut self) -> Tile {
        let (mut links, mut exits) = (Vec::new(), Vec::new());
        for index in 0..self.floors.len() {
            let first = links.len() as u32;
            for link in Side::ALL.into_iter().flat_map(|side| self.links(index, side)) {
                if link.floor == index as u32 { exits.push(link) } else { links.push(link) }
            }
            self.floors[index].links = first..links.len() as u32;
        }
        exits.sort_by_key(|exit| exit.side);
        Tile { floors: self.floors, links, exits }
    }
}

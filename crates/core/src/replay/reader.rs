//! Goes through a recording's blocks, and gives its takes and their entries.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_world::Pack;

use crate::format;
use crate::format::recording::{RecordedWorld, SIGNATURE, Sort, Title, read_blocks};
use crate::hosting::LoadedWorld;
use crate::panics::catch_panic;
use crate::simulation::Simulation;
use crate::simulation::recorder::{Entry, restore};
use crate::simulation::rules::Rules;

pub(super) enum Item {
    /// The zone as a take begins.
    Take(Box<Simulation>),
    Entry(Entry),
}

pub(super) struct Reader {
    rules: Arc<Rules>,
    blocks: VecDeque<(Sort, Bytes)>,
    /// What is left of the block that is being read.
    entries: Bytes,
    entities: Vec<Bytes>,
    title: Option<Title>,
    worlds: BTreeMap<WorldNumber, LoadedWorld>,
    is_whole: bool,
}

pub(super) fn damaged(why: impl std::fmt::Display) -> String {
    format!("the recording is damaged: {}", format::one_line(why))
}

/// A game may have added kinds and fields at the end.
fn check_game(title: &Title, rules: &Rules) -> Result<(), String> {
    let own = rules.outline();
    let fits = |index: usize, (name, fields): &(String, Vec<String>)| {
        own.get(index).is_some_and(|own| own.0 == *name && own.1.starts_with(fields))
    };
    let Some((_, (name, fields))) = title.kinds.iter().enumerate().find(|&(index, kind)| !fits(index, kind)) else {
        return Ok(());
    };
    Err(format!(
        "the recording is of another game, {}: this one lacks its kind {name:?} with the fields {fields:?}",
        format::one_line(&title.game)
    ))
}

impl Reader {
    pub(super) fn new(file: Bytes, rules: Arc<Rules>) -> Result<Self, String> {
        if !file.starts_with(SIGNATURE) {
            let is_of_tickmesh = file.len() >= SIGNATURE.len() && file.starts_with(&SIGNATURE[..SIGNATURE.len() - 2]);
            return Err(
                if is_of_tickmesh { "the recording is of another release" } else { "it is no recording" }.into()
            );
        }
        let (blocks, entries, entities, worlds) = Default::default();
        let mut reader = Self { rules, blocks, entries, entities, title: None, worlds, is_whole: false };
        reader.append(file.slice(SIGNATURE.len()..)).map(|()| reader)
    }

    pub(super) fn append(&mut self, blocks: Bytes) -> Result<(), String> {
        self.blocks.extend(read_blocks(blocks).map_err(damaged)?);
        self.is_whole = self.blocks.back().is_some_and(|(sort, _)| *sort == Sort::End);
        Ok(())
    }

    pub(super) fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub(super) fn has_more_takes(&self) -> bool {
        self.blocks.iter().any(|(sort, _)| *sort == Sort::Title)
    }

    /// Of the take that is being read.
    pub(super) fn title(&self) -> Option<&Title> {
        self.title.as_ref()
    }

    pub(super) fn worlds(&self) -> &BTreeMap<WorldNumber, LoadedWorld> {
        &self.worlds
    }

    pub(super) fn read(&mut self) -> Result<Option<Item>, String> {
        while self.entries.is_empty() {
            let Some((sort, contents)) = self.blocks.pop_front() else { return Ok(None) };
            match sort {
                Sort::Title => {
                    check_game(self.title.insert(format::decode(&contents).map_err(damaged)?), &self.rules)?;
                    self.entities.clear();
                }
                Sort::World => self.add_world(&contents)?,
                Sort::Entities => self.entities.push(contents),
                Sort::Keyframe => {
                    let restored = catch_panic(|| restore(&contents, &self.entities, &self.worlds, &self.rules));
                    let unfit = |why| format!("this game cannot start from the recording: {}", format::one_line(why));
                    return Ok(Some(Item::Take(Box::new(restored.flatten().map_err(unfit)?))));
                }
                Sort::Entries => self.entries = contents,
                Sort::End => {}
            }
        }
        let length = self.entries.try_get_u32_le().ok().filter(|&length| length as usize <= self.entries.len());
        let entry = self.entries.split_to(length.ok_or_else(|| damaged("an entry is too long"))? as usize);
        format::decode(&entry).map(|entry| Some(Item::Entry(entry))).map_err(damaged)
    }

    fn add_world(&mut self, contents: &[u8]) -> Result<(), String> {
        let RecordedWorld { number, pack, placements } = format::decode(contents).map_err(damaged)?;
        let refused = |error| format!("this game refuses the recording's world: {}", format::one_line(error));
        let world = self.rules.prepare(&Pack::new(pack)).map_err(refused)?.into();
        self.worlds.insert(number, LoadedWorld { number, world, placements });
        Ok(())
    }
}

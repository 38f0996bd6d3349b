//! A frame's checksum, with enough beside it to say which entity and field differ when it does not match.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::schema::Value;
use tickmesh_wire::{EntityId, Tick};

use crate::format::effect::NOBODY;
use crate::simulation::{Output, Simulation};

/// What is summed apart, over all entities. A kind's fields follow, by their index.
const ASPECTS: [&str; 7] = ["position", "velocity", "angles", "stance", "events", "existence", "requests"];
const EVENTS: usize = 4;
const EXISTENCE: usize = 5;
/// Payments, transfers, and messages that leave the zone. Their answers are replayed, so nothing else would show a change.
const REQUESTS: usize = 6;

/// The same on every machine and in every build, as no library's hasher promises to be.
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

fn of_bytes(bytes: &[u8]) -> u64 {
    let word = |piece: &[u8]| piece.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    bytes.chunks(8).map(word).fold(bytes.len() as u64, mix)
}

fn of_encoded(value: &impl Serialize) -> u64 {
    of_bytes(&crate::format::encode(value))
}

fn of_vector(vector: Vec3) -> u64 {
    let [x, y, z] = vector.to_array().map(|axis| u64::from(axis.to_bits()));
    mix(x << 32 | y, z << 16)
}

fn of_value(value: &Value) -> u64 {
    match value {
        Value::Bool(it) => (*it).into(),
        Value::Int(it) => *it as u64,
        Value::Float(it) if !it.is_nan() => it.to_bits().into(),
        Value::Entity(it) => it.map_or(0, |id| id.0),
        Value::Text(it) => of_bytes(it.as_bytes()),
        _ => u64::MAX,
    }
}

/// The sum of all; 16 bits of each aspect's; and for each entity that changed, 8 of its motion's and 8 of the rest's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Digest(u64, Vec<u16>, Bytes);

impl Digest {
    pub(crate) fn matches(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn marks(&self) -> BTreeMap<EntityId, [u8; 2]> {
        let (mut reader, mut id, mut marks) = (BitReader::new(&self.2), EntityId(0), BTreeMap::<_, [u8; 2]>::new());
        while let (Ok(step), Ok(motion), Ok(rest)) = (reader.signed(), reader.bits(8), reader.bits(8)) {
            id.0 = id.0.wrapping_add_signed(step);
            let mark = marks.entry(id).or_default();
            *mark = [mark[0] ^ motion as u8, mark[1] ^ rest as u8];
        }
        marks
    }

    /// The first entity and aspect that differ, as far as the few bits of each tell.
    pub(crate) fn compare(&self, other: &Self, simulation: &Simulation) -> (Option<EntityId>, Option<String>) {
        let [own, theirs] = [self, other].map(Self::marks);
        let differs = |id: &&EntityId, half: usize| {
            own.get(id).map_or(0, |mark| mark[half]) != theirs.get(id).map_or(0, |mark| mark[half])
        };
        // Fields and events first, since a field that is set also has its entity's motion summed.
        let first = |half| Some((*own.keys().chain(theirs.keys()).filter(|id| differs(id, half)).min()?, half));
        let (id, half) = first(1).or_else(|| first(0)).unzip();
        let aspects = if half == Some(1) { EVENTS } else { 0 }..self.1.len().max(other.1.len());
        let sum = |digest: &Self, aspect| digest.1.get(aspect).copied().unwrap_or(0);
        let changed: Vec<usize> = aspects.filter(|&aspect| sum(self, aspect) != sum(other, aspect)).collect();
        let kind = id.and_then(|id| simulation.scene.get(id)).map(|entity| &simulation.rules.kind(entity.kind).info);
        let field = |aspect: &usize| Some(kind?.fields.get(aspect.checked_sub(ASPECTS.len())?)?.name.as_str());
        let name = changed.iter().filter(|_| half == Some(1)).find_map(field);
        (id.filter(|&id| id != NOBODY), name.or_else(|| ASPECTS.get(*changed.first()?).copied()).map(Into::into))
    }
}

/// Sums up what happens from one frame to the next.
#[derive(Default)]
pub(crate) struct Digester {
    aspects: Vec<u64>,
    marks: BitWriter,
    last_marked: EntityId,
    /// Those with new payments or stored messages.
    payers: BTreeSet<EntityId>,
    /// How many of the next outputs are from before the keyframe, so that no replay has them.
    earlier_outputs: usize,
}

impl Digester {
    /// For a simulation of which a keyframe has just been taken.
    pub(super) fn after_keyframe(simulation: &Simulation) -> Self {
        Self { earlier_outputs: simulation.outputs.len(), ..Self::default() }
    }

    fn add(&mut self, id: EntityId, aspect: usize, hash: u64) -> u8 {
        let hash = mix(mix(id.0, aspect as u64), hash);
        if aspect >= self.aspects.len() {
            self.aspects.resize(aspect + 1, 0);
        }
        self.aspects[aspect] = self.aspects[aspect].wrapping_add(hash);
        hash as u8
    }

    fn mark(&mut self, id: EntityId, motion: u8, rest: u8) {
        self.marks.signed(id.0.wrapping_sub(std::mem::replace(&mut self.last_marked, id).0) as i64);
        self.marks.bits(u64::from(motion) | u64::from(rest) << 8, 16);
    }

    pub(crate) fn note_outputs(&mut self, outputs: &[Output]) {
        for output in outputs.iter().skip(std::mem::take(&mut self.earlier_outputs)) {
            let (id, aspect, hash) = match output {
                Output::Event(id, _, json) | Output::Line(id, json) => (*id, EVENTS, of_bytes(json)),
                Output::Clamour(announcement) => (NOBODY, EVENTS, of_bytes(&announcement.json)),
                Output::Removed(id, _) => (*id, EXISTENCE, 0),
                Output::Transfer(id, transfer) => (*id, REQUESTS, of_encoded(transfer)),
                Output::Post(id, post) => (*id, REQUESTS, of_encoded(post)),
                Output::PostToZone(_, post) => (NOBODY, REQUESTS, of_encoded(post)),
                Output::News(news) => (NOBODY, REQUESTS, of_encoded(news)),
                Output::Pending(id) => {
                    self.payers.insert(*id);
                    continue;
                }
                _ => continue,
            };
            let rest = self.add(id, aspect, hash);
            self.mark(id, 0, rest);
        }
    }

    /// For a simulation that has just run the ticks from `first` on.
    pub(crate) fn finish(&mut self, simulation: &Simulation, first: Tick) -> Digest {
        for entity in simulation.scene.iter_own() {
            let Some(record) = entity.track.latest().filter(|record| record.tick >= first) else { continue };
            let (id, it) = (entity.id, &record.state.transform);
            let angles = it.angles().0.iter().fold(0, |word, &angle| word << 16 | u64::from(angle as u16));
            let stance = it.platform().map_or(0, |platform| u64::from(platform) + 1) << 16 | (it.stance() as u64) << 8;
            let hashes =
                [of_vector(it.position_m()), of_vector(it.velocity_m_s()), angles, stance | u64::from(it.warp)];
            let motion = (0..).zip(hashes).fold(0, |mark, (aspect, hash)| mark ^ self.add(id, aspect, hash));
            let mut rest = 0;
            if entity.track.fields_since() >= first {
                let before = entity.track.records_from(first - 1).next().filter(|before| before.tick < first);
                for (index, value) in record.own_fields.iter().enumerate() {
                    if before.is_none_or(|before| before.own_fields.get(index) != Some(value)) {
                        rest ^= self.add(id, ASPECTS.len() + index, of_value(value));
                    }
                }
            }
            self.mark(id, motion, rest);
        }
        for entity in std::mem::take(&mut self.payers).into_iter().filter_map(|id| simulation.scene.own(id)) {
            let rest = self.add(entity.id, REQUESTS, of_encoded(&entity.pending));
            self.mark(entity.id, 0, rest);
        }
        let aspects = std::mem::take(&mut self.aspects);
        let marks = Bytes::copy_from_slice(self.marks.finish());
        self.marks.clear();
        self.last_marked = EntityId(0);
        Digest(aspects.iter().copied().fold(0, mix), aspects.iter().map(|&sum| (sum >> 48) as u16).collect(), marks)
    }
}

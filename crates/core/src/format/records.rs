//! An entity's recent states. They travel as a chain of deltas, which is some fifty times smaller than their fields.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::entity::{Delta, EntityState};
use tickmesh_wire::schema::Value;
use tickmesh_wire::{DropReason, Tick, TickRate};

/// Above what an entity's history holds at the highest tick rate.
pub(crate) const MAX_RECORDS: usize = 256;

/// An entity's state at one tick. It is the same in every zone that has it, so baselines survive a handoff.
#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Record {
    pub(crate) tick: Tick,
    /// With the owner-only fields at their initial values.
    pub(crate) state: EntityState,
    pub(crate) own_fields: Arc<Vec<Value>>,
}

impl Record {
    pub(crate) fn as_owner_sees(&self) -> EntityState {
        EntityState { transform: self.state.transform, fields: self.own_fields.clone() }
    }

    /// With those of the owner-only fields that have a bit in `shown`.
    pub(crate) fn showing(&self, shown: u32) -> EntityState {
        if shown == u32::MAX {
            return self.as_owner_sees();
        }
        let pairs = self.state.fields.iter().zip(self.own_fields.iter()).enumerate();
        let fields = pairs.map(|(index, (public, own))| if shown >> index & 1 == 1 { own } else { public }.clone());
        EntityState { transform: self.state.transform, fields: Arc::new(fields.collect()) }
    }
}

/// Records in order of tick.
#[derive(Debug, Default, Clone)]
pub(crate) struct Records(pub(crate) Vec<Record>);

impl Records {
    fn pack(&self) -> Bytes {
        let mut writer = BitWriter::default();
        let mut base = &Record::default();
        writer.unsigned(self.0.len() as u64);
        for record in &self.0 {
            writer.unsigned(record.tick.0 - base.tick.0);
            record.state.write_delta(&base.state, 1, TickRate::default(), &mut writer);
            if writer.flag(record.own_fields != base.own_fields) {
                record.as_owner_sees().write_delta(&record.state, 0, TickRate::default(), &mut writer);
            }
            base = record;
        }
        Bytes::copy_from_slice(writer.finish())
    }

    fn unpack(bytes: &[u8]) -> Result<Self, DropReason> {
        let reader = &mut BitReader::new(bytes);
        let first = Record::default();
        let mut records = Vec::new();
        for _ in 0..reader.count(MAX_RECORDS)? {
            let base = records.last().unwrap_or(&first);
            let tick = base.tick + reader.unsigned::<i64>()?;
            let state = Delta::read(reader)?.apply(&base.state, 1, TickRate::default());
            let own_fields = match reader.optional(Delta::read)? {
                Some(delta) => delta.apply(&state, 0, TickRate::default()).fields,
                None => base.own_fields.clone(),
            };
            if tick < base.tick {
                return Err(DropReason::Malformed);
            }
            records.push(Record { tick, state, own_fields });
        }
        Ok(Self(records))
    }
}

impl Serialize for Records {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.pack().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Records {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::unpack(&Bytes::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

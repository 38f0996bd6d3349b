//! Turns what is in view into events: entities that enter, leave, or change a field.

use std::collections::BTreeMap;

use tickmesh_wire::EntityId;
use tickmesh_wire::schema::Value;

use crate::{Entity, Event};

struct Told {
    fields: Vec<Value>,
    /// The last look that found it in view.
    look: u64,
}

/// What the application has been told of.
#[derive(Default)]
pub(crate) struct Changes {
    told: BTreeMap<EntityId, Told>,
    looks: u64,
}

impl Changes {
    /// The events that lead from the last look to these entities. The player's own neither enters nor leaves.
    pub(crate) fn look<'a>(
        &mut self,
        entities: impl Iterator<Item = Entity<'a>>,
        own: Option<Entity<'a>>,
    ) -> Vec<Event> {
        let (mut events, look) = (Vec::new(), self.looks + 1);
        self.looks = look;
        for Entity { id, fields, .. } in entities {
            let told = self.told.entry(id).or_insert_with(|| {
                events.push(Event::Entered(id));
                Told { fields: fields.into(), look }
            });
            told.update(id, fields, look, &mut events);
        }
        if let Some(Entity { id, fields, .. }) = own {
            // It is never seen to have left.
            let told = self.told.entry(id).or_insert_with(|| Told { fields: fields.into(), look });
            told.update(id, fields, u64::MAX, &mut events);
        }
        events.extend(self.told.extract_if(.., |_, told| told.look < look).map(|(id, _)| Event::Left(id)));
        events
    }
}

impl Told {
    fn update(&mut self, entity: EntityId, fields: &[Value], look: u64, events: &mut Vec<Event>) {
        self.look = look;
        if self.fields != fields {
            let changed = (0..fields.len()).filter(|&index| self.fields.get(index) != fields.get(index));
            events.extend(changed.map(|field| Event::Changed { entity, field }));
            fields.clone_into(&mut self.fields);
        }
    }
}

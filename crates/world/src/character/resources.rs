//! Stamina, mana and the like.

use tickmesh_wire::TickRate;
use tickmesh_wire::ability::{AbilitySpec, Catalog, ResourceSpec, Status};

fn missing(status: &Status, index: usize) -> u32 {
    status.missing.get(index).copied().unwrap_or(0)
}

/// Those that are full at the end are left out, so that equal amounts are equal states.
fn set_missing(status: &mut Status, index: usize, units: u32) {
    status.missing.resize(status.missing.len().max(index + 1), 0);
    status.missing[index] = units;
    while status.missing.pop_if(|units| *units == 0).is_some() {}
}

/// How much a character has of the resource at this place in the catalog.
pub fn amount(status: &Status, index: usize, spec: &ResourceSpec, rate: TickRate) -> f32 {
    Status::amount(Status::units(spec.max, rate).saturating_sub(missing(status, index)), rate)
}

/// Sets that, within nothing and the most.
pub fn set_amount(status: &mut Status, index: usize, spec: &ResourceSpec, amount: f32, rate: TickRate) {
    set_missing(status, index, Status::units(spec.max, rate).saturating_sub(Status::units(amount.max(0.0), rate)));
}

/// What an ability takes of each resource: all at once, or in one tick if its costs are for a second.
#[derive(Clone, Copy)]
pub(super) struct Price<'a> {
    catalog: &'a Catalog,
    spec: &'a AbilitySpec,
    rate: TickRate,
    parts: u32,
}

impl<'a> Price<'a> {
    pub(super) fn whole(catalog: &'a Catalog, spec: &'a AbilitySpec, rate: TickRate) -> Self {
        Self { catalog, spec, rate, parts: 1 }
    }

    pub(super) fn per_tick(catalog: &'a Catalog, spec: &'a AbilitySpec, rate: TickRate) -> Self {
        Self { catalog, spec, rate, parts: rate.hz() }
    }

    fn each(self) -> impl Iterator<Item = (usize, u32)> {
        self.spec.costs.iter().filter_map(move |(name, amount)| {
            Some((self.catalog.find_resource(name)?, Status::units(*amount, self.rate) / self.parts))
        })
    }

    pub(super) fn can_pay(self, status: &Status) -> bool {
        self.each().all(|(index, units)| {
            missing(status, index).saturating_add(units) <= Status::units(self.catalog.resources[index].max, self.rate)
        })
    }

    pub(super) fn pay(self, status: &mut Status) {
        for (index, units) in self.each() {
            set_missing(status, index, missing(status, index).saturating_add(units));
        }
    }
}

/// One tick's worth. What a sprint is spending does not come back meanwhile.
pub(super) fn regenerate(status: &mut Status, catalog: &Catalog, sprint: Option<&AbilitySpec>, rate: TickRate) {
    for (index, spec) in catalog.resources.iter().enumerate().take(status.missing.len()) {
        if !sprint.is_some_and(|sprint| sprint.costs.iter().any(|(name, _)| *name == spec.name)) {
            let gain = Status::units(spec.regeneration_per_s, rate) / rate.hz();
            set_missing(status, index, missing(status, index).saturating_sub(gain));
        }
    }
}

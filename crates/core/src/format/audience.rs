//! Who may see an entity and its fields.

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

/// Some players: a party, a team or a phase, which they join by its name; or one player alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Group(u64);

impl Group {
    /// The group of this name, such as `party:42`, in every zone.
    pub fn named(name: &str) -> Self {
        // A strong hash, since players may choose names.
        let hash = digest(&SHA256, name.as_bytes());
        Self(u64::from_le_bytes(*hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes")) | 1 << 63)
    }
}

impl From<EntityId> for Group {
    fn from(player: EntityId) -> Self {
        Self(player.0)
    }
}

/// Which players are told that an entity exists. Its owner always is, and a player owns itself.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Visibility {
    /// All who are near.
    #[default]
    Everyone,
    /// Those in any of these groups.
    Only(Vec<Group>),
    /// Those in none of these groups.
    Except(Vec<Group>),
}

impl Visibility {
    pub(crate) fn admits(&self, onlooker: Onlooker) -> bool {
        match self {
            Self::Everyone => true,
            Self::Only(groups) => groups.iter().any(|group| onlooker.is_in(group)),
            Self::Except(groups) => !groups.iter().any(|group| onlooker.is_in(group)),
        }
    }
}

/// Both what others see of an entity, and for a player what it sees of them.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Audience {
    /// Counts its changes, so that late news of a ghost cannot show what has been hidden since.
    pub(crate) revision: u32,
    pub(crate) visibility: Visibility,
    /// Groups that see owner-only fields, with a bit for each such field.
    pub(crate) shown: Vec<(Group, u32)>,
    /// Those that the player has joined.
    pub(crate) groups: Vec<Group>,
    /// What the player has in view at any distance.
    pub(crate) kept: Vec<EntityId>,
    /// Whether all who have it in view have it in their near tier.
    #[serde(skip_serializing_if = "super::is_default")]
    pub(crate) is_prominent: bool,
}

/// A player, as far as what it may see goes.
#[derive(Clone, Copy)]
pub(crate) struct Onlooker<'a> {
    pub(crate) id: EntityId,
    pub(crate) groups: &'a [Group],
}

impl Onlooker<'_> {
    fn is_in(self, group: &Group) -> bool {
        *group == self.id.into() || self.groups.contains(group)
    }
}

impl Audience {
    /// Whether players differ in what they see of the entity.
    pub(crate) fn is_restricted(&self) -> bool {
        self.visibility != Visibility::Everyone || !self.shown.is_empty()
    }

    /// Shows the field at this place to a group, or stops that.
    pub(crate) fn show(&mut self, group: Group, field: usize, is_shown: bool) {
        if self.shown.iter().all(|(other, _)| *other != group) {
            self.shown.push((group, 0));
        }
        for (_, fields) in self.shown.iter_mut().filter(|(other, _)| *other == group) {
            *fields = *fields & !(1 << field) | u32::from(is_shown) << field;
        }
        self.shown.retain(|&(_, fields)| fields != 0);
    }

    /// A bit for each owner-only field that a player sees.
    pub(crate) fn fields_for(&self, onlooker: Onlooker) -> u32 {
        self.shown.iter().filter(|(group, _)| onlooker.is_in(group)).fold(0, |all, (_, fields)| all | fields)
    }
}

/// In the database, fields go by name.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedAudience {
    pub(crate) visibility: Visibility,
    pub(crate) shown: Vec<(Group, String)>,
    pub(crate) groups: Vec<Group>,
    pub(crate) kept: Vec<EntityId>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) is_prominent: bool,
}

//! What a client can do beyond release 1.

use serde::{Deserialize, Serialize};

/// A set of features. A client states its own in its hello, and is sent nothing that it cannot read.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities(pub u32);

impl Capabilities {
    /// Those of release 1.
    pub const NONE: Self = Self(0);
    /// It predicts abilities, modifiers, stances, platforms, placed colliders and projectiles.
    pub const ABILITIES: Self = Self(1);
    /// It downloads the worlds that are published, and goes on in them.
    pub const FOLLOWS_WORLD: Self = Self(2);
    /// It has no world of its own, and takes the server's.
    pub const TAKES_ANY_WORLD: Self = Self(4);
    /// It follows a crowd in tiers, and draws the far one.
    pub const CROWDS: Self = Self(8);

    const NAMES: [(Self, &str); 1] =
        [(Self::ABILITIES, "abilities (modifiers, platforms, water, ladders, colliders and projectiles)")];

    /// Whether it has all of `other`.
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether it is [`Self::NONE`].
    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    /// Words for a client that has these, if it lacks some that are needed.
    pub fn explain_lack(self, needed: Self) -> Option<String> {
        let lacking = Self(needed.0 & !self.0);
        let name = Self::NAMES.into_iter().find(|&(one, _)| lacking.contains(one)).map(|(_, name)| name);
        let name = name.unwrap_or("of a later release");
        (!lacking.is_empty()).then(|| format!("this world needs the capability {name}, which the client lacks"))
    }
}

impl std::ops::BitOr for Capabilities {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

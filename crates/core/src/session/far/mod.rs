//! The far tier: a zone writes every entity near a crowd into [`Pages`] once, and each session copies the bits.

mod edition;
mod page;
mod pages;
mod region;
mod shelf;
mod strides;
mod subscriptions;

pub(super) use self::edition::Editions;
pub(super) use self::pages::Pages;
pub(super) use self::region::Region;
pub(super) use self::subscriptions::{Allowance, Subscriptions};

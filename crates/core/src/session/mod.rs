//! Players' sessions, from packets to inputs and from frames to snapshots. They run on any of a server's threads.
//!
//! A zone's sessions on one thread are a *group*. In each pass the zone sends a group [`Work`] twice: to collect the
//! inputs that are due, which come back as one [`Batch`], and to write snapshots of the new frame. The group's runner
//! gives each [`Session`] its turn in a shared [`Workspace`]. [`Group`] does that with plain calls, and a zone server
//! with an actor for each session.

mod aims;
mod briefing;
mod clamour;
mod codes;
mod far;
mod group;
mod herald;
mod interest;
mod jitter;
mod lateness;
mod meter;
mod player;
mod roster;
mod slots;
mod snapshots;
mod spares;
#[cfg(test)]
mod tests;
mod view;
mod work;
mod workspace;

pub(crate) use self::briefing::Offers;
pub use self::group::Group;
pub use self::player::Session;
pub(crate) use self::roster::{GROUP_SIZE, Roster};
pub use self::work::{Batch, Ending, Mail, Order, Packet, Relief, Terms, Work};
pub(crate) use self::work::{Outlook, Task};
pub use self::workspace::{Results, Workspace};

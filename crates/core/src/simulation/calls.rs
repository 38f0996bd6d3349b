//! The game's calls that are under way. A call runs where it was made, and its zone may move on meanwhile, so the zone
//! keeps each one's failure until it has had the result.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use crate::format::effect::{CallId, CallReply};
use crate::format::zone::CallsImage;
use crate::hosting::CALL_TIMEOUT;

/// Beyond the timeout, the time that an answer may take to follow the zone.
const ANSWER_TIME: Duration = Duration::from_secs(2);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Calls {
    last_request: u64,
    /// By request, and so in order of their deadlines.
    pending: BTreeMap<u64, (Duration, CallReply)>,
    /// The calls up to this request were made on a server that kept no list of them.
    unlisted_through: u64,
}

impl Calls {
    pub(super) fn from_image(image: Option<CallsImage>, last_request: u64) -> Self {
        match image {
            Some(CallsImage { pending, unlisted_through }) => Self { last_request, pending, unlisted_through },
            None => Self { last_request, pending: BTreeMap::new(), unlisted_through: last_request },
        }
    }

    pub(super) fn into_image(self) -> CallsImage {
        CallsImage { pending: self.pending, unlisted_through: self.unlisted_through }
    }

    pub(super) fn last_request(&self) -> u64 {
        self.last_request
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn begin(&mut self, now: Duration, generation: u32, entity: EntityId, failure: Bytes) -> CallReply {
        self.last_request += 1;
        let reply = CallReply { id: CallId { generation, request: self.last_request }, entity, failure };
        self.pending.insert(self.last_request, (now + CALL_TIMEOUT + ANSWER_TIME, reply.clone()));
        reply
    }

    /// Returns whether this is the first answer to a call.
    pub(super) fn end(&mut self, id: CallId) -> bool {
        self.pending.remove(&id.request).is_some() || id.request <= self.unlisted_through
    }

    /// Gives up a call that has had no answer by `now`.
    pub(super) fn poll_overdue(&mut self, now: Duration) -> Option<CallReply> {
        let oldest = self.pending.first_entry().filter(|entry| entry.get().0 <= now)?;
        Some(oldest.remove().1)
    }
}

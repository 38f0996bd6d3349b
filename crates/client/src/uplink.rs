//! Decides when the client's packets go out, writes them, and notices when the zone has stopped hearing them.

use std::time::Duration;

use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::input::InputHistory;
use tickmesh_wire::{Connection, MAX_PAYLOAD_BYTES};

use crate::paths::Paths;
use crate::play::Play;

/// A packet goes out at least this often, even with no tick to carry.
const IDLE_INTERVAL: Duration = Duration::from_millis(50);
/// Inputs go out at least this often, however thin the link, since the server waits only half a second.
const THIN_INTERVAL: Duration = Duration::from_millis(80);
/// With loss, slow ticks are repeated this often, so that the server's buffer need not cover whole ticks.
const REPEAT_INTERVAL: Duration = Duration::from_millis(30);
/// A zone that keeps sending, and has acknowledged nothing for this long beyond the round trip, is not hearing us.
const UNHEARD: Duration = Duration::from_millis(600);
/// While messages wait, up to this many packets a second are sent in all.
const BULK_INTERVAL: Duration = Duration::from_millis(8);

pub(crate) struct Uplink {
    sent_at: Duration,
    /// When the oldest packet went out that came after the last ack.
    unacked_since: Option<Duration>,
    writer: BitWriter,
}

impl Uplink {
    pub(crate) fn new(now: Duration) -> Self {
        Self { sent_at: now, unacked_since: None, writer: BitWriter::default() }
    }

    pub(crate) fn sent_at(&self) -> Duration {
        self.sent_at
    }

    /// After an ack, or on a new path or stream, the packets so far no longer show that the zone is not hearing us.
    pub(crate) fn forget_unacked(&mut self) {
        self.unacked_since = None;
    }

    /// A client that has itself been silent for long cannot blame the path for a lack of acks.
    pub(crate) fn note_pause(&mut self, pause: Duration) {
        if pause > UNHEARD / 2 {
            self.forget_unacked();
        }
    }

    /// `heard_at` is when the zone's newest packet came.
    pub(crate) fn is_unheard(&self, heard_at: Duration, round_trip: Duration) -> bool {
        self.unacked_since.is_some_and(|since| heard_at > since + UNHEARD + round_trip)
    }

    /// Sends the packets that are due.
    pub(crate) fn send(
        &mut self,
        now: Duration,
        has_ticked: bool,
        loss_up: f32,
        play: Option<&Play>,
        connection: &mut Connection<()>,
        paths: &mut Paths,
    ) {
        let waited = now.saturating_sub(self.sent_at);
        let is_idle = play.is_none_or(|play| !play.is_ticking() || play.pacer.next_at() > now + 2 * IDLE_INTERVAL);
        let is_due = has_ticked
            || repeats_inputs(loss_up, play) && waited >= REPEAT_INTERVAL
            || waited >= IDLE_INTERVAL && (is_idle || waited >= 3 * IDLE_INTERVAL);
        for count in 0..waited.div_duration_f32(BULK_INTERVAL).clamp(1.0, 4.0) as u32 {
            let (room, is_first) = (connection.room(now, false), count == 0 && is_due);
            // Inputs are small and urgent, so they wait for the budget only on a link that has been seen to queue.
            let is_wanted = match room {
                _ if is_first => room.is_some() || !connection.has_queued() || waited >= THIN_INTERVAL,
                Some(room) => {
                    room >= MAX_PAYLOAD_BYTES / 2 && waited >= BULK_INTERVAL && connection.has_messages_due(now)
                }
                None => false,
            };
            if !is_wanted {
                return;
            }
            let history = play.filter(|_| is_first).and_then(Play::history);
            connection.write_packet(
                now,
                (room.unwrap_or(0), 10 * InputHistory::MAX_PART_BYTES),
                &mut self.writer,
                |writer| {
                    writer.flag(history.is_some());
                    history.inspect(|history| history.write(MAX_PAYLOAD_BYTES, writer));
                },
            );
            paths.send(now, self.writer.finish());
            self.sent_at = now;
            self.unacked_since.get_or_insert(now);
        }
    }
}

/// When to look again for a tick or a packet that is due.
pub(crate) fn next_at(now: Duration, loss_up: f32, play: Option<&Play>) -> Duration {
    let tick_at = play.filter(|play| play.is_ticking()).map(|play| play.pacer.next_at());
    tick_at.map_or(now + IDLE_INTERVAL / 2, |at| {
        at.min(now + if repeats_inputs(loss_up, play) { REPEAT_INTERVAL } else { 3 * IDLE_INTERVAL })
    })
}

fn repeats_inputs(loss_up: f32, play: Option<&Play>) -> bool {
    loss_up > 0.02 && play.is_some_and(|play| play.welcome.rate.hz() < 20)
}

//! One real client, led by a script, behind a link of its own. It has no socket or clock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use tickmesh_client::{Client, Config, Controls, EntityId, Event, Goodbye, PathId, Reason, Stats, Transmit};

use crate::ages::Ages;
use crate::link::{Link, Pipe};
use crate::script::{Argument, Frame, MakeScript, Score, Script};

/// The wait before asking again for a token that did not come or did not work.
const RETRY: Duration = Duration::from_millis(500);

/// How to run a bot.
#[derive(Clone)]
#[non_exhaustive]
pub struct BotSetup {
    /// Its client's configuration.
    pub config: Config,
    /// Its link.
    pub link: Link,
    /// Its script. With none, it follows [`Bot::controls`] and keeps its [`Bot::events`].
    pub script: Option<MakeScript>,
    /// Whether it logs in again after its session ends.
    pub rejoins: bool,
    /// How long it plays before it logs out.
    pub stay: Option<Duration>,
    /// The JSON that a simulated cluster creates its character with.
    pub character_data: String,
    /// Whether it follows the entities in view. If not, it acknowledges them and sees only the solid ones, which costs
    /// its machine much less and the servers the same.
    pub is_observer: bool,
    /// These two are shared by the clones of a setup.
    arguments: Rc<BTreeMap<String, Argument>>,
    company: Rc<RefCell<Vec<EntityId>>>,
}

impl BotSetup {
    /// A perfect link, no script, and one session.
    pub fn new(config: Config) -> Self {
        Self {
            config,
            link: Link::default(),
            script: None,
            rejoins: false,
            stay: None,
            character_data: String::new(),
            is_observer: true,
            arguments: Rc::default(),
            company: Rc::default(),
        }
    }

    /// With a script.
    pub fn with_script(self, script: MakeScript) -> Self {
        Self { script: Some(script), ..self }
    }

    /// With a value for [`Frame::argument`].
    pub fn with_argument(mut self, name: &str, value: &str) -> Self {
        Rc::make_mut(&mut self.arguments).insert(name.into(), Argument { text: value.into(), was_read: false.into() });
        self
    }

    /// The arguments that no script has asked for.
    #[doc(hidden)]
    pub fn unread_arguments(&self) -> Vec<String> {
        self.arguments.iter().filter(|(_, it)| !it.was_read.get()).map(|(name, _)| name.clone()).collect()
    }
}

/// A player that a program leads.
pub struct Bot {
    /// What it does if it has no script.
    pub controls: Controls,
    /// What has happened to it, if it has no script.
    pub events: Vec<Event>,
    /// How fast its clock runs. Set it before it logs in.
    pub clock_rate: f64,
    /// The least time between its frames.
    pub frame_time: Duration,
    /// How long it takes to download a world in the simulator.
    pub download_time: Duration,
    pub(crate) score: Score,
    pub(crate) ages: Ages,
    /// The totals of each session that has ended, and why it did.
    pub(crate) ended: Vec<(Stats, Goodbye)>,
    /// Those of its last frame.
    pub(crate) broadcasts: Vec<String>,
    pub(crate) first_correction: Option<String>,
    pub(crate) download_problem: Option<String>,
    /// When its last snapshot came, in any session.
    pub(crate) snapshot_at: Option<Duration>,
    setup: BotSetup,
    client: Option<Client>,
    script: Option<Box<dyn Script>>,
    rng: Xoshiro256PlusPlus,
    has_played: bool,
    wants_new_session: bool,
    born_at: Duration,
    frame_at: Duration,
    frozen_until: Duration,
    token_at: Option<Duration>,
    up: Pipe<(PathId, SocketAddr)>,
    down: Pipe<PathId>,
    /// Paths are numbered on from one session to the next, so that each has its own socket.
    path_base: u32,
    newest_path: u32,
    dead_paths: u32,
}

impl Bot {
    pub(crate) fn new(now: Duration, mut setup: BotSetup, seed: u64) -> Self {
        if !setup.is_observer {
            setup.config.skip_views();
        }
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self {
            controls: Controls::default(),
            events: Vec::new(),
            clock_rate: 1.0,
            frame_time: Duration::ZERO,
            download_time: Duration::from_millis(200),
            score: Score::default(),
            ages: Ages::default(),
            ended: Vec::new(),
            broadcasts: Vec::new(),
            first_correction: None,
            download_problem: None,
            snapshot_at: None,
            client: None,
            script: None,
            up: Pipe::new(now, setup.link, rng.next_u64()),
            down: Pipe::new(now, setup.link, rng.next_u64()),
            setup,
            rng,
            has_played: false,
            wants_new_session: false,
            born_at: now,
            frame_at: now,
            frozen_until: now,
            token_at: Some(now),
            path_base: 0,
            newest_path: 0,
            dead_paths: 0,
        }
    }

    /// Its client, from its first token until its session ends.
    pub fn client(&self) -> Option<&Client> {
        self.client.as_ref()
    }

    /// Its client, to send commands or log out with.
    pub fn client_mut(&mut self) -> Option<&mut Client> {
        self.client.as_mut()
    }

    /// Whether it is in the world.
    pub fn is_playing(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.me().is_some())
    }

    pub(crate) fn is_observer(&self) -> bool {
        self.setup.is_observer
    }

    /// Why its last session ended, or its last login was refused.
    pub fn goodbye(&self) -> Option<&Goodbye> {
        self.ended.last().map(|(_, goodbye)| goodbye)
    }

    /// Changes its link, each way.
    pub fn set_links(&mut self, up: Link, down: Link) {
        (self.up.link, self.down.link) = (up, down);
    }

    /// The longest that a datagram has queued on its link since the last call.
    #[doc(hidden)]
    pub fn take_longest_queue(&mut self) -> Duration {
        std::mem::take(&mut self.up.longest_queue).max(std::mem::take(&mut self.down.longest_queue))
    }

    /// Kills every flow that it has, as a change of network does. New ones work.
    pub fn kill_flows(&mut self) {
        self.dead_paths = self.newest_path;
    }

    /// Stops it until a time. What arrives meanwhile waits, as it would in a socket.
    pub fn freeze_until(&mut self, time: Duration) {
        self.frozen_until = time;
    }

    fn own_time(&self, now: Duration) -> Duration {
        now.saturating_sub(self.born_at).mul_f64(self.clock_rate)
    }

    /// Whether to get it a token now. Answer with [`Self::handle_token`].
    pub(crate) fn wants_token(&mut self, now: Duration) -> bool {
        self.token_at.take_if(|at| now >= *at).is_some()
    }

    pub(crate) fn handle_token(&mut self, now: Duration, token: Option<&[u8]>) {
        let is_taken = match (&mut self.client, token) {
            (Some(client), token) => token.is_none_or(|token| client.offer_token(token).is_ok()),
            (None, token) => {
                let start = |token| Client::new(self.own_time(now), self.setup.config.clone(), token).ok();
                (self.client, self.script) = (token.and_then(start), self.setup.script.map(|make| make()));
                (self.path_base, self.frame_at) = (self.newest_path, now);
                self.client.is_some()
            }
        };
        self.token_at = (!is_taken).then_some(now + RETRY);
    }

    pub(crate) fn is_path_open(&self, path: PathId) -> bool {
        let own = PathId(path.0.saturating_sub(self.path_base));
        self.client.as_ref().is_some_and(|client| client.is_path_open(own))
    }

    pub(crate) fn web_address(&self, path: PathId) -> Option<tickmesh_client::WebAddress> {
        self.client.as_ref()?.web_address(PathId(path.0.saturating_sub(self.path_base))).cloned()
    }

    pub(crate) fn is_done(&self) -> bool {
        self.client.is_none() && self.goodbye().is_some() && self.token_at.is_none() && !self.setup.rejoins
    }

    pub(crate) fn is_sending(&self) -> bool {
        self.up.next_at().is_some()
    }

    pub(crate) fn receive(&mut self, now: Duration, path: PathId, bytes: &[u8]) {
        self.down.push(now, path, bytes.into());
    }

    pub(crate) fn poll_transmit(&mut self, now: Duration) -> Option<Transmit> {
        let mut due = std::iter::from_fn(|| self.up.poll(now));
        due.find(|((path, _), _)| path.0 > self.dead_paths).map(|((path, to), bytes)| Transmit { path, to, bytes })
    }

    /// When it next has something to do or to send.
    pub(crate) fn next_work_at(&self) -> Option<Duration> {
        let awake = [self.client.as_ref().map(|_| self.frame_at), self.token_at];
        awake.into_iter().flatten().map(|at| at.max(self.frozen_until)).chain(self.up.next_at()).min()
    }

    /// The same, or when a datagram next reaches it. That can as well wait, since it is taken as of that time.
    pub(crate) fn next_at(&self) -> Option<Duration> {
        self.down.next_at().map(|at| at.max(self.frozen_until)).into_iter().chain(self.next_work_at()).min()
    }

    /// Does what is due, and returns whether that was a frame.
    pub(crate) fn update(&mut self, now: Duration) -> bool {
        if now < self.frozen_until {
            return false;
        }
        let own_now = self.own_time(now);
        while let Some((at, (path, mut bytes))) = self.down.next_at().zip(self.down.poll(now)) {
            let own_at = self.own_time(at.max(self.frozen_until));
            if let Some(client) = self.client.as_mut().filter(|_| path.0 > self.dead_paths.max(self.path_base)) {
                client.handle_datagram(own_at, PathId(path.0 - self.path_base), &mut bytes);
                if client.snapshot_at() == Some(own_at) {
                    self.snapshot_at = Some(at);
                }
            }
        }
        let Some(client) = self.client.as_mut().filter(|_| now >= self.frame_at) else { return false };
        if let Some(me) = client.me().filter(|_| !self.has_played) {
            self.has_played = true;
            self.setup.company.borrow_mut().push(me);
        }
        let company = self.setup.company.borrow();
        let frame = &mut Frame {
            now: own_now,
            client,
            rng: &mut self.rng,
            score: &mut self.score,
            company: &company,
            is_observer: self.setup.is_observer,
            arguments: &self.setup.arguments,
            wants_new_session: &mut self.wants_new_session,
        };
        self.broadcasts.clear();
        while let Some(event) = frame.client.poll_event() {
            match &event {
                Event::NeedToken => self.token_at = Some(now),
                Event::Corrected(it) => _ = self.first_correction.get_or_insert_with(|| it.to_string()),
                Event::Broadcast(text) => self.broadcasts.push(text.clone()),
                _ => {}
            }
            match &mut self.script {
                Some(script) => script.event(frame, &event),
                None => self.events.push(event),
            }
        }
        let script = self.script.as_mut().filter(|_| frame.client.me().is_some());
        let controls = script.map_or(self.controls, |script| script.frame(frame));
        drop(company);
        client.update(own_now, &controls);
        if self.setup.is_observer {
            self.ages.note_frame(client);
        }
        if self.wants_new_session || self.setup.stay.is_some_and(|stay| client.stats().played > stay) {
            client.disconnect();
        }
        // Rounding must not wake it just before its tick.
        let due_at = self.born_at + client.next_update_at().div_f64(self.clock_rate) + Duration::from_micros(1);
        self.frame_at = due_at.max(now + self.frame_time);
        self.flush(now);
        true
    }

    /// Logs out for good.
    pub(crate) fn quit(&mut self, now: Duration) {
        let own_now = self.own_time(now);
        if let Some(client) = &mut self.client {
            self.download_problem = client.download().and_then(|download| download.problem);
            client.update(own_now, &Controls::default());
            client.disconnect();
        }
        self.flush(now);
        self.token_at = None;
    }

    fn flush(&mut self, now: Duration) {
        let Some(client) = &mut self.client else { return };
        while let Some(Transmit { path, to, bytes }) = client.poll_transmit() {
            self.newest_path = self.newest_path.max(self.path_base + path.0);
            self.up.push(now, (PathId(self.path_base + path.0), to), bytes);
        }
        if let Some(goodbye) = client.goodbye().cloned() {
            let may_retry = !self.has_played && matches!(goodbye.reason, Reason::Unavailable | Reason::TimedOut);
            let rejoins = std::mem::take(&mut self.wants_new_session) || self.setup.rejoins;
            self.token_at = (rejoins || may_retry).then_some(now + RETRY);
            self.ended.push((client.stats(), goodbye));
            self.client = None;
        }
    }
}

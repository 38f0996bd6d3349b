//! One stream's play: the snapshots that come in, and the ticks that go out.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use tickmesh_wire::ability::Catalog;
use tickmesh_wire::bits::BitReader;
use tickmesh_wire::crowd::{Aim, Page, Tiers};
use tickmesh_wire::input::{Buttons, Input, InputHistory, MAX_AIMS_PER_PACKET, VIEW_STEPS};
use tickmesh_wire::message::Welcome;
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_wire::snapshot::{Basis, Header, SnapCause};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{DropReason, InputNumber, PacketNumber, Short, Tick};
use tickmesh_world::character::{self, Stepper};
use tickmesh_world::projectile::{self, Trajectory};
use tickmesh_world::{Surroundings, World};

use crate::crowd::{Lens, Sights};
use crate::draw_clock::DrawClock;
use crate::others::{Others, Source};
use crate::pacer::{FREEZE, Pacer};
use crate::predictor::{Confirmation, Ground, Predictor, State, Verdict};
use crate::projectiles::OwnShot;
use crate::stage::Stage;
use crate::worlds::Worlds;
use crate::{Config, Controls, Correction, Stats, sight};

/// A correction's visible error shrinks by a factor of e in this long.
const FADE_S: f32 = 0.12;

/// What a snapshot did to the player.
pub(crate) enum Surprise {
    Snapped(SnapCause),
    Corrected(Box<Correction>),
}

/// How the client stands to the zone's world.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// The zone knows that the client has it.
    Agreed,
    /// The client has gone over to this one, and says so in each input.
    Naming(WorldNumber),
    /// The client lacks it.
    Waiting,
}

/// A packet that has a snapshot.
pub(crate) struct Arrival {
    pub(crate) now: Duration,
    pub(crate) round_trip: Duration,
    pub(crate) packet: PacketNumber,
}

pub(crate) struct Play {
    pub(crate) welcome: Welcome,
    /// The last snap applied; none until the first snapshot.
    pub(crate) snap: Option<u8>,
    newest_snapshot: Option<PacketNumber>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) stage: Stage,
    /// Kept while inputs that were made in it may be replayed.
    former: Option<Stage>,
    standing: Standing,
    pub(crate) predictor: Predictor,
    pub(crate) pacer: Pacer,
    pub(crate) clock: DrawClock,
    pub(crate) others: Others,
    /// The player's state in the newest snapshot.
    pub(crate) server: Motion,
    pub(crate) own_shots: Vec<OwnShot>,
    /// The names of the abilities that have been used, until the application is told.
    pub(crate) used: Vec<String>,
    /// What is left to fade of past corrections.
    error: Vec3,
    updated_at: Duration,
    latched: Buttons,
    /// The ability for the next input.
    ability: Option<u16>,
    /// What the player had in its sights at its last few inputs that may have been shots, newest first.
    aims: VecDeque<(InputNumber, Aim)>,
    /// Of the newest snapshot.
    tick: Tick,
    starved_ticks: u32,
    surprises: u8,
}

impl Play {
    pub(crate) fn new(now: Duration, world: Arc<World>, welcome: Welcome) -> Self {
        Self {
            snap: None,
            newest_snapshot: None,
            catalog: Arc::default(),
            stage: Stage::new(world, &welcome),
            former: None,
            standing: Standing::Agreed,
            predictor: Predictor::new(),
            pacer: Pacer::new(now, welcome.rate),
            clock: DrawClock::new(now, welcome.rate, welcome.tick),
            others: Others::default(),
            server: Motion::default(),
            own_shots: Vec::new(),
            used: Vec::new(),
            error: Vec3::ZERO,
            updated_at: now,
            latched: Buttons::NONE,
            ability: None,
            aims: VecDeque::new(),
            tick: welcome.tick,
            starved_ticks: 0,
            surprises: 0,
            welcome,
        }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.standing == Standing::Waiting
    }

    pub(crate) fn is_ticking(&self) -> bool {
        self.snap.is_some() && !self.is_waiting()
    }

    /// As they are drawn.
    pub(crate) fn surroundings(&self) -> Surroundings<'_> {
        self.stage.at(self.clock.drawn())
    }

    /// For what is drawn in this frame.
    pub(crate) fn lens(&self) -> Lens<'_> {
        Lens { drawn: self.clock.drawn(), rate: self.welcome.rate, stage: &self.stage }
    }

    /// Of the newest snapshot.
    pub(crate) fn tick(&self) -> Tick {
        self.tick
    }

    /// With a rider where its platform is drawn.
    pub(crate) fn carried(&self, mut motion: Motion) -> Motion {
        character::carry_to(&self.surroundings(), &mut motion);
        motion
    }

    /// Where the player is drawn: between its last two ticks, and off by what is left of its corrections.
    pub(crate) fn drawn_position(&self) -> Vec3 {
        let [from, to] = [self.predictor.previous, self.predictor.state.motion].map(|it| self.carried(it).position_m());
        from.lerp(to, self.tick_fraction().into()).as_vec3() + self.error
    }

    /// Returns false if the next input has another already.
    pub(crate) fn start_ability(&mut self, name: &str) -> bool {
        let wanted = self.catalog.find_ability(name);
        self.ability = self.ability.or(wanted);
        self.ability == wanted
    }

    pub(crate) fn tick_fraction(&self) -> f32 {
        self.pacer.fraction(self.updated_at)
    }

    /// Takes a snapshot. One that is not the newest only adds to the entities' histories.
    pub(crate) fn handle_snapshot(
        &mut self,
        Arrival { now, round_trip, packet }: Arrival,
        config: &Config,
        worlds: &mut Worlds,
        reader: &mut BitReader,
        stats: &mut Stats,
    ) -> Result<Option<Surprise>, DropReason> {
        let header = Header::read(reader)?;
        // A packet of pages that has overtaken it does not count.
        let is_newest = Some(packet) > self.newest_snapshot;
        if is_newest {
            self.follow_world(header.world, worlds);
        }
        let is_read = is_newest && !self.is_waiting();
        if is_read && matches!(header.basis, Basis::Snap { map, .. } if !self.stage.has_map(map)) {
            return Err(DropReason::Malformed);
        }
        let tick = self.clock.expand(now, header.tick);
        let lens = Lens { drawn: self.clock.drawn(), rate: self.welcome.rate, stage: &self.stage };
        let source = Source { packet, tick, welcome: &self.welcome, lens, is_sparing: config.is_sparing };
        let applied = self.others.apply(&source, reader).and_then(|age| Ok((age, Tiers::read(reader)?)));
        let applied = applied.map(|(age, tiers)| {
            if is_newest && !config.is_sparing {
                self.others.handle_tiers(tiers, header.motion.position_m().as_vec3(), &source);
            }
            age
        });
        self.stage.follow(&self.others);
        let age = applied?;
        if let Basis::Snap { cause: SnapCause::Teleport, map, .. } = header.basis
            && is_read
            && self.snap != Some(header.snap)
            && self.stage.is_elsewhere(map)
        {
            self.others.clear_far();
        }
        self.handle_pages(now, packet, config, reader)?;
        if !is_newest {
            return Ok(None);
        }
        self.newest_snapshot = Some(packet);
        self.clock.handle_snapshot(now, tick, age);
        if !is_read {
            return Ok(None);
        }
        self.count(tick, &header, stats);
        self.server = header.motion;
        self.stage.set_switches(header.switches);

        let state = State { motion: header.motion, status: header.status };
        let surprise = match header.basis {
            Basis::Snap { cause, mode, map } if self.snap != Some(header.snap) => {
                self.snap = Some(header.snap);
                self.error = Vec3::ZERO;
                self.stage.set_map(map);
                self.predictor.snap(mode, state);
                self.pacer.restart(now);
                Some(Surprise::Snapped(cause))
            }
            Basis::Input { number, waiting, drifted } if self.snap == Some(header.snap) => {
                self.pacer.handle_report(&header.pacing, round_trip);
                self.check(config, Confirmation { number, waiting, drifted, state }, stats)
            }
            _ => None,
        };
        stats.abilities += self.predictor.take_confirmed_uses();
        let undone = self.predictor.take_undone();
        let drawn = self.clock.drawn();
        self.own_shots
            .retain(|shot| !undone.contains(&shot.input) && shot.is_needed(&self.welcome, &self.others, drawn));
        self.former.take_if(|_| !self.predictor.needs_former_world());
        Ok(surprise)
    }

    /// Takes the pages of the far tier that end a packet.
    pub(crate) fn handle_pages(
        &mut self,
        now: Duration,
        packet: PacketNumber,
        config: &Config,
        reader: &mut BitReader,
    ) -> Result<(), DropReason> {
        let lens = Lens { drawn: self.clock.drawn(), rate: self.welcome.rate, stage: &self.stage };
        while !config.is_sparing
            && let Some(page) = Page::read(reader)?
        {
            self.others.handle_page(&page, packet, self.clock.expand(now, page.tick), &lens)?;
        }
        Ok(())
    }

    /// Takes the world that a snapshot names, if it names one.
    fn follow_world(&mut self, named: Option<WorldNumber>, worlds: &mut Worlds) {
        self.standing = match named {
            None if worlds.current().is_none() => Standing::Waiting,
            None => Standing::Agreed,
            Some(number) if self.standing == Standing::Naming(number) => return,
            Some(number) => {
                let Some((tuning, world)) = worlds.enter(number).zip(worlds.current()) else {
                    self.standing = Standing::Waiting;
                    return;
                };
                self.welcome.tuning = tuning;
                let stage = self.stage.in_world(world.clone(), &self.welcome, self.snap.is_none());
                self.former = Some(std::mem::replace(&mut self.stage, stage));
                self.predictor.note_new_world();
                Standing::Naming(number)
            }
        };
    }

    fn check(&mut self, config: &Config, confirmation: Confirmation, stats: &mut Stats) -> Option<Surprise> {
        let drawn = self.drawn_position();
        let ground = Ground {
            stepper: Stepper::new(&config.movement, &self.catalog),
            stage: &self.stage,
            former: self.former.as_ref(),
        };
        let verdict = self.predictor.compare(config, ground, confirmation);
        self.error += drawn - self.drawn_position();
        stats.checks += u64::from(matches!(verdict, Verdict::Agreed | Verdict::Tolerated | Verdict::Corrected(_)));
        stats.tolerated_checks += u64::from(matches!(verdict, Verdict::Tolerated));
        if let Verdict::Corrected(correction) = verdict { Some(Surprise::Corrected(correction)) } else { None }
    }

    fn count(&mut self, tick: Tick, header: &Header, stats: &mut Stats) {
        stats.snapshots += 1;
        stats.buffer_ticks = header.pacing.depth;
        stats.buffer_ticks_sum += u64::from(header.pacing.depth);
        stats.starved_ticks += u64::from(header.pacing.starved_ticks.saturating_sub(self.starved_ticks));
        self.starved_ticks = header.pacing.starved_ticks;
        if self.snap == Some(header.snap) {
            stats.distance_m += self.server.position_m().distance(header.motion.position_m());
        }
        let ticks = (tick - std::mem::replace(&mut self.tick, tick)).max(0) as u64;
        if [&self.server, &header.motion].iter().all(|motion| motion.ride.is_some() && motion.grounded) {
            stats.ridden_ticks += ticks;
        }
        let before = std::mem::replace(&mut self.surprises, header.status.as_ref().map_or(0, |it| it.surprises));
        if header.status.is_some() && self.snap.is_some() {
            stats.surprises += u64::from(self.surprises.wrapping_sub(before));
        }
        stats.visible_sum += self.others.far().len() as u64;
        for newest in
            self.others.iter().filter(|slot| slot.id != self.welcome.you).filter_map(|slot| slot.history.newest())
        {
            stats.visible_sum += 1;
            if newest.transform.is_moving() {
                stats.moving_sum += 1;
                stats.age_ticks_sum += (tick - newest.tick).max(0) as u64;
            }
        }
    }

    /// Runs the ticks that are due, and returns how many.
    pub(crate) fn update(&mut self, now: Duration, config: &Config, controls: &Controls) -> u64 {
        if self.pacer.has_frozen(now) {
            self.pacer.restart(now);
        }
        if now > self.updated_at + FREEZE {
            self.clock.forget_waits();
        }
        self.error *= (-now.saturating_sub(self.updated_at).as_secs_f32() / FADE_S).exp();
        (self.updated_at, self.latched) = (now, self.latched | controls.buttons);
        // The controls answer the last frame that was drawn, so that is what a shot was aimed at.
        let view = (self.clock.drawn() * VIEW_STEPS + 0.5) as u64;
        let seen = view as f64 / VIEW_STEPS;
        self.clock.advance(now);
        if self.is_waiting() {
            self.latched = Buttons::NONE;
            return 0;
        }

        let axes = controls.axes.map(|axis| (axis.clamp(-1.0, 1.0) * 127.0).round() as i8);
        let (angles, mut ticks) = (Angles::from_radians(controls.yaw, controls.pitch, 0.0), 0);
        while self.pacer.poll_tick(now) {
            let mut input = Input::new(self.latched | controls.buttons, axes, angles);
            input.view = Short(view as u16);
            // A server that has no use for it may be of release 1, which could not read it.
            input.crouch = controls.crouch
                && (self.welcome.tuning.crouch_height_m > 0.0 || !self.stage.at(seen).map.water.is_empty());
            input.ability = self.ability.take();
            input.world = if let Standing::Naming(number) = self.standing { Some(number.tag()) } else { None };
            self.note_aim(&input, seen);
            let ground = Ground {
                stepper: Stepper::new(&config.movement, &self.catalog),
                stage: &self.stage,
                former: self.former.as_ref(),
            };
            if let Some(acts) = self.predictor.tick(ground, input, seen, controls.helm) {
                self.latched = Buttons::NONE;
                ticks += 1;
                for ability in acts.used {
                    self.show_use(ability, seen);
                }
            }
        }
        ticks
    }

    /// In a crowd, notes what an input is aimed at, if it has a button of the game's down or is part of an ability's use.
    fn note_aim(&mut self, input: &Input, seen: f64) {
        let is_casting = self.predictor.state.status.as_ref().is_some_and(|status| status.cast.is_some());
        if !self.others.is_crowd() || input.buttons.0 < Buttons::game(0).0 && input.ability.is_none() && !is_casting {
            return;
        }
        let motion = self.carried(self.predictor.state.motion);
        let eye = motion.position_m().as_vec3() + Vec3::Y * self.welcome.tuning.eye_height_m_in(motion.stance);
        let sights = Sights::new(&self.welcome, eye, input.angles.forward());
        let lens = Lens { drawn: seen, ..self.lens() };
        let figures = sight::figures(self, lens, |centre, radius_m| sights.may_meet(centre, radius_m));
        let figures = figures.filter(|figure| Some(figure.id) != self.predictor.mode.ship());
        if let Some(aim) = sights.find_aim(figures) {
            self.aims.truncate(MAX_AIMS_PER_PACKET - 1);
            self.aims.push_front((self.predictor.next_number(), aim));
        }
    }

    /// Tells the application of an ability that the last input used, and launches its projectile.
    fn show_use(&mut self, ability: u16, tick: f64) {
        let spec = &self.catalog.abilities[usize::from(ability)];
        self.used.push(spec.name.clone());
        let Some((name, speed_m_s)) = &spec.projectile else { return };
        let Some((index, kind)) = (0..).zip(&self.welcome.kinds).find(|(_, kind)| kind.name == *name) else { return };
        if let Some(ballistics) = kind.ballistics.filter(|ballistics| ballistics.is_valid()) {
            let from = projectile::muzzle(&self.predictor.state.motion, &self.welcome.tuning);
            let trajectory = Trajectory::predict(&ballistics, &from, *speed_m_s, tick, self.welcome.rate);
            let shot = OwnShot::new(self.predictor.next_number() - 1, index, trajectory, &self.stage.at(tick));
            self.own_shots.push(shot);
        }
    }

    /// The body of the next packet.
    pub(crate) fn history(&self) -> Option<InputHistory> {
        let (newest, inputs) =
            (self.predictor.next_number() - 1, self.predictor.unacknowledged(self.welcome.rate.hz()));
        let aims = self.aims.iter().filter_map(|&(number, aim)| Some((u8::try_from(newest - number).ok()?, aim)));
        let aims = aims.filter(|(place, _)| usize::from(*place) < inputs.len()).collect();
        Some(InputHistory { snap_echo: self.snap?, resync: self.pacer.resync(), newest: newest.short(), inputs, aims })
    }
}

//! Rigid bodies, on rapier's pipeline. A zone that has none never builds it.

use glam::{Quat, Vec3};
use rapier3d::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use slab::Slab;
use tickmesh_wire::EntityId;
use tickmesh_wire::motion::Angles;
use tickmesh_wire::schema::{Shape, Size};
use tickmesh_world::{Hull, Placement, Scenery, Surroundings};

use super::entity::Entity;
use super::site::Site;

/// A character can speed a body up as if it weighed this much itself.
const PUSHER_KG: f32 = 80.0;

pub(super) struct Physics {
    world: PhysicsWorld,
    doors: Vec<ColliderHandle>,
    placed: FxHashMap<EntityId, ColliderHandle>,
    platforms: Vec<RigidBodyHandle>,
    /// Whether something changed from outside, so that a step is needed even if every body sleeps.
    stirred: bool,
}

/// How one body moves, more exactly than its entity says.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct BodyCopy {
    poses: [(Vec3, Quat); 2],
    velocities: [Vec3; 2],
    is_sleeping: bool,
}

impl BodyCopy {
    fn of(body: &RigidBody) -> Self {
        Self {
            poses: [body.position(), body.next_position()].map(|pose| (pose.translation, pose.rotation)),
            velocities: [body.linvel(), body.angvel()],
            is_sleeping: body.is_dynamic() && body.is_sleeping(),
        }
    }

    fn apply(self, body: &mut RigidBody) {
        let [pose, next] = self.poses.map(|(translation, rotation)| Pose::from_parts(translation, rotation));
        body.set_position(pose, false);
        body.set_next_kinematic_position(next);
        body.set_linvel(self.velocities[0], false);
        body.set_angvel(self.velocities[1], false);
    }
}

impl Physics {
    pub(super) fn copy_body(&self, handle: RigidBodyHandle) -> BodyCopy {
        BodyCopy::of(&self.world.bodies[handle])
    }

    /// For a world that has just been built, whose new contacts would wake all that rests.
    ///
    /// Putting single bodies to sleep breaks rapier's islands. So it takes a step in which it finds them asleep itself.
    pub(super) fn set_bodies(&mut self, copies: &[(RigidBodyHandle, BodyCopy)]) {
        let usual = RigidBodyActivation::active();
        for &(handle, copy) in copies {
            copy.apply(&mut self.world.bodies[handle]);
            if copy.is_sleeping {
                set_sleep_limits(&mut self.world.bodies[handle], [1e9, 1e9, 0.0]);
            }
        }
        self.world.step();
        for &(handle, copy) in copies {
            let body = &mut self.world.bodies[handle];
            if copy.is_sleeping {
                set_sleep_limits(
                    body,
                    [usual.normalized_linear_threshold, usual.angular_threshold, usual.time_until_sleep],
                );
            }
            if !body.is_sleeping() {
                copy.apply(body);
            }
        }
    }

    pub(super) fn new(site: &Site, scenery: &Scenery) -> Self {
        let map = site.map();
        let mut world = PhysicsWorld::new();
        world.gravity = Vec3::NEG_Y * site.world().tuning.gravity_m_s2 as f32;
        world.integration_parameters.dt = site.rate().seconds() as f32;
        world.insert_collider(ColliderBuilder::new(map.level.shape().clone()).friction(0.8), None);
        let doors = map.doors.iter().map(|door| {
            let half = (door.max - door.min) / 2.0;
            world.insert_collider(ColliderBuilder::cuboid(half.x, half.y, half.z).translation(door.centre()), None)
        });
        let doors = doors.collect();
        let mut physics = Self { world, doors, placed: FxHashMap::default(), platforms: Vec::new(), stirred: true };
        for (id, hull, placement) in scenery.colliders() {
            physics.place_collider(id, hull, placement);
        }
        physics
    }

    pub(super) fn place_collider(&mut self, id: EntityId, hull: &Hull, placement: Placement) {
        let collider = ColliderBuilder::new(hull.shape()).position(pose_of(placement)).friction(0.8);
        self.placed.insert(id, self.world.insert_collider(collider, None));
        self.stirred = true;
    }

    pub(super) fn remove_collider(&mut self, id: EntityId) {
        if let Some(handle) = self.placed.remove(&id) {
            self.world.remove_collider(handle);
            self.stirred = true;
        }
    }

    /// Has the next step take the platforms to where `surroundings` has them. Friction carries what lies on them.
    pub(super) fn move_platforms(&mut self, surroundings: &Surroundings) {
        for (index, platform) in surroundings.map.platforms.iter().enumerate() {
            let Some(pose) = surroundings.platform(index as u16).map(pose_of) else { return };
            if index == self.platforms.len() {
                let collider = ColliderBuilder::new(platform.hull().shape()).friction(1.0);
                self.platforms
                    .push(self.world.insert(RigidBodyBuilder::kinematic_position_based().pose(pose), collider).0);
            }
            if *self.world.bodies[self.platforms[index]].position() != pose {
                sweep_to(&mut self.world.bodies[self.platforms[index]], pose);
                self.stirred = true;
            }
        }
    }

    pub(super) fn set_open_doors(&mut self, switches: &[u16]) {
        for (index, &door) in (0..).zip(&self.doors) {
            let is_solid = switches.binary_search(&index).is_err();
            if self.world.colliders[door].is_enabled() != is_solid {
                self.world.colliders[door].set_enabled(is_solid);
                self.stirred = true;
            }
        }
    }

    /// Makes an entity's body match it. A ghost, or a ship that is flown, pushes others and is moved by nothing.
    pub(super) fn place(&mut self, index: usize, entity: &mut Entity, shape: Shape, mass_kg: f32) {
        let is_free = entity.ghost.is_none() && !entity.is_flown;
        let pose = Pose::from_parts(entity.position(), entity.motion.angles.to_quat());
        let handle = *entity.body.get_or_insert_with(|| {
            let collider = match shape {
                Shape::Box(half) => ColliderBuilder::cuboid(half.x, half.y, half.z),
                Shape::Ball(radius_m) => ColliderBuilder::ball(radius_m),
                _ => ColliderBuilder::ball(0.5),
            };
            let body =
                RigidBodyBuilder::dynamic().pose(pose).user_data(index as u128).angular_damping(0.5).ccd_enabled(true);
            self.world.insert(body, collider.mass(mass_kg).friction(0.8)).0
        });
        let body = &mut self.world.bodies[handle];
        body.set_body_type(if is_free { RigidBodyType::Dynamic } else { RigidBodyType::KinematicPositionBased }, true);
        if is_free {
            body.set_position(pose, true);
            body.set_linvel(entity.motion.velocity_m_s().as_vec3(), true);
            body.set_angvel(entity.spin, true);
        } else {
            sweep_to(body, pose);
        }
        self.stirred = true;
    }

    pub(super) fn remove(&mut self, handle: RigidBodyHandle) {
        self.world.remove_body(handle);
        self.stirred = true;
    }

    /// Lets a walking character push the bodies that it touches. They never push back, so its client predicts exactly.
    pub(super) fn push_by(&mut self, character: &Entity, Size { radius_m, height_m }: Size) {
        let (feet, velocity) = (character.position(), character.motion.velocity_m_s().as_vec3().with_y(0.0));
        if velocity == Vec3::ZERO {
            return;
        }
        let reach =
            Aabb::new(feet - Vec3::new(radius_m, 0.0, radius_m), feet + Vec3::new(radius_m, height_m, radius_m));
        let touched =
            self.world.intersect_aabb_conservative(reach, QueryFilter::only_dynamic()).filter_map(|(_, collider)| {
                let axis = feet.with_y(collider.translation().y.clamp(feet.y, feet.y + height_m));
                let is_touching = collider.shape().distance_to_point(collider.position(), axis, true) < radius_m;
                Some((
                    collider.parent().filter(|_| is_touching)?,
                    (collider.translation() - axis).with_y(0.0).try_normalize()?,
                ))
            });
        for (handle, away) in touched.collect::<Vec<_>>() {
            let body = &mut self.world.bodies[handle];
            let closing_m_s = (velocity - body.linvel()).dot(away);
            if closing_m_s > 0.0 {
                body.apply_impulse(away * closing_m_s * body.mass().min(PUSHER_KG * PUSHER_KG / body.mass()), true);
                self.stirred = true;
            }
        }
    }

    /// Runs one tick, and copies what moved back to the entities.
    pub(super) fn step(&mut self, entities: &mut Slab<Entity>) {
        if !std::mem::take(&mut self.stirred) && self.world.active_bodies().all(|(_, body)| !body.is_dynamic()) {
            return;
        }
        self.world.step();
        for (_, body) in self.world.active_bodies().filter(|(_, body)| body.is_dynamic()) {
            let entity = &mut entities[body.user_data as usize];
            entity.motion.set_position_m(body.translation().as_dvec3());
            entity.motion.set_velocity_m_s(body.linvel().as_dvec3());
            entity.motion.angles = Angles::from_quat(*body.rotation());
            entity.spin = body.angvel();
            entity.touched = true;
        }
    }
}

fn set_sleep_limits(body: &mut RigidBody, [speed, spin, time_s]: [f32; 3]) {
    let it = body.activation_mut();
    (it.normalized_linear_threshold, it.angular_threshold, it.time_until_sleep) = (speed, spin, time_s);
    it.time_since_can_sleep = if it.sleeping { time_s } else { 0.0 };
}

fn pose_of(placement: Placement) -> Pose {
    Pose::from_parts(placement.position(), placement.rotation())
}

fn sweep_to(body: &mut RigidBody, pose: Pose) {
    if body.translation().distance(pose.translation) > 4.0 {
        // Far enough to be a teleport, which must not sweep what lies between.
        body.set_position(pose, true);
    } else {
        body.set_next_kinematic_position(pose);
    }
}

import * as THREE from "three";
import type { Controls, Entity, EntityId, Pose, World, WorldMap } from "tickmesh";
import { Crowd } from "./crowd";
import type { Game } from "./game";
import { colourOf, discard, entityModel, mapModel, type Model } from "./models";
import { Stage } from "./stage";

const CAMERA_M = 5;
const TRACER_MS = 120;

/** Draws the player's map and all that is in view, from behind the player. */
export class View {
  readonly #stage: Stage;
  readonly #crowd: Crowd;
  #models = new Map<EntityId | string, Model>();
  #drawn: { map: WorldMap; model: THREE.Object3D } | undefined;

  constructor(
    canvas: HTMLCanvasElement,
    readonly client: Game,
  ) {
    this.#stage = new Stage(canvas);
    this.#crowd = new Crowd(client);
    this.#stage.scene.add(this.#crowd.model);
    client.on("game", (event) => {
      const { from, to } = event?.tracer ?? {};
      if (Array.isArray(from) && Array.isArray(to)) this.#flash(new THREE.Vector3(...from), new THREE.Vector3(...to));
    });
  }

  draw(controls: Controls): void {
    const { world, pose, status } = this.client;
    const map = world?.maps.find((map) => map.name === status.map);
    if (!world || !map || !pose) return;
    this.#drawMap(map);
    this.#drawEntities(pose);
    this.#crowd.draw();
    this.#aim(world, pose, controls);
    this.#stage.render();
  }

  /** A published world has new maps, so this follows a publish as it does a portal. */
  #drawMap(map: WorldMap): void {
    if (this.#drawn?.map !== map) {
      if (this.#drawn) discard(this.#drawn.model);
      this.#drawn = { map, model: mapModel(this.client, map) };
      this.#stage.scene.add(this.#drawn.model);
    }
    const { model } = this.#drawn;
    for (const { name } of map.doors) model.getObjectByName(`door ${name}`)!.visible = !this.client.isDoorOpen(name);
    for (const { name, position, rotation } of this.client.platforms) {
      const deck = model.getObjectByName(`platform ${name}`);
      deck?.position.copy(position);
      deck?.quaternion.set(rotation.x, rotation.y, rotation.z, rotation.w);
    }
  }

  #drawEntities(ownPose: Pose): void {
    const { me, entities, projectiles, predicted } = this.client;
    const before = this.#models;
    this.#models = new Map();
    const place = (key: EntityId | string, kind: string, { position, rotation }: Pose): Model => {
      const model = before.get(key) ?? entityModel(this.client, kind);
      before.delete(key);
      this.#models.set(key, model);
      if (!model.parent) this.#stage.scene.add(model);
      model.position.copy(position);
      // A character's rotation is where it looks, and its body stays upright.
      if (model.geometry.type !== "CapsuleGeometry")
        model.quaternion.set(rotation.x, rotation.y, rotation.z, rotation.w);
      return model;
    };
    const own: Entity[] = me && predicted ? [{ ...me, pose: ownPose, stance: predicted.stance }] : [];
    for (const { id, kind, pose, fields, stance } of [...own, ...entities.values()]) {
      const model = place(id, kind, pose);
      model.material.color.set(colourOf(kind, fields.hostile === true));
      model.scale.y = fields.health === 0 ? 0.25 : stance === "crouching" ? 0.6 : 1;
    }
    for (const { key, kind, pose } of projectiles) place(`projectile ${key}`, kind, pose);
    before.forEach(discard);
  }

  /** The camera is a little above the line of fire, and comes closer where a wall is in its way. */
  #aim(world: World, pose: Pose, { yaw = 0, pitch = 0 }: Controls): void {
    const eye = new THREE.Vector3().copy(pose.position).setY(pose.position.y + world.eyeHeightM);
    const look = new THREE.Euler(pitch, yaw, 0, "YXZ");
    const back = new THREE.Vector3(0, 0.15, 1).normalize().applyEuler(look);
    const roomM = this.client.castRay(eye, back, CAMERA_M) ?? CAMERA_M;
    this.#stage.camera.position.copy(eye).addScaledVector(back, 0.9 * roomM);
    this.#stage.camera.lookAt(new THREE.Vector3(0, 0, -20).applyEuler(look).add(eye));
  }

  #flash(from: THREE.Vector3, to: THREE.Vector3): void {
    const line = new THREE.Line(
      new THREE.BufferGeometry().setFromPoints([from, to]),
      new THREE.LineBasicMaterial({ color: "#ffe066" }),
    );
    this.#stage.scene.add(line);
    setTimeout(() => discard(line), TRACER_MS);
  }
}

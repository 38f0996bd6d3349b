import * as THREE from "three";
import type { Controls, Entity, EntityId, Pose, World, WorldMap } from "tickmesh";
import { Crowd } from "./crowd";
import type { Game } from "./game";
import { colourOf, discard, entityModel, mapModel, type Model } from "./models";

const SKY = "#a9cdee";
const CAMERA_M = 5;
const TRACER_MS = 120;

/** Draws the player's map and all that is in view, from behind the player. */
export class View {
  readonly #renderer: THREE.WebGLRenderer;
  readonly #scene = new THREE.Scene();
  readonly #camera = new THREE.PerspectiveCamera(70, 1, 0.1, 1000);
  readonly #crowd: Crowd;
  #models = new Map<EntityId | string, Model>();
  #stage: { map: WorldMap; model: THREE.Object3D } | undefined;

  constructor(
    canvas: HTMLCanvasElement,
    readonly client: Game,
  ) {
    this.#renderer = new THREE.WebGLRenderer({ canvas, antialias: true });
    const sun = new THREE.DirectionalLight("#fff", 1.8);
    sun.position.set(1, 2, 0.6);
    this.#crowd = new Crowd(client);
    this.#scene.add(this.#crowd.model, sun, new THREE.HemisphereLight("#fff", "#554", 1.4));
    this.#scene.background = new THREE.Color(SKY);
    this.#scene.fog = new THREE.Fog(SKY, 80, 400);
    this.#resize();
    addEventListener("resize", () => this.#resize());
    client.on(
      "game",
      ({ tracer }) => tracer && this.#flash(new THREE.Vector3(...tracer.from), new THREE.Vector3(...tracer.to)),
    );
  }

  draw(controls: Controls): void {
    const { world, pose, status } = this.client;
    const map = world?.maps.find((map) => map.name === status.map);
    if (!world || !map || !pose) return;
    this.#drawMap(map);
    this.#drawEntities(pose);
    this.#crowd.draw();
    this.#aim(world, pose, controls);
    this.#renderer.render(this.#scene, this.#camera);
  }

  #resize(): void {
    this.#renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.#renderer.setSize(innerWidth, innerHeight, false);
    this.#camera.aspect = innerWidth / innerHeight;
    this.#camera.updateProjectionMatrix();
  }

  /** A published world has new maps, so this follows a publish as it does a portal. */
  #drawMap(map: WorldMap): void {
    if (this.#stage?.map !== map) {
      if (this.#stage) discard(this.#stage.model);
      this.#stage = { map, model: mapModel(this.client, map) };
      this.#scene.add(this.#stage.model);
    }
    const { model } = this.#stage;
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
      if (!model.parent) this.#scene.add(model);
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
    this.#camera.position.copy(eye).addScaledVector(back, 0.9 * roomM);
    this.#camera.lookAt(new THREE.Vector3(0, 0, -20).applyEuler(look).add(eye));
  }

  #flash(from: THREE.Vector3, to: THREE.Vector3): void {
    const line = new THREE.Line(
      new THREE.BufferGeometry().setFromPoints([from, to]),
      new THREE.LineBasicMaterial({ color: "#ffe066" }),
    );
    this.#scene.add(line);
    setTimeout(() => discard(line), TRACER_MS);
  }
}

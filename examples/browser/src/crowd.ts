import * as THREE from "three";
import type { Game } from "./game";
import { Instances } from "./instances";
import { colourOf, type Model, shapeOf } from "./models";

const FAR = 2;
const CROUCHING = 1;
const BADGES = 0x10000;

/** Draws the far tier, with one instanced mesh for each kind and badge. */
export class Crowd {
  readonly #instances = new Instances((key) => this.#build(Math.floor(key / BADGES), key % BADGES));
  readonly #placement = new THREE.Object3D();
  readonly model = this.#instances.model;

  constructor(readonly client: Game) {}

  draw(): void {
    const { count, positions, rotations, kinds, badges, tiers, stances } = this.client.figures;
    this.#instances.clear();
    for (let index = 0; index < count; index++) {
      if (tiers[index] !== FAR) continue;
      this.#placement.position.fromArray(positions, 3 * index);
      this.#placement.quaternion.fromArray(rotations, 4 * index);
      this.#placement.scale.y = stances[index] === CROUCHING ? 0.6 : 1;
      this.#instances.add(kinds[index] * BADGES + badges[index], this.#placement);
    }
  }

  #build(kind: number, badge: number): Model {
    const { name } = this.client.kinds[kind];
    const material = new THREE.MeshLambertMaterial({ color: colourOf(name, badge > 0) });
    return new THREE.Mesh(shapeOf(this.client, name), material);
  }
}

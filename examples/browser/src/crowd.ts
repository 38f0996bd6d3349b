import * as THREE from "three";
import type { Game } from "./game";
import { colourOf, discard, shapeOf } from "./models";

const FAR = 2;
const CROUCHING = 1;

/** Draws the far tier, with one instanced mesh for each kind and badge. */
export class Crowd {
  readonly model = new THREE.Group();
  readonly #meshes = new Map<number, THREE.InstancedMesh>();
  readonly #placement = new THREE.Object3D();

  constructor(readonly client: Game) {}

  draw(): void {
    const { count, positions, rotations, kinds, badges, tiers, stances } = this.client.figures;
    for (const mesh of this.#meshes.values()) mesh.count = 0;
    for (let index = 0; index < count; index++) {
      if (tiers[index] !== FAR) continue;
      this.#placement.position.fromArray(positions, 3 * index);
      this.#placement.quaternion.fromArray(rotations, 4 * index);
      this.#placement.scale.y = stances[index] === CROUCHING ? 0.6 : 1;
      this.#placement.updateMatrix();
      const mesh = this.#meshWithRoom(kinds[index], badges[index]);
      mesh.setMatrixAt(mesh.count++, this.#placement.matrix);
    }
    for (const mesh of this.#meshes.values()) mesh.instanceMatrix.needsUpdate = true;
  }

  /** One that is full is replaced by one of twice its size. */
  #meshWithRoom(kind: number, badge: number): THREE.InstancedMesh {
    const key = kind * 0x10000 + badge;
    const known = this.#meshes.get(key);
    if (known && known.count < known.instanceMatrix.count) return known;
    const { name } = this.client.kinds[kind];
    const material = new THREE.MeshLambertMaterial({ color: colourOf(name, badge > 0) });
    const mesh = new THREE.InstancedMesh(shapeOf(this.client, name), material, 2 * (known?.count ?? 32));
    mesh.count = known?.count ?? 0;
    mesh.frustumCulled = false;
    if (known) {
      mesh.instanceMatrix.array.set(known.instanceMatrix.array);
      known.dispose();
      discard(known);
    }
    this.#meshes.set(key, mesh);
    this.model.add(mesh);
    return mesh;
  }
}

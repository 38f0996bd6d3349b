import * as THREE from "three";
import { discard, type Model } from "./models";

/** Draws any number of copies of a few models, with one instanced mesh for each model. */
export class Instances {
  readonly model = new THREE.Group();
  readonly #meshes = new Map<number, THREE.InstancedMesh>();
  readonly #build: (key: number) => Model;

  constructor(build: (key: number) => Model) {
    this.#build = build;
  }

  /** Begins a frame. */
  clear(): void {
    for (const mesh of this.#meshes.values()) {
      mesh.count = 0;
      mesh.instanceMatrix.needsUpdate = true;
    }
  }

  add(key: number, placement: THREE.Object3D): void {
    const mesh = this.#meshWithRoom(key);
    placement.updateMatrix();
    mesh.setMatrixAt(mesh.count++, placement.matrix);
  }

  /** One that is full is replaced by one of twice its size. */
  #meshWithRoom(key: number): THREE.InstancedMesh {
    const known = this.#meshes.get(key);
    if (known && known.count < known.instanceMatrix.count) return known;
    const { geometry, material } = this.#build(key);
    const mesh = new THREE.InstancedMesh(geometry, material, 2 * (known?.count ?? 32));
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

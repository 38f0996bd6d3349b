import * as THREE from "three";
import { mergeGeometries } from "three/addons/utils/BufferGeometryUtils.js";
import { Instances } from "../instances";
import { colourOf, markerShape, type Model } from "../models";
import type { Moment } from "./film";
import type { Figure, Frame, Outline } from "./server";

/** In every game, the first kind. */
const PLAYER = 0;
/** An outline names its kinds, but does not give their shapes. These are the sample game's other characters. */
const CREATURES = ["creature", "wolf"];
/** The key of the followed player's model. Any other key is a kind. */
const FOLLOWED = -1;
/** A little more than any ability can give. What moves faster has been teleported. */
const MAX_SPEED_M_S = 110;

/** A capsule, with a visor that shows where it looks. */
function characterShape(): THREE.BufferGeometry {
  const body = new THREE.CapsuleGeometry(0.35, 1.1, 2, 8).translate(0, 0.9, 0);
  return mergeGeometries([body, new THREE.BoxGeometry(0.4, 0.15, 0.4).translate(0, 1.5, -0.3)]);
}

/** Draws the entities, between one frame and the next. */
export class Figures {
  readonly #instances = new Instances((key) => this.#build(key));
  readonly #placement = new THREE.Object3D();
  readonly #goal = new THREE.Vector3();
  readonly #outline: Outline;
  #next: { frame: Frame | undefined; byId: Map<string, Figure> } | undefined;
  readonly model = this.#instances.model;

  constructor(outline: Outline) {
    this.#outline = outline;
  }

  /** Returns where the followed player is drawn, if it is there. */
  draw({ frame, next, share }: Moment, followedId: string | undefined): THREE.Vector3 | undefined {
    if (!this.#next || this.#next.frame !== next) {
      this.#next = { frame: next, byId: new Map(next?.entities.map((figure) => [figure[0], figure])) };
    }
    let followed;
    this.#instances.clear();
    for (const figure of frame.entities) {
      const [id, kind] = figure;
      this.#place(figure, this.#next.byId.get(id) ?? figure, share);
      this.#instances.add(id === followedId ? FOLLOWED : kind, this.#placement);
      if (id === followedId) followed = this.#placement.position.clone();
    }
    return followed;
  }

  #place([, , from, fromYaw]: Figure, [, , to, toYaw]: Figure, share: number): void {
    const { position, rotation } = this.#placement;
    const distanceM = position.fromArray(from).distanceTo(this.#goal.fromArray(to));
    const blend = distanceM * this.#outline.hz > MAX_SPEED_M_S ? 0 : share;
    const shorterTurn = THREE.MathUtils.euclideanModulo(toYaw - fromYaw + Math.PI, 2 * Math.PI) - Math.PI;
    position.lerp(this.#goal, blend);
    rotation.y = fromYaw + blend * shorterTurn;
  }

  #build(key: number): Model {
    if (key === FOLLOWED) return new THREE.Mesh(characterShape(), new THREE.MeshLambertMaterial({ color: "#fff" }));
    const name = this.#outline.kinds[key];
    const shape = key === PLAYER || CREATURES.includes(name) ? characterShape() : markerShape();
    return new THREE.Mesh(shape, new THREE.MeshLambertMaterial({ color: colourOf(name, false) }));
  }
}

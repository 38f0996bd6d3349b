import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import { discard, levelModel } from "../models";
import { Stage } from "../stage";
import { Figures } from "./figures";
import type { Moment } from "./film";
import type { Frame, Outline } from "./server";

/** The camera turns about a character's chest. */
const CHEST = new THREE.Vector3(0, 1.2, 0);

/** Draws a moment of the recording, from a camera that orbits the followed player. */
export class View {
  readonly #stage: Stage;
  readonly #orbit: OrbitControls;
  readonly #figures: Figures;
  readonly #tracers = new THREE.LineSegments(undefined, new THREE.LineBasicMaterial({ color: "#ffe066" }));
  #level: { corners: Float32Array; model: THREE.Object3D } | undefined;

  constructor(canvas: HTMLCanvasElement, outline: Outline) {
    this.#stage = new Stage(canvas);
    this.#figures = new Figures(outline);
    this.#stage.scene.add(this.#figures.model, this.#tracers);
    this.#stage.camera.position.set(0, 5, 9);
    this.#orbit = new OrbitControls(this.#stage.camera, canvas);
    this.#orbit.minDistance = 1.5;
    // Further off, all is fog.
    this.#orbit.maxDistance = 250;
  }

  /** Where nobody is followed, or the player is not there, the camera stays and can be panned. */
  draw(moment: Moment, followedId: string | undefined): void {
    if (!this.#level) this.#centreOn(new THREE.Vector3(...(moment.frame.entities[0]?.[2] ?? [])));
    this.#drawLevel(moment.level);
    this.#drawShots(moment.shots);
    const followed = this.#figures.draw(moment, followedId);
    if (followed) this.#centreOn(followed);
    this.#orbit.enablePan = !followed;
    this.#orbit.update();
    this.#stage.render();
  }

  #drawLevel(corners: Float32Array): void {
    if (this.#level?.corners === corners) return;
    if (this.#level) discard(this.#level.model);
    this.#level = { corners, model: levelModel(corners) };
    this.#stage.scene.add(this.#level.model);
  }

  #drawShots(shots: Frame["shots"]): void {
    const ends = new THREE.Float32BufferAttribute(shots.flat(2), 3);
    this.#tracers.geometry.dispose();
    this.#tracers.geometry = new THREE.BufferGeometry().setAttribute("position", ends);
  }

  /** Keeps the camera's angle and distance. */
  #centreOn(feet: THREE.Vector3): void {
    const shift = feet.clone().add(CHEST).sub(this.#orbit.target);
    this.#orbit.target.add(shift);
    this.#stage.camera.position.add(shift);
  }
}

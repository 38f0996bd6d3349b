import * as THREE from "three";

const SKY = "#a9cdee";

/** A lit scene and its camera, on a canvas that fills the window. */
export class Stage {
  readonly scene = new THREE.Scene();
  readonly camera = new THREE.PerspectiveCamera(70, 1, 0.1, 1000);
  readonly #renderer: THREE.WebGLRenderer;

  constructor(canvas: HTMLCanvasElement) {
    this.#renderer = new THREE.WebGLRenderer({ canvas, antialias: true });
    const sun = new THREE.DirectionalLight("#fff", 1.8);
    sun.position.set(1, 2, 0.6);
    this.scene.add(sun, new THREE.HemisphereLight("#fff", "#554", 1.4));
    this.scene.background = new THREE.Color(SKY);
    this.scene.fog = new THREE.Fog(SKY, 80, 400);
    this.#resize();
    addEventListener("resize", () => this.#resize());
  }

  render(): void {
    this.#renderer.render(this.scene, this.camera);
  }

  #resize(): void {
    this.#renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.#renderer.setSize(innerWidth, innerHeight, false);
    this.camera.aspect = innerWidth / innerHeight;
    this.camera.updateProjectionMatrix();
  }
}

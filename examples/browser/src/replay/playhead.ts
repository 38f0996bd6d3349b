import type { Outline } from "./server";

/** A tab that was out of sight goes on from where it was. */
const MAX_STEP_S = 0.25;

/** The place in a recording, and how it moves. Each frame lasts for one tick, so a jump in the ticks takes no time. */
export class Playhead {
  speed = 1;
  readonly #hz: number;
  readonly #last: number;
  #place = 0;
  #isPlaying = true;

  constructor({ hz, frames }: Outline) {
    this.#hz = hz;
    this.#last = frames - 1;
  }

  /** In frames. It is a whole number during a pause, so that what is drawn then is just what was recorded. */
  get place(): number {
    return this.#place;
  }

  get isPlaying(): boolean {
    return this.#isPlaying;
  }

  advance(elapsedS: number): void {
    if (!this.#isPlaying) return;
    this.seek(this.#place + Math.min(elapsedS, MAX_STEP_S) * this.#hz * this.speed);
    if (this.#place === this.#last) this.#pause();
  }

  /** At the end, it plays from the start. */
  toggle(): void {
    if (this.#isPlaying) return this.#pause();
    if (this.#place === this.#last) this.#place = 0;
    this.#isPlaying = true;
  }

  seek(place: number): void {
    this.#place = Math.max(0, Math.min(this.#last, place));
  }

  step(frames: number): void {
    this.#pause();
    this.seek(this.#place + frames);
  }

  #pause(): void {
    this.#isPlaying = false;
    this.#place = Math.floor(this.#place);
  }
}

import { Downloads } from "./downloads";
import { fetchLevel, fetchReel, type Frame, type Outline } from "./server";

/** The reels to hold, counted from the present one. Three ahead last 0.4 s at 8x, and one behind is for steps back. */
const REELS = [0, 1, -1, 2, 3];
/** How much of the recording a shot stays in view for. */
const TRACER_S = 0.15;

/** All that it takes to draw one place in the recording. */
export interface Moment {
  frame: Frame;
  /** The frame's number. */
  index: number;
  /** The frame to move towards, if it carries on from this one. */
  next: Frame | undefined;
  /** How far towards it, from 0 to 1. */
  share: number;
  level: Float32Array;
  shots: Frame["shots"];
}

/** The part of a recording that is near the playhead. */
export class Film {
  readonly #reels = new Downloads(fetchReel);
  readonly #levels = new Downloads(fetchLevel);
  readonly #outline: Outline;

  constructor(outline: Outline) {
    this.#outline = outline;
  }

  /** `place` is in frames. Undefined while something is on its way. Throws once a fetch has failed. */
  momentAt(place: number): Moment | undefined {
    const index = Math.floor(place);
    this.#fetchAround(index);
    const frame = this.#frame(index);
    const level = frame && this.#levels.get(frame.level);
    if (!frame || !level) return undefined;
    const next = this.#frame(index + 1);
    const carriesOn = next && next.tick > frame.tick && next.level === frame.level;
    const shots = this.#recentShots(index);
    return { frame, index, next: carriesOn ? next : undefined, share: place - index, level, shots };
  }

  #fetchAround(index: number): void {
    const { frames, reel } = this.#outline;
    const reels = REELS.map((offset) => Math.floor(index / reel) + offset);
    this.#reels.want(reels.filter((it) => it >= 0 && it * reel < frames));
    const frame = this.#frame(index);
    // A level is kept through a seek, which seldom leads to another.
    if (frame) this.#levels.want([frame.level, (this.#frame(index + reel) ?? frame).level]);
  }

  #frame(index: number): Frame | undefined {
    const { reel } = this.#outline;
    return this.#reels.get(Math.floor(index / reel))?.[index % reel];
  }

  #recentShots(index: number): Frame["shots"] {
    const length = Math.ceil(TRACER_S * this.#outline.hz);
    return Array.from({ length }, (_, age) => this.#frame(index - age)?.shots ?? []).flat();
  }
}

import { byId } from "../game";
import type { Moment } from "./film";
import type { Playhead } from "./playhead";
import type { Outline, Player } from "./server";

/** Leaves text that has not changed alone, so that it can be selected. */
function setText(id: string, text: string): void {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** The controls, and all that is not drawn in 3D. Whatever comes from the server is set as text, and never as HTML. */
export class Panel {
  readonly #seek = byId<HTMLInputElement>("seek");
  readonly #playhead: Playhead;
  #followed: Player | undefined;
  #moment: Moment | undefined;
  #isDragging = false;

  constructor(outline: Outline, playhead: Playhead) {
    this.#playhead = playhead;
    setText("cause", `Cause: ${outline.cause || "none given"}`);
    this.#seek.max = String(outline.frames - 1);
    this.#seek.oninput = () => playhead.seek(this.#seek.valueAsNumber);
    this.#seek.onpointerdown = () => (this.#isDragging = true);
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (this.#isDragging = false));
    byId("play").onclick = () => playhead.toggle();
    byId("back").onclick = () => playhead.step(-1);
    byId("forward").onclick = () => playhead.step(1);
    const speed = byId<HTMLSelectElement>("speed");
    speed.onchange = () => (playhead.speed = Number(speed.value));
    speed.value = String(playhead.speed);
    addEventListener("keydown", (event) => this.#press(event));
    // Or Space would also click the button that has the focus.
    addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
    this.#listPlayers(outline.players);
  }

  get followedId(): string | undefined {
    return this.#followed?.id;
  }

  /** Whether the user holds the slider. */
  get isDragging(): boolean {
    return this.#isDragging;
  }

  /** `moment` is undefined while it is being fetched. */
  draw(moment: Moment | undefined): void {
    setText("play", this.#playhead.isPlaying ? "Pause" : "Play");
    this.#seek.valueAsNumber = Math.floor(this.#playhead.place);
    byId("loading").hidden = moment !== undefined;
    if (!moment) return;
    this.#moment = moment;
    byId("notice").hidden = true;
    setText("tick", `Tick ${moment.frame.tick}`);
    setText("followed", this.#describeFollowed(moment));
  }

  #listPlayers(players: Player[]): void {
    const list = byId<HTMLSelectElement>("follow");
    const sorted = [...players].sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
    for (const { id, name } of sorted) {
      const option = list.appendChild(document.createElement("option"));
      option.value = id;
      option.textContent = name;
    }
    this.#followed = sorted.find(({ frame }) => frame === 0);
    list.value = this.#followed?.id ?? "";
    list.onchange = () => {
      this.#followed = players.find(({ id }) => id === list.value);
      if (this.#followed && !this.#findFollowed()) this.#playhead.seek(this.#followed.frame);
    };
  }

  #findFollowed(): number[] | undefined {
    return this.#moment?.frame.entities.find(([id]) => id === this.followedId)?.[2];
  }

  #describeFollowed({ index }: Moment): string {
    if (!this.#followed) return "";
    const { name, frame } = this.#followed;
    const position = this.#findFollowed();
    if (position) return `${name} is at ${position.map((metres) => metres.toFixed(1)).join(", ")}`;
    return index < frame ? `${name} has not arrived yet` : `${name} has left`;
  }

  /** These keys work wherever the focus is. Enter, Up and Down are left to the control that has it. */
  #press(event: KeyboardEvent): void {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    switch (event.key) {
      case " ":
        if (!event.repeat) this.#playhead.toggle();
        break;
      case "ArrowLeft":
        this.#playhead.step(-1);
        break;
      case "ArrowRight":
        this.#playhead.step(1);
        break;
      default:
        return;
    }
    event.preventDefault();
  }
}

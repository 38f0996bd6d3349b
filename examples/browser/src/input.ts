import { Buttons, type Controls } from "tickmesh";
import { byId, type Game, send } from "./game";

const SHOOT = Buttons.game(0);
const BUTTONS = { Space: Buttons.jump, ShiftLeft: Buttons.sprint, Mouse0: SHOOT, Mouse2: Buttons.game(1) };
const RADIANS_PER_PIXEL = 0.003;
/** A thumb this far from where it came down walks at full speed. */
const STICK_PIXELS = 50;

const clamp = (number: number, limit: number): number => Math.max(-limit, Math.min(limit, number));

/** Keyboard and mouse, or two thumbs: the left walks, and the right looks around. */
export class Input {
  readonly #down = new Set<string>();
  /** Keys that went down since the last frame, so that a quick tap counts. */
  readonly #tapped = new Set<string>();
  #stick: { pointer: number; x: number; y: number; right: number; forward: number } | undefined;
  #yaw = 0;
  #pitch = -0.15;

  constructor(
    canvas: HTMLCanvasElement,
    readonly client: Game,
  ) {
    client.on("joined", () => (this.#yaw = client.confirmed?.yaw ?? 0));
    addEventListener("keydown", (event) => event.target !== byId("draft") && !event.repeat && this.#press(event.code));
    addEventListener("keyup", (event) => this.#down.delete(event.code));
    addEventListener("blur", () => this.#down.clear());
    canvas.oncontextmenu = () => false;
    canvas.onmousedown = (event) => document.pointerLockElement && this.#press(`Mouse${event.button}`);
    addEventListener("mouseup", (event) => this.#down.delete(`Mouse${event.button}`));
    canvas.onpointerdown = ({ pointerType, pointerId: pointer, x, y }) => {
      if (pointerType === "mouse") void canvas.requestPointerLock();
      else if (x < innerWidth / 2) this.#stick = { pointer, x, y, right: 0, forward: 0 };
    };
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (event.pointerId === this.#stick?.pointer) this.#stick = undefined;
    };
    for (const button of byId("touch").querySelectorAll("button")) {
      button.onpointerdown = () => this.#press(button.dataset.key!);
      button.onpointerup = button.onpointerleave = () => this.#down.delete(button.dataset.key!);
    }
  }

  controls(): Controls {
    const held = (key: string): number => Number(this.#down.has(key) || this.#tapped.has(key));
    const controls = {
      forward: this.#stick?.forward ?? held("KeyW") - held("KeyS"),
      right: this.#stick?.right ?? held("KeyD") - held("KeyA"),
      yaw: this.#yaw,
      pitch: this.#pitch,
      buttons: Object.entries(BUTTONS).reduce((buttons, [key, button]) => buttons | (held(key) * button), 0),
      crouch: this.#down.has("KeyC"),
    };
    this.#tapped.clear();
    return controls;
  }

  #press(key: string): void {
    this.#down.add(key);
    this.#tapped.add(key);
    if (key === "KeyE") send(this.client, "use");
    if (key.startsWith("Digit")) byId("abilities").querySelectorAll("button")["1234567890".indexOf(key[5])]?.click();
  }

  #move(event: PointerEvent): void {
    if (event.pointerId === this.#stick?.pointer) {
      this.#stick.right = clamp((event.x - this.#stick.x) / STICK_PIXELS, 1);
      this.#stick.forward = clamp((this.#stick.y - event.y) / STICK_PIXELS, 1);
    } else if (event.pointerType !== "mouse" || document.pointerLockElement) {
      this.#yaw -= event.movementX * RADIANS_PER_PIXEL;
      this.#pitch = clamp(this.#pitch - event.movementY * RADIANS_PER_PIXEL, 1.4);
    }
  }
}

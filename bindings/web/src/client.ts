import { type Controls, encode, finite, plain } from "./controls.js";
import { Core, VERSION, type Wasm } from "./core.js";
import { Download, isBlocked, type WantedPack } from "./download.js";
import { moveEntities } from "./entities.js";
import { describe, DisconnectError, SendError } from "./errors.js";
import { readFigures } from "./figures.js";
import { stringify } from "./json.js";
import { Login, toBytes, type Token } from "./login.js";
import { Network } from "./network.js";
import type { Datagram } from "./sockets.js";
import type * as sdk from "./types.js";

export interface Options {
  /** A function is called again whenever the session needs a new token. */
  token: Token | (() => Token | Promise<Token>);
  /** Best first. By default WebTransport, and then WebSocket. */
  transports?: readonly sdk.Transport[];
  /** A pack to join with. By default the server's world is downloaded. Published worlds always are. */
  pack?: Uint8Array;
  /** For a game with its own movement function. */
  wasm?: Wasm;
  /** A prediction whose position is within this of the server's is left alone. By default it must be exact. */
  toleranceM?: number;
  /** How long to go on trying to resume. By default 100 s. */
  patienceS?: number;
  /** Whether to follow a crowd in tiers, so that `figures` has all of it. By default only the nearest are seen. */
  crowds?: boolean;
}

interface Frame {
  events: [name: keyof sdk.Events, value: unknown][];
  wanted: WantedPack | null;
  pose: sdk.Pose | null;
}

const TRANSPORTS: readonly sdk.Transport[] = ["webtransport", "websocket"];
/** With no `update` for this long the client runs by itself, so that a hidden tab stays connected. */
const UNATTENDED_MS = 50;
/** After this long the player has let go of the controls. */
const ABSENT_MS = 1000;
const PULSE_MS = 15;
/** Before the player has joined: failed connections, and the time for any gateway to answer. */
const MAX_FAILURES = 2;
const ANSWER_MS = 12_000;

/** Joins the world, or fails with a {@link DisconnectError}. */
export function connect<Command = unknown, GameEvent = unknown>(options: Options): Promise<Client<Command, GameEvent>> {
  return new Client<Command, GameEvent>(options).joined;
}

/** A player's session. `Command` and `GameEvent` are the game's own, as JSON. */
export class Client<Command = unknown, GameEvent = unknown> {
  /** Settles once the player is in the world, or cannot be. Listeners that are added by then miss no game event. */
  readonly joined: Promise<this>;
  /** Change its fields to add lag and loss. */
  readonly link: sdk.Link = { roundTripMs: 0, loss: 0 };

  readonly #options: Options;
  readonly #entities = new Map<sdk.EntityId, sdk.Entity>();
  readonly #listeners = new Map<keyof sdk.Events, Set<(value: never) => void>>();
  readonly #lifetime = new AbortController();
  readonly #login: Login;
  #startedAt = Infinity;
  #events: Frame["events"] = [];
  #session: { core: Core; network: Network } | undefined;
  #download: Download | undefined;
  #world: sdk.World | null = null;
  #pose: sdk.Pose | null = null;
  #goodbye: DisconnectError | null = null;
  #controls: Controls = {};
  #updatedAt = -Infinity;
  #ranAt = performance.now();
  #failures = 0;
  #hasAnswer = false;
  #isTelling = false;

  /** Starts connecting. Use this in place of {@link connect} to show progress meanwhile. */
  constructor(options: Options) {
    this.#options = options;
    this.#login = new Login(options.token);
    if (
      options.transports &&
      !(options.transports.length > 0 && options.transports.every((it) => TRANSPORTS.includes(it)))
    ) {
      throw new TypeError(`transports must have one or both of ${TRANSPORTS.join(" and ")}`);
    }
    this.joined = new Promise((resolve, reject) => {
      this.on("joined", () => resolve(this));
      this.on("disconnected", reject);
    });
    // An application may listen for `disconnected` and never look at the promise.
    this.joined.catch(() => {});
    this.#start().catch((error) =>
      this.#end(error instanceof DisconnectError ? error : new DisconnectError("internal", describe(error))),
    );
  }

  /** Listens for an event. Returns a function that stops that. */
  on<Name extends keyof sdk.Events>(name: Name, listener: (value: sdk.Events<GameEvent>[Name]) => void): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  /** Runs one frame, at any frame rate: predicts, sends, and moves all that is to be drawn. */
  update(controls: Controls = {}): void {
    this.#controls = controls;
    this.#updatedAt = performance.now();
    this.#run(controls);
  }

  /** Starts an ability with the next input, and returns whether it is ready. */
  useAbility(name: string): boolean {
    return this.#liveCore()?.call<boolean>({ useAbility: name }) ?? false;
  }

  /** Sends the game a command, or throws a {@link SendError}. */
  sendCommand(command: Command, { reliable = true } = {}): void {
    if (command === undefined) throw new TypeError("a command must be JSON, and this is undefined");
    const core = this.#liveCore();
    if (!core) throw new SendError("not_connected", "the client is not connected");
    const json = new TextEncoder().encode(stringify(command));
    const refusal = core.call<SendError | null>({ sendCommand: { reliable } }, json);
    if (refusal) throw new SendError(refusal.reason, refusal.message);
  }

  /** Answers the event `needToken`. */
  offerToken(token: Token): void {
    this.#core().call("offerToken", toBytes(token));
  }

  /** Logs out. Leaving the page does so too. */
  disconnect(): void {
    this.#end(new DisconnectError("left", "the player left"));
  }

  /** Where to draw the player, or the ship that it is in: predicted, and smooth. */
  get pose(): sdk.Pose | null {
    return this.#pose;
  }

  /** Every entity in view but the player's own, the projectiles and the far tier. Each stays the same object. */
  get entities(): ReadonlyMap<sdk.EntityId, sdk.Entity> {
    return this.#entities;
  }

  /** Those and the far tier, as of the last `update`. Each reading copies them all. */
  get figures(): sdk.Figures {
    const core = this.#liveCore();
    return core ? readFigures(core.call<number>("figures"), core.bytes()) : readFigures(0, new ArrayBuffer(0));
  }

  /** The player's own entity, for its fields. */
  get me(): sdk.Entity | null {
    return this.#read("me", null);
  }

  /** The world that the player is in. It is another object after `worldChanged`. */
  get world(): sdk.World | null {
    return (this.#world ??= this.#read("world", null));
  }

  /** Why the session is over, if it is. */
  get goodbye(): DisconnectError | null {
    return this.#goodbye;
  }

  get status(): sdk.Status {
    const nothing = { id: null, mode: null, download: null, nextInput: null, drawnTick: null, zone: null, map: null };
    const idle = { ...nothing, isInControl: false, isWaitingForWorld: false, path: null };
    const { path, ...status } = this.#read<Omit<sdk.Status, "transport"> & { path: number | null }>("status", idle);
    return { ...status, transport: this.#session?.network.transport(path) ?? null };
  }

  /** It is null only while the client starts. */
  get stats(): sdk.Stats | null {
    return this.#read("stats", null);
  }

  /** The player's exact state after its latest input. The next input's shot starts from here. */
  get predicted(): sdk.Motion | null {
    return this.#read("predicted", null);
  }

  /** The player's state in the server's newest snapshot. */
  get confirmed(): sdk.Motion | null {
    return this.#read("confirmed", null);
  }

  /** The abilities that the player has been granted, as its prediction has them. */
  get abilities(): sdk.AbilityState[] {
    return this.#read("abilities", []);
  }

  get resources(): sdk.ResourceState[] {
    return this.#read("resources", []);
  }

  get modifiers(): sdk.ModifierState[] {
    return this.#read("modifiers", []);
  }

  /** The player's own are here from the frame in which it launches them. */
  get projectiles(): sdk.Projectile[] {
    return this.#read("projectiles", []);
  }

  /** Those of the player's map. */
  get platforms(): sdk.Platform[] {
    return this.#read("platforms", []);
  }

  get kinds(): sdk.Kind[] {
    return this.#read("kinds", []);
  }

  /** One entity in view as it is now, which may be the player's own or a projectile. */
  entity(id: sdk.EntityId | null): sdk.Entity | null {
    return id === null ? null : this.#read({ entity: id }, null);
  }

  /** Doors far from the player read as closed. */
  isDoorOpen(name: string): boolean {
    return this.#read({ isDoorOpen: name }, false);
  }

  /** How far a ray goes before it meets the level, a closed door, a platform or a solid. */
  castRay(origin: sdk.Vector, direction: sdk.Vector, rangeM: number): number | null {
    return this.#read(
      { castRay: { origin: plain(origin), direction: plain(direction), rangeM: finite(rangeM) } },
      null,
    );
  }

  /** Whether none of those is between two points. */
  isClear(from: sdk.Vector, to: sdk.Vector): boolean {
    return this.#read({ isClear: [plain(from), plain(to)] }, false);
  }

  /** Where a character would stand at about a position, if it has ground and room there. */
  standingPlace(near: sdk.Vector): sdk.Vector | null {
    return this.#read({ standingPlace: plain(near) }, null);
  }

  /** The x, y and z of each corner, with three corners to a triangle, counter-clockwise from outside. */
  triangles(of: sdk.Mesh): Float32Array {
    let triangles: object;
    if ("kind" in of) triangles = { solid: of.kind };
    else if ("mesh" in of) triangles = { named: of.mesh };
    else triangles = of.platform ? { platform: [of.map, of.platform] } : { level: of.map };
    this.#core().call({ triangles });
    return new Float32Array(this.#core().bytes());
  }

  #liveCore(): Core | undefined {
    return this.#session?.core.failure ? undefined : this.#session?.core;
  }

  #core(): Core {
    if (!this.#session) throw new Error("the client is not connected");
    return this.#session.core;
  }

  #read<T>(query: string | object, otherwise: T): T {
    return this.#liveCore()?.call<T>({ read: query }) ?? otherwise;
  }

  async #start(): Promise<void> {
    const { transports = TRANSPORTS, pack = new Uint8Array(), wasm, toleranceM, patienceS, crowds } = this.#options;
    const [core, token] = await Promise.all([Core.load(wasm), this.#login.getToken()]);
    if (this.#goodbye) return;
    this.#startedAt = performance.now();
    const options = { version: VERSION, nowMs: this.#startedAt, tokenBytes: token.length, toleranceM, patienceS };
    core.call({ connect: { ...options, crowds: Boolean(crowds) } }, token, pack);
    const network = new Network(core, transports, this.link, {
      receive: (path, datagram) => this.#receive(path, datagram),
      fail: (why) => this.#noteFailure(why),
    });
    this.#session = { core, network };
    const { signal } = this.#lifetime;
    const pulse = setInterval(() => this.#runIfUnattended(), PULSE_MS);
    signal.addEventListener("abort", () => clearInterval(pulse));
    addEventListener("pagehide", () => this.disconnect(), { signal });
    this.#runIfUnattended();
  }

  /** A hidden tab's timers are slowed, but its datagrams come as ever. */
  #receive(path: number, datagram: Datagram): void {
    // A tab that was frozen must see how long that lasted before it hears what has waited.
    if (performance.now() - this.#ranAt > ABSENT_MS) this.#runIfUnattended();
    if (this.#goodbye) return;
    this.#hasAnswer = true;
    this.#guard(() => this.#core().call({ receive: { nowMs: performance.now(), path } }, datagram));
    this.#runIfUnattended();
  }

  #runIfUnattended(): void {
    const absence = performance.now() - this.#updatedAt;
    if (absence < UNATTENDED_MS) return;
    const { yaw, pitch } = this.#controls;
    this.#run(absence < ABSENT_MS && !globalThis.document?.hidden ? this.#controls : { yaw, pitch });
  }

  /** A panic, as in a game's own movement function, ends the session. */
  #guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (!this.#session?.core.failure) throw error;
      this.#end(new DisconnectError("internal", this.#session.core.failure));
    }
  }

  #run(controls: Controls): void {
    if (!this.#session || this.#goodbye) return;
    const { core, network } = this.#session;
    this.#ranAt = performance.now();
    this.#guard(() => {
      const frame = core.call<Frame>({ update: { nowMs: this.#ranAt, controls: encode(controls) } });
      moveEntities(this.#entities, new Float64Array(core.bytes()));
      network.flush();
      this.#pose = frame.pose;
      this.#events.push(...frame.events);
      this.#fetch(core, frame.wanted);
    });
    this.#tell();
    if (!this.#hasAnswer && this.#ranAt - this.#startedAt > ANSWER_MS) {
      this.#end(new DisconnectError("unreachable", "no gateway answers"));
    }
  }

  #fetch(core: Core, wanted: WantedPack | null): void {
    if (wanted && isBlocked(wanted)) {
      const why = "a page on HTTPS cannot download the world over HTTP; give the gateway --web-cert or --public-packs";
      this.#end(new DisconnectError("unreachable", why));
    } else if (this.#download && this.#download.wanted.hash === wanted?.hash) {
      this.#download.wanted = wanted;
    } else {
      this.#download?.cancel();
      this.#download = wanted ? new Download(core, wanted) : undefined;
    }
  }

  /** Does what an event means to the client itself. Returns what listeners are given. */
  #apply(name: keyof sdk.Events, value: unknown): unknown {
    if (name === "entered") {
      this.#entities.set((value as sdk.Entity).id, value as sdk.Entity);
    } else if (name === "left") {
      const entity = this.#entities.get(value as sdk.EntityId);
      this.#entities.delete(value as sdk.EntityId);
      return entity;
    } else if (name === "changed") {
      const change = value as sdk.Events["changed"];
      const entity = this.#entities.get(change.entity);
      if (entity) entity.fields[change.field] = change.value;
    } else if (name === "worldChanged") {
      this.#world = null;
    } else if (name === "needToken" && !this.#session?.network.isOpening) {
      // Another login would replace a connection that may be about to open.
      this.#renewToken();
    } else if (name === "disconnected") {
      const { reason, message, detail, retryAfterS } = value as DisconnectError;
      const problem = reason === "timed_out" && this.#login.problem ? `, and ${this.#login.problem}` : "";
      this.#events = [];
      return this.#goodbye ?? this.#stop(new DisconnectError(reason, message + problem, detail, retryAfterS));
    }
    return value;
  }

  #tell(): void {
    if (this.#isTelling) return;
    this.#isTelling = true;
    for (let event; (event = this.#events.shift());) {
      const [name] = event;
      const value = this.#apply(...event);
      if (name !== "left" || value) this.#emit(name, value);
      // Whoever awaits `joined` has yet to add its listeners.
      if (name === "joined") {
        setTimeout(() => this.#tell());
        break;
      }
    }
    this.#isTelling = false;
  }

  #emit(name: keyof sdk.Events, value: unknown): void {
    for (const listener of this.#listeners.get(name) ?? []) {
      try {
        listener(value as never);
      } catch (error) {
        reportError(error);
      }
    }
  }

  #renewToken(): void {
    void this.#login.renew((token) => this.offerToken(token));
  }

  /** Once a gateway has answered, the client resumes by itself. Before that, another token may name a better one. */
  #noteFailure(why: string): void {
    if (this.#hasAnswer) return;
    if (++this.#failures < MAX_FAILURES && this.#login.canRenew) this.#renewToken();
    else this.#end(new DisconnectError("unreachable", why));
  }

  #end(goodbye: DisconnectError): void {
    if (this.#goodbye) return;
    if (this.#liveCore()) {
      this.#core().call("disconnect");
      this.#session?.network.flush();
    }
    this.#events.push(["disconnected", this.#stop(goodbye)]);
    this.#tell();
  }

  #stop(goodbye: DisconnectError): DisconnectError {
    this.#lifetime.abort();
    this.#download?.cancel();
    this.#session?.network.close();
    return (this.#goodbye = goodbye);
  }
}

import { describe } from "./errors.js";
import { type Datagram, OPEN, type Socket, type WebAddress } from "./sockets.js";
import type { Transport } from "./types.js";

/** For the last datagrams, which are a logout's, to leave. */
const LINGER_MS = 300;
const DIAGNOSIS_MS = 2000;
/** Enough for a head start and then TLS, on a link of 1 s. */
const OPENING_MS = 6000;

export interface Plan {
  address: WebAddress;
  /** Best first. */
  transports: readonly Transport[];
  /** How long one is tried before the next is tried beside it. */
  headStartMs: number;
  receive(datagram: Datagram): void;
  /** None of them opened. */
  fail(why: string): void;
}

/** One path to a gateway, over the first transport that opens. */
export class Connection {
  readonly #plan: Plan;
  readonly #untried: Transport[];
  readonly #opening = new Set<Socket>();
  readonly #problems: string[] = [];
  readonly #startedAt = performance.now();
  #socket: Socket | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** The newest datagram, until a transport opens. */
  #held: Datagram | undefined;

  constructor(plan: Plan) {
    this.#plan = plan;
    this.#untried = [...plan.transports];
    this.#tryNext();
  }

  get transport(): Transport | null {
    return this.#socket?.transport ?? null;
  }

  /** Whether it is still trying, and has not been for long. */
  get isOpening(): boolean {
    return this.#opening.size > 0 && performance.now() - this.#startedAt < OPENING_MS;
  }

  send(datagram: Datagram): void {
    if (this.#socket) this.#socket.send(datagram);
    else this.#held = datagram;
  }

  close(): void {
    this.#stopTrying();
    setTimeout(() => this.#socket?.close(), LINGER_MS);
  }

  #tryNext(): void {
    clearTimeout(this.#timer);
    const transport = this.#untried.shift();
    if (!transport) return;
    this.#timer = setTimeout(() => this.#tryNext(), this.#plan.headStartMs);
    try {
      const socket = OPEN[transport](this.#plan.address, this.#plan.receive);
      this.#opening.add(socket);
      socket.opened.then(
        () => this.#opening.delete(socket) && this.#use(socket),
        (error) => this.#opening.delete(socket) && this.#giveUp(transport, error),
      );
    } catch (error) {
      this.#giveUp(transport, error);
    }
  }

  #use(socket: Socket): void {
    this.#stopTrying();
    this.#socket = socket;
    if (this.#held) socket.send(this.#held);
  }

  #giveUp(transport: Transport, error: unknown): void {
    this.#problems.push(`${transport}: ${describe(error)}`);
    if (this.#untried.length > 0) this.#tryNext();
    else if (this.#opening.size === 0) void this.#diagnose().then(this.#plan.fail);
  }

  #stopTrying(): void {
    clearTimeout(this.#timer);
    for (const socket of this.#opening) socket.close();
    this.#opening.clear();
  }

  /** A browser hides why a gateway refused it, but lets the page read the answer to a plain request. */
  async #diagnose(): Promise<string> {
    const url = this.#plan.address.websocket.replace("ws", "http");
    const response = await fetch(url, { signal: AbortSignal.timeout(DIAGNOSIS_MS) }).catch(() => undefined);
    if (response?.status === 403) return (await response.text()).trim();
    return `the gateway at ${new URL(url).host} cannot be reached (${this.#problems.join("; ")})`;
  }
}

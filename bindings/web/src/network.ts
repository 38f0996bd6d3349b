import { Connection } from "./connection.js";
import type { Core } from "./core.js";
import type { Datagram, WebAddress } from "./sockets.js";
import type { Link, Stats, Transport } from "./types.js";

/** At login the round trip is unknown. This covers a handshake at 300 ms, or at 200 ms with a loss. */
const FIRST_HEAD_START_MS = 1500;
const LEAST_HEAD_START_MS = 250;

export interface Listener {
  receive(path: number, datagram: Datagram): void;
  fail(why: string): void;
}

/** A client's connections, one for each of its paths. */
export class Network {
  readonly #core: Core;
  readonly #transports: readonly Transport[];
  readonly #link: Link;
  readonly #listener: Listener;
  readonly #connections = new Map<number, Connection | undefined>();

  constructor(core: Core, transports: readonly Transport[], link: Link, listener: Listener) {
    this.#core = core;
    this.#transports = transports;
    this.#link = link;
    this.#listener = listener;
  }

  transport(path: number | null): Transport | null {
    return (path !== null && this.#connections.get(path)?.transport) || null;
  }

  get isOpening(): boolean {
    return [...this.#connections.values()].some((connection) => connection?.isOpening);
  }

  /** Sends what waits, and closes the connections that are no longer needed. */
  flush(): void {
    for (let path: number | null; (path = this.#core.call("transmit")) !== null;) {
      const datagram = new Uint8Array(this.#core.bytes());
      if (!this.#connections.has(path)) this.#connections.set(path, this.#open(path));
      const connection = this.#connections.get(path);
      this.#overLink(() => connection?.send(datagram));
    }
    for (const [path, connection] of this.#connections) {
      if (this.#core.call<boolean>({ isPathOpen: path })) continue;
      this.#connections.delete(path);
      setTimeout(() => connection?.close(), this.#link.roundTripMs / 2);
    }
  }

  close(): void {
    for (const connection of this.#connections.values()) connection?.close();
    this.#connections.clear();
  }

  #open(path: number): Connection | undefined {
    const address = this.#core.call<WebAddress | null>({ webAddress: path });
    if (!address) {
      queueMicrotask(() => this.#listener.fail("the gateway takes no browsers; start it with --web"));
      return undefined;
    }
    const roundTripMs = 1000 * this.#core.call<Stats>({ read: "stats" }).roundTripS;
    return new Connection({
      address,
      transports: this.#transports,
      headStartMs: roundTripMs > 0 ? LEAST_HEAD_START_MS + 4 * roundTripMs : FIRST_HEAD_START_MS,
      receive: (datagram) => this.#overLink(() => this.#listener.receive(path, datagram)),
      fail: (why) => this.#listener.fail(why),
    });
  }

  #overLink(deliver: () => void): void {
    if (Math.random() < this.#link.loss) return;
    if (this.#link.roundTripMs > 0) setTimeout(deliver, this.#link.roundTripMs / 2);
    else deliver();
  }
}

import { fromBase64 } from "./core.js";
import { describe, DisconnectError } from "./errors.js";

/** A connect token from your backend: its bytes, or those as base64. */
export type Token = string | Uint8Array | ArrayBuffer;

const MAGIC = "NETCODE";
/** A renewal that has taken this long no longer holds back the next. */
const RENEWAL_MS = 10_000;

export function toBytes(token: Token): Uint8Array {
  const bytes = typeof token === "string" ? fromBase64(token) : new Uint8Array(token);
  if (new TextDecoder().decode(bytes.subarray(0, MAGIC.length)) === MAGIC) return bytes;
  throw new TypeError("this is no connect token; give its bytes, or those as base64");
}

/** Gets tokens from the application. */
export class Login {
  readonly #source: Token | (() => Token | Promise<Token>);
  #askedAt = -Infinity;
  #problem: string | null = null;

  constructor(source: Token | (() => Token | Promise<Token>)) {
    this.#source = source;
  }

  get canRenew(): boolean {
    return typeof this.#source === "function";
  }

  /** Why the last renewal failed, if it did. */
  get problem(): string | null {
    return this.#problem;
  }

  async getToken(): Promise<Uint8Array> {
    try {
      return toBytes(typeof this.#source === "function" ? await this.#source() : this.#source);
    } catch (error) {
      throw new DisconnectError("no_token", `the login gave no token: ${describe(error)}`);
    }
  }

  /** One that fails is tried again when the client next asks. */
  async renew(use: (token: Uint8Array) => void): Promise<void> {
    if (!this.canRenew || performance.now() - this.#askedAt < RENEWAL_MS) return;
    this.#askedAt = performance.now();
    try {
      use(await this.getToken());
      this.#problem = null;
    } catch (error) {
      this.#problem = describe(error);
    }
    this.#askedAt = -Infinity;
  }
}

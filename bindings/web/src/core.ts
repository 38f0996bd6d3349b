// The Rust client. `crates/client-web/src/request.rs` lists what it can be asked.

import { parse, stringify } from "./json.js";

/** The WebAssembly of a game's own movement: its URL, its bytes, or the compiled module. */
export type Wasm = string | URL | BufferSource | WebAssembly.Module;

/** WebAssembly of another version is refused. */
export const VERSION = "0.1.1";

interface Exports {
  memory: WebAssembly.Memory;
  tickmesh_request(length: number): number;
  tickmesh_call(jsonLength: number): void;
  tickmesh_reply(): number;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();
let standard: Promise<WebAssembly.Module> | undefined;

export const fromBase64 = (text: string): Uint8Array<ArrayBuffer> =>
  Uint8Array.from(atob(text), (it) => it.charCodeAt(0));

async function compileStandard(): Promise<WebAssembly.Module> {
  const gzip = new Blob([fromBase64((await import("./wasm.js")).default)]);
  return WebAssembly.compile(
    await new Response(gzip.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer(),
  );
}

async function compile(wasm: Wasm | undefined): Promise<WebAssembly.Module> {
  if (wasm === undefined) return (standard ??= compileStandard());
  if (wasm instanceof WebAssembly.Module) return wasm;
  if (typeof wasm !== "string" && !(wasm instanceof URL)) return WebAssembly.compile(wasm);
  const response = await fetch(wasm);
  if (!response.ok) throw new Error(`${wasm} answered with status ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

/** One instance, which is one client. It is freed with its last reference. */
export class Core {
  readonly #exports: Exports;
  #failure: string | null = null;

  private constructor(instance: WebAssembly.Instance) {
    this.#exports = instance.exports as unknown as Exports;
  }

  static async load(wasm: Wasm | undefined): Promise<Core> {
    return new Core(await WebAssembly.instantiate(await compile(wasm)));
  }

  /** The message of its panic. After one, it can do nothing more. */
  get failure(): string | null {
    return this.#failure;
  }

  /** Throws the client's refusal, or the message of its panic. */
  call<T = void>(request: string | object, ...parts: Uint8Array[]): T {
    if (this.#failure) throw new Error(this.#failure);
    const json = encoder.encode(stringify(request));
    let at = this.#exports.tickmesh_request(parts.reduce((sum, part) => sum + part.length, json.length)) >>> 0;
    for (const part of [json, ...parts]) {
      new Uint8Array(this.#exports.memory.buffer).set(part, at);
      at += part.length;
    }
    try {
      this.#exports.tickmesh_call(json.length);
    } catch (trap) {
      this.#failure = `the client failed: ${this.#reply().Err ?? trap}`;
      throw new Error(this.#failure, { cause: trap });
    }
    const reply = this.#reply();
    if (reply.Err !== undefined) throw new Error(reply.Err);
    return reply.Ok as T;
  }

  /** A copy of the bytes that came with the last reply. */
  bytes(): ArrayBuffer {
    const [, , at, length] = this.#places();
    return this.#exports.memory.buffer.slice(at, at + length);
  }

  #places(): Uint32Array {
    const at = this.#exports.tickmesh_reply() >>> 0;
    return new Uint32Array(this.#exports.memory.buffer, at, 4);
  }

  #reply(): { Ok?: unknown; Err?: string } {
    const [at, length] = this.#places();
    return parse(decoder.decode(new Uint8Array(this.#exports.memory.buffer, at, length)));
  }
}

import type { Core } from "./core.js";
import { describe } from "./errors.js";

export interface WantedPack {
  hash: string;
  bytes: number;
  urls: string[];
}

/** The wait after a failure, which doubles with each one more. */
const RETRY_MS = 100;
const MAX_RETRY_MS = 5000;
/** For an answer, and for each piece of it. */
const TIMEOUT_MS = 10_000;
const MAX_PACK_BYTES = 256 << 20;

/** Whether the browser would refuse every URL as mixed content. It trusts loopback. */
export function isBlocked({ urls }: WantedPack): boolean {
  const isPlain = (url: string) => /^http:\/\/(?!localhost[:/]|127\.|\[::1\])/.test(url);
  return globalThis.location?.protocol === "https:" && urls.length > 0 && urls.every(isPlain);
}

/** Fetches one pack and gives it to the client. The browser's own cache keeps it for the next visit. */
export class Download {
  /** Its URLs change as gateways come and go. */
  wanted: WantedPack;
  readonly #core: Core;
  readonly #buffer: Uint8Array;
  #received = 0;
  #attempt = new AbortController();
  #isCancelled = false;

  constructor(core: Core, wanted: WantedPack) {
    this.wanted = wanted;
    this.#core = core;
    this.#buffer = new Uint8Array(Math.min(wanted.bytes, MAX_PACK_BYTES));
    void this.#run();
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#attempt.abort();
  }

  async #run(): Promise<void> {
    for (let failures = 0; !this.#isCancelled; failures++) {
      const url = this.wanted.urls[failures % this.wanted.urls.length];
      try {
        if (!url) throw new Error("no gateway serves the world");
        await this.#fetch(url, failures > 0 ? "reload" : "default");
        this.#received = 0;
        return this.#core.call("offerPack", this.#buffer);
      } catch (error) {
        if (!this.#isCancelled) this.#report(url ? `${url}: ${describe(error)}` : describe(error));
      }
      await new Promise((resolve) => setTimeout(resolve, Math.min(RETRY_MS * 2 ** failures, MAX_RETRY_MS)));
    }
  }

  /** Goes on from where the last try ended. */
  async #fetch(url: string, cache: RequestCache): Promise<void> {
    const attempt = (this.#attempt = new AbortController());
    const watch = () => setTimeout(() => attempt.abort(new Error("it has stalled")), TIMEOUT_MS);
    let watchdog = watch();
    try {
      const headers: HeadersInit = this.#received > 0 ? { range: `bytes=${this.#received}-` } : {};
      const response = await fetch(url, { headers, cache, signal: attempt.signal });
      if (!response.ok || !response.body) throw new Error(`it answered with status ${response.status}`);
      if (response.status !== 206) this.#received = 0;
      const reader = response.body.getReader();
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        if (this.#received + read.value.length > this.#buffer.length) throw new Error("the answer is too long");
        this.#buffer.set(read.value, this.#received);
        this.#received += read.value.length;
        this.#report(null);
        clearTimeout(watchdog);
        watchdog = watch();
      }
      if (this.#received < this.#buffer.length) throw new Error("the answer is cut short");
    } finally {
      clearTimeout(watchdog);
      attempt.abort();
    }
  }

  #report(problem: string | null): void {
    this.#core.call({ reportDownload: { receivedBytes: this.#received, problem } });
  }
}

interface Download<T> {
  abort: AbortController;
  value?: T;
}

/** Holds the numbered things that are wanted now, and no others. */
export class Downloads<T> {
  readonly #held = new Map<number, Download<T>>();
  readonly #fetch: (index: number, signal: AbortSignal) => Promise<T>;
  #failure: Error | undefined;

  constructor(fetch: (index: number, signal: AbortSignal) => Promise<T>) {
    this.#fetch = fetch;
  }

  /** Fetches those that are new, in this order, and drops or cancels the rest. Throws once a fetch has failed. */
  want(indices: number[]): void {
    if (this.#failure) throw this.#failure;
    for (const [index, { abort }] of this.#held) {
      if (indices.includes(index)) continue;
      abort.abort();
      this.#held.delete(index);
    }
    for (const index of indices) {
      if (!this.#held.has(index)) void this.#start(index);
    }
  }

  /** Undefined until it has arrived. */
  get(index: number): T | undefined {
    return this.#held.get(index)?.value;
  }

  async #start(index: number): Promise<void> {
    const download: Download<T> = { abort: new AbortController() };
    this.#held.set(index, download);
    try {
      download.value = await this.#fetch(index, download.abort.signal);
    } catch (error) {
      if (!download.abort.signal.aborted) this.#failure = error as Error;
    }
  }
}

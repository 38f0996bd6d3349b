// JSON in which a whole number that a `number` would round is a `bigint`. An old world's entity ids are such.

const LONG_INTEGER = /[:,[]-?\d{16,}[,\]}]/;
const { rawJSON } = JSON as JSON & { rawJSON?(text: string): object };

function revive(_: string, value: unknown, context?: { source?: string }): unknown {
  const digits = Number.isSafeInteger(value) ? undefined : context?.source?.match(/^-?\d+$/);
  return digits ? BigInt(digits[0]) : value;
}

export const parse = (text: string) => JSON.parse(text, LONG_INTEGER.test(text) ? revive : undefined);

export function stringify(value: unknown): string {
  return JSON.stringify(value, (_, it) => (typeof it === "bigint" && rawJSON ? rawJSON(String(it)) : it));
}

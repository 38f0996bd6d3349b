// What a line of chat sends, and what an event prints.

import type { GameEvent, Json } from "./game";

/** The sample sends these with each shot, or each change of a member's health. They would push all else out. */
const FREQUENT = ["tracer", "attacked", "party"];
const MAX_UNKNOWN_CHARACTERS = 160;

/** `/` and JSON is that command, and any other line is speech. Throws if what follows a `/` is not JSON. */
export function commandOf(line: string): Json {
  if (!line.startsWith("/")) return { say: { text: line } };
  try {
    return JSON.parse(line.slice(1), keepLongIntegers);
  } catch {
    throw new Error('what follows / must be JSON, such as /"use" or /{"say":{"text":"hi"}}');
  }
}

/** A `number` would round an entity's id past 2⁵³. */
function keepLongIntegers(_: string, value: unknown, context?: { source?: string }): unknown {
  const digits = Number.isSafeInteger(value) ? undefined : context?.source?.match(/^-?\d+$/);
  return digits ? BigInt(digits[0]) : value;
}

/** The line for an event, if it gets one. Another game's event may be any JSON. */
export function describe(event: GameEvent | null): string | undefined {
  const { said, bitten, killed, skinned, died, refused } = event ?? {};
  if (typeof said?.text === "string") return said.name ? `${said.name}: ${said.text}` : said.text;
  if (typeof refused?.why === "string") return refused.why;
  if (bitten) return "A wolf bites you.";
  if (killed?.wolf) return "The wolf is dead. Use it to take its pelt.";
  if (skinned?.wolf) return "You take the pelt.";
  if (died) return "You have died.";
  if (FREQUENT.some((name) => Object.hasOwn(event ?? {}, name))) return undefined;
  const characters = [...JSON.stringify(event, (_, it) => (typeof it === "bigint" ? String(it) : it))];
  return characters.slice(0, MAX_UNKNOWN_CHARACTERS).join("") + (characters.length > MAX_UNKNOWN_CHARACTERS ? "…" : "");
}

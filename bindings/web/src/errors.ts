/**
 * Why a session ended. `unreachable` is that no connection opened, `no_token` that there was no usable token, and
 * `internal` that the client itself did. A later release may add more.
 */
export type Reason =
  | "unknown"
  | "left"
  | "timed_out"
  | "protocol_mismatch"
  | "movement_mismatch"
  | "level_mismatch"
  | "replaced"
  | "session_ended"
  | "full"
  | "unavailable"
  | "shutting_down"
  | "kicked"
  | "banned"
  | "maintenance"
  | "no_such_character"
  | "unreadable_character"
  | "violation"
  | "too_slow"
  | "token_expired"
  | "unreachable"
  | "no_token"
  | "internal";

/** The end of a session, or of an attempt to join. Its message is a sentence to show the player. */
export class DisconnectError extends Error {
  override readonly name = "DisconnectError";

  constructor(
    readonly reason: Reason,
    message: string,
    /** Words from the server, such as an operator's reason. */
    readonly detail = "",
    /** When another try may succeed. */
    readonly retryAfterS: number | null = null,
  ) {
    super(message);
  }
}

/** A command was not sent. After `full`, the same may be sent later. */
export class SendError extends Error {
  override readonly name = "SendError";

  constructor(
    readonly reason: "too_large" | "full" | "not_connected",
    message: string,
  ) {
    super(message);
  }
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

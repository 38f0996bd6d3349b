// What the page uses of the sample game's commands and events.

import type { Client, EntityId } from "tickmesh";

export type Command = "use" | { say: { text: string } };

/** An event has just one of these. */
export interface GameEvent {
  said?: { name: string; text: string };
  tracer?: { from: [number, number, number]; to: [number, number, number] };
  bitten?: { by: EntityId };
  killed?: { wolf: EntityId };
  skinned?: { wolf: EntityId };
  died?: { by: EntityId };
  refused?: { why: string };
}

export type Game = Client<Command, GameEvent>;

/** Before the player has joined, and afterwards, nothing can be sent. */
export function send(client: Game, command: Command): void {
  if (client.pose && !client.goodbye) client.sendCommand(command);
}

export function byId<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

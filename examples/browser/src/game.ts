// What the page uses of the sample game's commands and events.

import type { Client, EntityId } from "tickmesh";

/** A command may be any JSON, since the player can type one. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

/** An event that the page knows has just one of these. */
export interface GameEvent {
  said?: { name?: string; text: string };
  tracer?: { from: [number, number, number]; to: [number, number, number] };
  bitten?: { by: EntityId };
  killed?: { wolf: EntityId };
  skinned?: { wolf: EntityId };
  died?: { by: EntityId };
  refused?: { why: string };
}

export type Game = Client<Json, GameEvent | null>;

/** Before the player has joined, and afterwards, nothing can be sent. */
export function send(client: Game, command: Json): void {
  if (client.pose && !client.goodbye) client.sendCommand(command);
}

export function byId<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

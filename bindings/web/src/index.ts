export { Client, connect, type Options } from "./client.js";
export type { Token } from "./login.js";
export { Buttons, type Controls, type Helm } from "./controls.js";
export { DisconnectError, type Reason, SendError } from "./errors.js";
export type * from "./types.js";

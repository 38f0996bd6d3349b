export { Client, connect, type Options, type Token } from "./client.js";
export { Buttons, type Controls, type Helm } from "./controls.js";
export { DisconnectError, type Reason } from "./errors.js";
export type * from "./types.js";

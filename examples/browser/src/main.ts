import { Client } from "tickmesh";
import { byId, type Game } from "./game";
import { Hud } from "./hud";
import { Input } from "./input";
import { View } from "./view";

/** Each tab is a player of its own, and stays the same one over a reload. */
function guestName(): string {
  const name =
    new URLSearchParams(location.search).get("name") ??
    sessionStorage.name ??
    `guest ${Math.ceil(Math.random() * 9999)}`;
  return (sessionStorage.name = name);
}

/** `dev` gives any guest a token. A real game asks its own backend, which knows who the player is. */
async function logIn(): Promise<string> {
  const key: Record<string, string> = sessionStorage.apiKey ? { authorization: `Bearer ${sessionStorage.apiKey}` } : {};
  const headers = { "content-type": "application/json", ...key };
  const response = await fetch("token", { method: "POST", headers, body: JSON.stringify({ name: guestName() }) });
  byId("key").hidden = response.status !== 401;
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

function play(): void {
  const canvas = byId<HTMLCanvasElement>("view");
  const transport = new URLSearchParams(location.search).get("transport");
  const transports = transport === "websocket" || transport === "webtransport" ? ([transport] as const) : undefined;
  const client: Game = new Client({ token: logIn, transports, crowds: true });
  const [view, input, hud] = [new View(canvas, client), new Input(canvas, client), new Hud(client)];

  requestAnimationFrame(function frame() {
    const controls = input.controls();
    client.update(controls);
    view.draw(controls);
    hud.draw();
    if (!client.goodbye) requestAnimationFrame(frame);
  });
}

byId("retry").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.apiKey = byId<HTMLInputElement>("key").value || (sessionStorage.apiKey ?? "");
  location.reload();
};

try {
  play();
} catch (error) {
  byId("message").textContent = `This browser cannot run the page: ${error}`;
}

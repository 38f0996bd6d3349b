import { commandOf, describe } from "./chat";
import { byId, type Game, send } from "./game";

const MAX_LINES = 8;

/** All that is not drawn in 3D. Whatever comes from the server is set as text, and never as HTML. */
export class Hud {
  readonly #buttons = new Map<string, HTMLButtonElement>();
  readonly #lag = byId<HTMLInputElement>("lag");
  readonly #loss = byId<HTMLInputElement>("loss");

  constructor(readonly client: Game) {
    const draft = byId<HTMLInputElement>("draft");
    addEventListener("keyup", (event) => event.key === "Escape" && draft.blur());
    addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.target !== document.body) return;
      event.preventDefault();
      draft.focus();
    });
    byId("chat").onsubmit = (event) => {
      event.preventDefault();
      if (draft.value.trim()) this.#send(draft.value);
      draft.value = "";
      draft.blur();
    };
    byId("lag").onchange = byId("loss").onchange = (event) => (event.target as HTMLElement).blur();
    client.on("game", (event) => this.#print(describe(event)));
    client.on("broadcast", (text) => this.#print(text));
    client.on("disconnected", () => {
      document.exitPointerLock?.();
      this.#drawNotice();
    });
  }

  draw(): void {
    Object.assign(this.client.link, { roundTripMs: this.#lag.valueAsNumber, loss: this.#loss.valueAsNumber / 100 });
    this.#drawNotice();
    this.#drawFigures();
    this.#drawAbilities();
  }

  #drawNotice(): void {
    const { goodbye, pose, status } = this.client;
    const { download } = status;
    let message = pose ? "" : "Connecting…";
    if (goodbye) {
      message = `${this.client.stats?.ticks ? "Disconnected" : "Cannot connect"}: ${goodbye.message}.`;
    } else if (status.isWaitingForWorld && download) {
      message = `Downloading the world: ${download.problem ?? percent(download.receivedBytes / download.totalBytes)}`;
    }
    byId("message").textContent = message;
    byId("notice").hidden = !message;
    byId("retry").hidden = !goodbye;
  }

  #drawFigures(): void {
    const { stats, status, link, world, figures } = this.client;
    if (!stats) return;
    const zone = world?.maps.flatMap((map) => map.zones).find((zone) => zone.id === status.zone);
    byId("figures").textContent = [
      `transport    ${status.transport}`,
      `round trip   ${(1000 * stats.roundTripS).toFixed(0)} ms (${link.roundTripMs} added)`,
      `loss         ${percent(stats.lossDown)} down, ${percent(stats.lossUp)} up (${percent(link.loss)} added)`,
      `corrections  ${stats.corrections} in ${stats.checks} checks`,
      `traffic      ${((8 * stats.bytesDown) / 1000 / (stats.playedS || 1)).toFixed(0)} kbit/s down`,
      `zone         ${zone?.name ?? status.map}, ${figures.count} in view`,
    ].join("\n");
  }

  #drawAbilities(): void {
    const { me, resources, abilities } = this.client;
    const amounts = resources.map(({ name, amount }) => `${name} ${amount.toFixed(0)}`);
    byId("vitals").textContent = [`health ${me?.fields.health ?? "?"}`, ...amounts].join(" · ");
    const usable = abilities.filter(({ movement }) => movement !== "sprint" && movement !== "airJump");
    if (usable.length !== this.#buttons.size) {
      this.#buttons.clear();
      byId("abilities").replaceChildren();
    }
    for (const [index, { name, isReady }] of usable.entries()) {
      const button = this.#buttons.get(name) ?? this.#addButton(name, (index + 1) % 10);
      button.classList.toggle("waiting", !isReady);
    }
  }

  #addButton(ability: string, digit: number): HTMLButtonElement {
    const button = byId("abilities").appendChild(document.createElement("button"));
    button.textContent = `${digit} ${ability}`;
    button.onclick = () => {
      this.client.useAbility(ability);
      button.blur();
    };
    this.#buttons.set(ability, button);
    return button;
  }

  #send(line: string): void {
    try {
      send(this.client, commandOf(line));
    } catch (error) {
      this.#print(`Not sent: ${(error as Error).message}.`);
    }
  }

  #print(text: string | undefined): void {
    if (!text) return;
    const lines = byId("lines");
    lines.appendChild(document.createElement("li")).textContent = text;
    if (lines.children.length > MAX_LINES) lines.firstChild?.remove();
  }
}

const percent = (share: number): string => `${(100 * share).toFixed(0)}%`;

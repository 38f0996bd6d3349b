// The servers and zones of the last answer, and each zone server's colour.

/** @import {Area, Live, Server, Zone} from "./feed.js" */

export const [GATEWAY, ZONE_SERVER] = [1, 2];
/** None is red, which marks a poor link. */
export const PALETTE = ["#5cc8ff", "#ffb454", "#c79bff", "#6ee7a8", "#ff9ad5", "#e8e66a", "#8fa2ff", "#5eead4"];
export const UNOWNED = "#8e9bb0";

export class Cluster {
  /** Each zone server's place in the palette, kept while it lives. @type {Map<string, number>} */
  #slots = new Map();
  /** @type {Server[]} */ servers = [];
  /** @type {Map<string, Zone>} */ zones = new Map();
  /** The ids of the zone servers that did not list their players. @type {string[]} */ unreachable = [];
  /** The players past the most that control lists. */
  unlisted = 0;
  /** The reason, which may be empty, while maintenance is on. @type {string | undefined} */ maintenance;

  /** @param {Live} live */
  update(live) {
    this.servers = live.servers.sort((a, b) => a.address.localeCompare(b.address, "en", { numeric: true }));
    this.zones = new Map(live.zones.map((zone) => [zone.name, zone]));
    this.unreachable = live.unreachable_server_ids ?? [];
    this.unlisted = live.unlisted_players ?? 0;
    this.maintenance = live.maintenance ?? undefined;
    this.#slots = new Map([...this.#slots].filter(([id]) => this.server(id)));
    for (const { id, kind } of this.servers) {
      if (kind !== ZONE_SERVER || this.#slots.has(id)) continue;
      const taken = new Set(this.#slots.values());
      this.#slots.set(id, this.servers.findIndex((_, slot) => !taken.has(slot)));
    }
  }

  /** @param {string} id */
  server(id) {
    return this.servers.find((server) => server.id === id);
  }

  /** @param {string | undefined} serverId */
  colourOf(serverId) {
    const slot = this.#slots.get(serverId ?? "");
    return slot === undefined ? UNOWNED : (PALETTE[slot] ?? `hsl(${30 + ((slot * 115) % 301)} 75% 70%)`);
  }

  /**
   * The parts of a split zone, without those that have no ground yet, or none left.
   * @param {Area} area @returns {Area[]}
   */
  partsOf(area) {
    return [...this.zones.values()].flatMap(({ name, part_of: home, ground: own }) =>
      home === area.name && own ? [{ name, min: [own.min_x, own.min_z], max: [own.max_x, own.max_z] }] : []);
  }
}

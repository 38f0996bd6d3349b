// The npm package, in Chromium, against real servers.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import test from "node:test";
import { freeAddress, freeze, plays, Rig, ROOT, until, WASM } from "./rig.js";

const wasmUrl = (name) => `/${path.relative(ROOT, WASM)}/${name}.wasm`;

/** Narrow strips, so that a circle crosses borders. A floor of another size is other geometry. */
function writeWorld(rig, halfM, rest = "") {
  const corners = ["-H 0 -H", "-H 0 H", "H 0 H", "H 0 -H"].map((corner) => `v ${corner.replaceAll("H", halfM)}\n`);
  rig.write("floor.obj", `${corners.join("")}f 1 2 3 4\n`);
  const zones = [-200, -20, 0, 20].map(
    (x, n, all) => `{ name = "z${n}", min = [${x}, -200], max = [${all[n + 1] ?? 200}, 200] }`,
  );
  return rig.write(
    "w.toml",
    `level.path = "floor.obj"\nzones = [${zones}]\nspawns = [{ position = [2, 0, 0] }]\n${rest}`,
  );
}

test("the movement checksums are the same as native", async (t) => {
  const rig = new Rig(t);
  const page = await rig.page(await rig.site());
  const found = await page.evaluate(async (url) => {
    const { exports } = (await WebAssembly.instantiate(await (await fetch(url)).arrayBuffer())).instance;
    return [exports.walking(), exports.features()].map((sum) => BigInt.asUintN(64, sum));
  }, wasmUrl("checksum"));
  const native = readFileSync(path.join(ROOT, "crates/world/tests/checksum.rs"), "utf8").matchAll(
    /CHECKSUM: u64 = (\w+);/g,
  );
  assert.deepEqual(
    found,
    [...native].map(([, sum]) => BigInt(sum.replaceAll("_", ""))),
  );
});

for (const transport of ["webtransport", "websocket"]) {
  test(`over ${transport}, borders, a drain and a publish cost no correction and no login`, async (t) => {
    const rig = new Rig(t);
    await rig.cluster(writeWorld(rig, 200));
    const first = await rig.gateway();
    const page = await rig.player({ transports: [transport] });
    await plays(page);
    const logins = rig.logins;
    await page.evaluate(() => {
      let yaw = Math.PI / 2;
      window.controls = () => ({
        forward: 1,
        yaw: (yaw = Math.abs(client.pose.position.x) > 5 ? Math.sign(client.pose.position.x) * 1.57 : yaw),
      });
    });
    await until("borders", async () => (await plays(page)).handoffs >= 2);
    await rig.gateway();
    await plays(page, 60);
    first.terminate();
    await first.exit;
    await rig.admin("world", "publish", writeWorld(rig, 210, "movement.walk_speed_m_s = 7\ndata.prices.sword = 9"));
    const totals = await plays(page, 90);

    assert.deepEqual([totals.transport, totals.corrections, totals.snaps, totals.worldChanges], [transport, 0, 0, 1]);
    assert.ok(totals.resumes > 0 && totals.handoffs > 2);
    assert.deepEqual(await page.evaluate(() => [client.world.data, client.world.maps[0].bounds.max.x]), [
      { prices: { sword: 9 } },
      210,
    ]);
    assert.deepEqual([rig.logins, page.errors], [logins, []]);
    await page.evaluate(() => client.disconnect());
    await until("the logout", async () => (await rig.admin("players")).players.length === 0);
  });
}

test("a bad link costs WebTransport no correction, and without UDP the session goes on over WebSocket", async (t) => {
  const rig = new Rig(t);
  const [web, front] = [await freeAddress(), await freeAddress()];
  const lag = rig.start(`lag --listen ${front} --to ${web} --link rtt=200ms,loss=20%`);
  await rig.dev(`--world field --web ${web} --public-web http://${front} --public-packs http://${web}`);
  // Until the TCP port opens, only WebTransport can win.
  const page = await rig.player();
  const lossy = await plays(page, 400);
  assert.deepEqual([lossy.transport, lossy.corrections], ["webtransport", 0]);
  assert.ok(
    lossy.roundTripS > 0.19 && lossy.snapshots < 0.9 * lossy.ticks && lossy.distanceM > 40,
    JSON.stringify(lossy),
  );

  await rig.forwardTcp(front, web);
  lag.kill();
  await until("WebSocket", async () => (await plays(page)).transport === "websocket");
  assert.ok((await page.evaluate(() => seen)).includes("resumed"));
  await page.close();
  assert.equal((await plays(await rig.player())).transport, "websocket");
});

test("a tab that draws nothing stays connected, and one that was frozen for 20 s needs no login", async (t) => {
  const rig = new Rig(t);
  await rig.dev("--world field");
  const page = await rig.player();
  await plays(page);
  const [controls, logins] = [await page.evaluateHandle(() => window.controls), rig.logins];
  await page.evaluate(() => (window.controls = null));
  await plays(page, 90);
  const [still, stiller] = [await plays(page, 1), await plays(page)];
  assert.equal(still.distanceM, stiller.distanceM);

  await page.evaluate((controls) => (window.controls = controls), controls);
  await freeze(page, 20_000);
  const totals = await plays(page, 60);
  assert.ok(totals.resumes > 0 && totals.distanceM > still.distanceM + 2);
  assert.equal(rig.logins, logins);
});

test("in haven it has abilities, platforms, projectiles, others and the game's messages", async (t) => {
  const rig = new Rig(t);
  await rig.dev("--world haven --bots 3");
  const page = await rig.player();
  const { id } = await plays(page);
  const found = await page.evaluate(async () => {
    const next = (name, test = () => true) =>
      new Promise((resolve) => client.on(name, (value) => test(value) && resolve(value)));
    window.controls = () => ({ pitch: 0.5 });
    client.sendCommand({ say: { text: "héllo" } });
    const { said } = await next("game", (event) => event.said);
    const isReady = client.useAbility("fireball");
    await next("used");
    await new Promise(requestAnimationFrame);
    return {
      said: said.text,
      fireball: [isReady, client.projectiles[0]?.kind, client.resources.some((it) => it.amount < it.maxAmount)],
      platforms: client.platforms.map((it) => client.triangles({ map: "main", platform: it.name }).length > 0),
      name: client.me.fields.name,
      ground:
        client.castRay({ ...client.pose.position, y: client.pose.position.y + 2 }, { x: 0, y: -5, z: 0 }, 9) > 1.9,
      kinds:
        [...client.entities.values()].every((it) => client.kinds.some((kind) => kind.name === it.kind)) &&
        client.entities.size > 0,
    };
  });
  assert.deepEqual(found, {
    said: "héllo",
    fireball: [true, "flame", true],
    platforms: [true, true, true],
    name: "ada",
    ground: true,
    kinds: true,
  });

  await until("the ferry", async () => {
    const { x, y, z } = await page.evaluate(() => client.platforms.find((it) => it.name === "ferry").position);
    await rig.admin("teleport", "--", ...[id, x, y + 1.5, z].map(String));
    return (await plays(page)).riddenTicks > 0;
  });
  await page.evaluate(
    () => (window.controls = (ms) => ({ forward: 0.2, yaw: ms / 200, buttons: Number(ms % 2000 < 100) })),
  );
  const totals = await plays(page, 240);
  assert.ok(totals.riddenTicks > 60 && totals.abilities > 0);
  assert.deepEqual([totals.corrections, page.errors], [0, []]);
});

test("a client that cannot join says why", async (t) => {
  const rig = new Rig(t);
  await rig.cluster("field:40");
  const refusal = async (options, host) => {
    const page = await rig.player(options, host);
    return page.evaluate(() => client.joined.catch((error) => `${error.reason}: ${error.message}`));
  };
  const plain = await rig.gateway("");
  assert.match(await refusal(), /^unreachable: .*start it with --web/);
  plain.terminate();
  await plain.exit;
  const lost = await rig.gateway(`--web 127.0.0.1:0 --public-web http://${await freeAddress()}`);
  assert.match(
    await refusal({ transports: ["websocket"] }),
    /^unreachable: the gateway at 127.0.0.1:\d+ cannot be reached/,
  );
  lost.terminate();
  await lost.exit;
  await rig.gateway();
  assert.match(await refusal({}, "elsewhere.test"), /^unreachable: .*--web-origin/);
  assert.match(await refusal({ wasm: wasmUrl("air_jump") }), /^movement_mismatch/);
  assert.match(await refusal({ token: "AAAA" }), /^no_token: .*no connect token/);
  assert.match(await refusal({ token: "not base64!" }), /^no_token/);
});

test("a slow login and a slow WebSocket still join, entities enter once, and a panic ends the session", async (t) => {
  const rig = new Rig(t);
  await rig.dev("--world field:40 --bots 2");
  const page = await rig.page(await rig.site());
  const found = await page.evaluate(async () => {
    const { connect } = await import("/bindings/web/dist/index.js");
    const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    window.WebSocket = class extends WebSocket {
      set onopen(listener) {
        super.onopen = () => pause(3500).then(listener);
      }
    };
    let isBroken = false;
    const instantiate = WebAssembly.instantiate;
    WebAssembly.instantiate = async (module) => {
      const { exports } = await instantiate(module);
      // JSON that is longer than its request makes the Rust side panic.
      return { exports: { ...exports, tickmesh_call: (length) => exports.tickmesh_call(isBroken ? 1e9 : length) } };
    };
    const token = () => pause(12_500).then(async () => (await fetch("/login")).text());
    const client = await connect({ token, transports: ["websocket"] });
    const ids = [...client.entities.keys()];
    client.on("entered", ({ id }) => ids.push(id));
    while (client.stats.checks < 30 || client.entities.size < 2) await pause(20);
    isBroken = true;
    const { reason, message } = await new Promise((resolve) => client.on("disconnected", resolve));
    return [ids.length, reason, message.includes("panicked"), client.abilities];
  });
  assert.deepEqual([found, rig.logins, page.errors], [[2, "internal", true, []], 1, []]);
});

test("an id that a number would round is a bigint, both ways", async (t) => {
  const rig = new Rig(t);
  const page = await rig.page(await rig.site());
  const text = '{"old":9007199254740993,"young":[9007199254740991,0.12345678901234568]}';
  const found = await page.evaluate(async (text) => {
    const { parse, stringify } = await import("/bindings/web/dist/json.js");
    return [parse(text), stringify(parse(text))];
  }, text);
  assert.deepEqual(found, [{ old: 9007199254740993n, young: [9007199254740991, 0.12345678901234568] }, text]);
});

// The playable page, and the package as a new project gets it.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import path from "node:path";
import test from "node:test";
import { freeAddress, Rig, ROOT, run, until } from "./rig.js";

async function distanceFromStart(rig) {
  const position = async () => (await rig.admin("players")).players[0]?.position;
  const start = await until("a player", position);
  return async () => {
    const now = (await position()) ?? start;
    return Math.hypot(now.x - start.x, now.z - start.z);
  };
}

test("the page walks, uses abilities, adds lag, keeps chat as text, and says why it has ended", async (t) => {
  const rig = new Rig(t);
  const { http } = await rig.dev("--world haven");
  const page = await rig.page(`http://${http}/play/?name=${encodeURIComponent("<i>Zoë")}`);
  await page.locator("#notice").waitFor({ state: "hidden" });
  const distanceM = await distanceFromStart(rig);
  await page.keyboard.down("KeyW");
  await until("a walk", async () => (await distanceM()) > 2);
  await page.keyboard.up("KeyW");
  await page.keyboard.press("Digit3");
  await page.locator("#abilities button.waiting").first().waitFor();

  await page.keyboard.press("Enter");
  await page.keyboard.insertText("<b>hello</b>");
  await page.keyboard.press("Enter");
  await page.getByText("<i>Zoë: <b>hello</b>").waitFor();
  await page.locator("#lag").fill("300");
  await page.getByText(/round trip +([3-9]\d\d|\d{4}) ms \(300 added\)/).waitFor();
  assert.match(await page.locator("#figures").textContent(), /transport +webtransport/);

  await rig.admin("kick", String((await rig.admin("players")).players[0].character_id));
  await page.getByText(/^Disconnected: /).waitFor();
  assert.deepEqual([await page.locator("b, i").count(), page.errors], [0, []]);
});

test("a chat line sends JSON as a command, and an event that the page does not know is printed as text", async (t) => {
  const rig = new Rig(t);
  const { http } = await rig.dev("--world field");
  const page = await rig.page(`http://${http}/play/?name=Ada`);
  await page.locator("#notice").waitFor({ state: "hidden" });
  const lines = page.locator("#lines li");
  const enter = async (line, answer) => {
    await page.locator("#draft").fill(line);
    await page.keyboard.press("Enter");
    await lines.filter({ hasText: answer }).waitFor();
  };

  assert.match(await page.locator("#help").textContent(), /\/"journal"/);
  await enter("/join wardens", /^Not sent: what follows \/ must be JSON/);
  await enter('/{"say":{"text":"hello"}}', /^Ada: hello$/);
  await enter('/"journal"', /^\{"journal":\{.*"stage":"open"/);
  await enter('/{"whisper":{"to":9007199254740993,"text":"hi"}}', '{"offline":{"player":"9007199254740993"}}');
  await enter('/{"chat":{"channel":"world","text":"<b>all</b>"}}', /^\{"chat":\{.*"text":"<b>all<\/b>"/);

  assert.equal(await lines.filter({ hasText: "wardens" }).count(), 0);
  assert.deepEqual([await page.locator("b").count(), page.errors], [0, []]);
});

test("the page's chat takes another game's events and ids, and leaves out the sample's frequent events", async () => {
  const vite = await import(path.join(ROOT, "examples/browser/node_modules/vite/dist/node/index.js"));
  const { commandOf, describe } = (await vite.runnerImport(path.join(ROOT, "examples/browser/src/chat.ts"))).module;

  assert.equal(describe({ said: { text: "hello" } }), "hello");
  for (const event of [null, "dawn", 7, [1], { said: "hello" }, { killed: { ghoul: 4 } }]) {
    assert.equal(describe(event), JSON.stringify(event));
  }
  assert.equal(describe({ met: 9007199254740993n }), '{"met":"9007199254740993"}');
  assert.equal(describe("x".repeat(500)), `"${"x".repeat(159)}…`);
  for (const name of ["tracer", "attacked", "party"]) assert.equal(describe({ [name]: {} }), undefined);

  assert.deepEqual(commandOf("1/2"), { say: { text: "1/2" } });
  assert.deepEqual(commandOf("/[7, 1.5, null]"), [7, 1.5, null]);
  assert.throws(() => commandOf("/"), /must be JSON/);
});

test("the page is played by touch in another world, and says why it cannot connect", async (t) => {
  const rig = new Rig(t);
  const { http } = await rig.dev(`--world ${ROOT}/examples/worlds/courtyard.toml`);
  const page = await rig.page(`http://${http}/play/`, { page: { hasTouch: true, isMobile: true } });
  await page.locator("#notice").waitFor({ state: "hidden" });
  const [distanceM, session] = [await distanceFromStart(rig), await page.context().newCDPSession(page)];
  await session.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x: 300, y: 220 }] });
  await session.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [{ x: 300, y: 150 }] });
  await until("a walk", async () => (await distanceM()) > 1);
  assert.ok(await page.getByText("jump", { exact: true }).isVisible());

  await rig.admin("maintenance", "on", "--reason", "back at noon");
  await page.goto(`http://${http}/play/?name=late`);
  await page.getByText(/^Cannot connect: .*back at noon/).waitFor();
  assert.deepEqual(page.errors, []);
});

test("the manual's example joins and moves from `npm pack`, with no bundler and with Vite", async (t) => {
  const rig = new Rig(t);
  await rig.dev("--world field");
  const html = readFileSync(path.join(ROOT, "bindings/web/README.md"), "utf8").match(/```html\n(.*?)```/s)[1];
  assert.ok(html.trim().split("\n").length < 25);
  const project = path.join(rig.folder, "project");
  mkdirSync(project);
  rig.write("project/package.json", "{}");
  const packed = await run("npm", ["pack", "--silent", "--ignore-scripts", path.join(ROOT, "bindings/web")], {
    cwd: project,
  });
  await run("npm", ["install", "--offline", packed.stdout.trim()], { cwd: project });
  const moves = async (url, prepare) => {
    const page = await rig.page("about:blank");
    await prepare?.(page);
    await page.goto(url);
    const distanceM = await distanceFromStart(rig);
    await until("a walk", async () => (await distanceM()) > 2);
    assert.deepEqual(page.errors, []);
    await page.close();
  };
  rig.write("project/index.html", html);
  await moves(await rig.site(project));

  rig.write("project/index.html", html.replace(/<script type="importmap">.*?<\/script>/s, ""));
  const vite = await import(path.join(ROOT, "examples/browser/node_modules/vite/dist/node/index.js"));
  await vite.build({ root: project, logLevel: "error" });
  const site = await rig.site(path.join(project, "dist"));
  await moves(site);

  const port = Number((await freeAddress()).split(":")[1]);
  const options = { host: "127.0.0.1", port, proxy: { "/login": site } };
  const server = await (await vite.createServer({ root: project, logLevel: "error", server: options })).listen();
  t.after(() => server.close());
  await moves(`http://127.0.0.1:${port}`);
});

test("a crowd is in view in every tier, and the page draws the far one as instances", async (t) => {
  const rig = new Rig(t);
  const { http } = await rig.dev("--world field:30 --bots 40 --crowd-limit 4");
  const player = await rig.player({ crowds: true });
  const look = () =>
    player.evaluate(() => {
      const { count, ids, tiers, positions, kinds } = client.figures;
      const isExact = (index) => client.entities.get(Number(ids[index]))?.pose.position.x === positions[3 * index];
      const isSound = [...tiers].every((tier, index) => tier < 2 === isExact(index) && kinds[index] === 0);
      return { count, tiers: [...new Set(tiers)].sort(), isSound, farthestM: Math.max(...positions.map(Math.abs)) };
    });
  const { isSound, farthestM } = await until("a crowd", async () => {
    const seen = await look();
    return seen.count === 40 && seen.tiers.length === 3 && seen;
  });
  assert.ok(isSound && farthestM > 5 && farthestM < 18, `${isSound}, ${farthestM} m`);

  const page = await rig.page(`http://${http}/play/`);
  await page.evaluate(() => {
    const { prototype } = WebGL2RenderingContext;
    const draw = prototype.drawElementsInstanced;
    prototype.drawElementsInstanced = function (...parts) {
      window.instances = parts[4];
      draw.apply(this, parts);
    };
  });
  await page.getByText("41 in view").waitFor({ state: "attached" });
  await until("instances", () => page.evaluate(() => window.instances >= 30));
  assert.deepEqual(page.errors, []);
});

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

// The page that plays a recording.

import assert from "node:assert/strict";
import path from "node:path";
import test from "node:test";
import { freeAddress, Rig, until } from "./rig.js";

/** Records three bots, and a player who joins after them and is kicked. */
async function record(rig, name) {
  const { http, kill } = await rig.dev("--world field:30 --bots 3");
  const players = async () => (await rig.admin("players")).players;
  await until("the bots", async () => (await players()).length === 3);
  const guest = await rig.page(`http://${http}/play/?name=${encodeURIComponent(name)}`);
  await guest.locator("#notice").waitFor({ state: "hidden" });
  const { character_id, zone } = await until(name, async () => (await players()).find((it) => it.name === name));
  await rig.admin("kick", String(character_id));
  await until("the kick", async () => (await players()).length === 3);
  await guest.close();
  const file = path.join(rig.folder, "recording");
  await rig.admin("record", zone, "--out", file, "--for", "4s");
  kill();
  return file;
}

/** The page's clock is the test's from here on, so the result does not depend on how busy the machine is. */
function framesInHalfASecond(page) {
  return page.evaluate(async () => {
    const paint = window.requestAnimationFrame.bind(window);
    const seek = document.getElementById("seek");
    let nowMs = await new Promise(paint);
    const waiting = [];
    window.requestAnimationFrame = (callback) => waiting.push(callback);
    const advance = async (ms) => {
      while (waiting.length === 0) await new Promise(paint);
      waiting.pop()((nowMs += ms));
      await new Promise(paint);
    };
    await advance(0);
    const first = seek.valueAsNumber;
    document.getElementById("play").click();
    for (let step = 0; step < 5; step++) await advance(100);
    document.getElementById("play").click();
    const frames = seek.valueAsNumber - first;
    window.requestAnimationFrame = paint;
    paint(waiting.pop());
    return frames;
  });
}

test("a recording is paused, sought, slowed and followed, and the page says when its server is gone", async (t) => {
  const rig = new Rig(t);
  const [file, address] = [await record(rig, "<i>Zoë"), await freeAddress()];
  const server = rig.start(`replay ${file} --web ${address}`);
  const get = async (route) => (await fetch(`http://${address}/recording${route}`)).json();
  const { frames, reel, hz, cause, players } = await until("the replay", () => get("").catch(() => {}));
  const frameAt = async (index) => (await get(`/reels/${Math.floor(index / reel)}`))[index % reel];
  const page = await rig.page(`http://${address}/`, { page: { viewport: { width: 390, height: 720 } } });
  const says = (text) => page.getByText(text, { exact: true }).waitFor();
  const shows = async (index) => says(`Tick ${(await frameAt(index)).tick}`);
  const seek = (index) => page.locator("#seek").fill(String(index));

  await until("play", async () => Number(await page.locator("#seek").inputValue()) > 0);
  assert.ok((await page.locator("#cause").textContent()).includes(cause));
  await page.keyboard.press("ArrowRight");
  await says("Play");
  await seek(reel);
  await shows(reel);
  await page.keyboard.press("ArrowLeft");
  await shows(reel - 1);

  for (const speed of [0.25, 1]) {
    await seek(0);
    await shows(0);
    await page.getByLabel("Speed").selectOption(String(speed));
    const played = await framesInHalfASecond(page);
    assert.ok(Math.abs(played - (hz * speed) / 2) <= 1, `${played} frames at ${speed}x`);
  }
  await page.getByLabel("Speed").selectOption("8");
  await page.keyboard.press("Space");
  await shows(frames - 1);
  await says("Play");

  const guest = players.find(({ name }) => name === "<i>Zoë");
  await page.getByLabel("Player to follow").selectOption(guest.id);
  await shows(guest.frame);
  const [, , position] = (await frameAt(guest.frame)).entities.find(([id]) => id === guest.id);
  await says(`<i>Zoë is at ${position.map((metres) => metres.toFixed(1)).join(", ")}`);
  await seek(frames - 1);
  await says("<i>Zoë has left");

  server.kill();
  await server.exit;
  await seek(0);
  await page.getByText(/the server is gone/).waitFor();
  assert.deepEqual([await page.locator("i").count(), page.errors], [0, []]);
});

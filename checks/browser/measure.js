// Measures the package in Chromium, with a release binary. Usage: node checks/browser/measure.js

import path from "node:path";
import { freeze, plays, Rig, ROOT, run, until } from "./rig.js";

const IN_VIEW = 128;
const AWAY_MS = 20_000;

async function size() {
  const { stdout } = await run("npm", ["pack", "--dry-run", "--json", "--ignore-scripts"], {
    cwd: path.join(ROOT, "bindings/web"),
  });
  console.log(`the package: ${(JSON.parse(stdout)[0].size / 1024).toFixed(0)} KiB compressed`);
}

/** The page's clock has steps of 0.1 ms, so the mean is exact and the percentile is not. */
async function update(rig) {
  await rig.dev(`--world field:30 --bots ${IN_VIEW}`);
  const page = await rig.player();
  await plays(page);
  await until("the crowd", () => page.evaluate((count) => client.entities.size >= count, IN_VIEW));
  const spans = await page.evaluate(async () => {
    const [spans, controls] = [[], window.controls];
    window.controls = null;
    while (spans.length < 1_200) {
      const [ms, start] = [await new Promise(requestAnimationFrame), performance.now()];
      client.update(controls(ms));
      spans.push(performance.now() - start);
    }
    return spans.sort((a, b) => a - b);
  });
  const [mean, p99] = [spans.reduce((sum, span) => sum + span) / spans.length, spans[0.99 * spans.length]];
  const inView = await page.evaluate(() => client.entities.size);
  console.log(
    `update with ${inView} in view: mean ${mean.toFixed(2)} ms, p99 ${p99.toFixed(1)} ms, most ${spans.at(-1).toFixed(1)} ms`,
  );
}

/** From the tab's return until the server has moved the player again. */
async function comeBack(rig, transport, isFrozen) {
  await rig.dev("--world field");
  const page = await rig.player({ transports: [transport] });
  await plays(page, 90);
  const controls = await page.evaluateHandle(() => window.controls);
  await page.evaluate(() => (window.controls = null));
  await plays(page, 60);
  await (isFrozen ? freeze(page, AWAY_MS) : page.waitForTimeout(AWAY_MS));
  const start = performance.now();
  await page.evaluate(async (controls) => {
    const before = client.stats.distanceM;
    window.controls = controls;
    while (client.stats.distanceM === before) await new Promise(requestAnimationFrame);
  }, controls);
  const how = isFrozen ? "frozen" : "without frames";
  console.log(
    `${transport}, 20 s ${how}: plays on after ${(performance.now() - start).toFixed(0)} ms, ${rig.logins} login`,
  );
}

async function withRig(work, ...rest) {
  const rig = new Rig();
  await work(rig, ...rest).finally(() => rig.end());
}

await size();
await withRig(update);
const cases = ["webtransport", "websocket"].flatMap((transport) =>
  [false, true].map((isFrozen) => [transport, isFrozen]),
);
await Promise.all(cases.map((each) => withRig(comeBack, ...each)));

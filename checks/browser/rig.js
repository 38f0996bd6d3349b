// Servers, a Chromium and pages for one test, all on loopback. Everything is ended with the test.

import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import net from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

export const ROOT = path.resolve(import.meta.dirname, "../..");
export const WASM = path.join(ROOT, "target/wasm32-unknown-unknown/web/examples");
export const run = promisify(execFile);
const BINARY = process.env.TICKMESH_TEST_BINARY ?? path.join(ROOT, "target/release/tickmesh");
const TYPES = { ".js": "text/javascript", ".html": "text/html" };

/** Polls until there is something. The limit only ends a test that would hang. */
export async function until(what, probe) {
  for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** An address whose port is free for both TCP and UDP. */
export async function freeAddress() {
  const [tcp, udp] = [net.createServer().listen(0, "127.0.0.1"), createSocket("udp4")];
  await once(tcp, "listening");
  const { port } = tcp.address();
  const isFree = await once(udp.bind(port, "127.0.0.1"), "listening").catch(() => false);
  await Promise.all([tcp, udp].map((socket) => new Promise((resolve) => socket.close(resolve))));
  return isFree ? `127.0.0.1:${port}` : freeAddress();
}

export class Rig {
  folder = mkdtempSync(path.join(tmpdir(), "tickmesh-browser-"));
  logins = 0;
  #cleanups = [() => rmSync(this.folder, { recursive: true, force: true })];
  #environment = { TICKMESH_SECRET: randomBytes(32).toString("hex"), TICKMESH_CACHE: this.folder };
  #browser;

  /** `test` is node:test's context. */
  constructor(test) {
    test?.after(() => this.end());
  }

  async end() {
    for (const cleanup of this.#cleanups.reverse()) await cleanup();
  }

  /** Starts the binary. It ends by itself, even if this process is killed. */
  start(words) {
    const child = spawn("timeout", ["300", BINARY, ...words.split(" ")], {
      env: { PATH: process.env.PATH, ...this.#environment },
      stdio: "ignore",
      detached: true,
    });
    const exit = once(child, "exit");
    const signal = (name) => child.exitCode === null && child.signalCode === null && process.kill(-child.pid, name);
    this.#cleanups.push(() => (signal("SIGKILL"), exit));
    return { exit, kill: () => signal("SIGKILL"), terminate: () => child.kill("SIGTERM") };
  }

  async service(words) {
    const http = await freeAddress();
    const service = { http, ...this.start(`${words} --http ${http}`) };
    await until(words, async () => (await fetch(`http://${http}/readyz`).catch(() => {}))?.ok);
    return service;
  }

  async dev(flags) {
    this.control = await freeAddress();
    return this.service(`dev --data ${this.folder}/data --udp 127.0.0.1:0 --grpc ${this.control} ${flags}`);
  }

  /** Control and two zone servers, on a database of their own. */
  async cluster(world) {
    const [server, name] = [process.env.TICKMESH_TEST_DATABASE, `tickmesh_test_${randomBytes(6).toString("hex")}`];
    await run("psql", [server, "-c", `CREATE DATABASE ${name}`]);
    this.#cleanups.push(() => run("psql", [server, "-c", `DROP DATABASE ${name} WITH (FORCE)`]));
    const shared = `--world ${world} --database ${server.replace(/[^/]*$/, name)}`;
    this.control = await freeAddress();
    await this.service(`control ${shared} --grpc ${this.control}`);
    await Promise.all([0, 1].map(() => this.service(`zone ${shared} --control ${this.control} --grpc 127.0.0.1:0`)));
  }

  gateway(flags = "--web 127.0.0.1:0") {
    return this.service(`gateway --control ${this.control} --udp 127.0.0.1:0 ${flags}`.trim());
  }

  async admin(...words) {
    const { stdout } = await run(BINARY, ["admin", "--control", this.control, "--json", ...words], { env: {} });
    return JSON.parse(stdout);
  }

  write(name, text) {
    writeFileSync(path.join(this.folder, name), text);
    return path.join(this.folder, name);
  }

  /** Passes TCP on, and no UDP. */
  async forwardTcp(from, to) {
    const server = net.createServer((near) => {
      const far = net.connect({ host: "127.0.0.1", port: to.split(":")[1], noDelay: true });
      near.setNoDelay().pipe(far).pipe(near);
      [near, far].forEach((socket) => socket.on("error", () => {}));
    });
    await once(server.listen(from.split(":")[1], "127.0.0.1"), "listening");
    this.#cleanups.push(() => server.close());
  }

  /** A studio's site: a folder's files, an empty page, and a token at /login. */
  async site(folder = ROOT) {
    const server = createServer(async (request, response) => {
      const { pathname } = new URL(request.url, "http://site");
      const file = path.join(folder, pathname === "/" ? "index.html" : pathname);
      response.setHeader("content-type", TYPES[path.extname(file)] ?? "application/octet-stream");
      if (pathname !== "/login") return response.end(existsSync(file) ? readFileSync(file) : "");
      this.logins++;
      response.end((await this.admin("token", "ada", "ada").catch(() => ({}))).token);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.#cleanups.push(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${server.address().port}`;
  }

  /** The name elsewhere.test is loopback too, and no other resolves. */
  async page(url, options = {}) {
    if (!this.#browser) {
      const folders = process.env.PATH.split(path.delimiter);
      const executablePath = folders.map((folder) => path.join(folder, "chromium")).find(existsSync);
      const rules = "MAP elsewhere.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
      const args = [`--host-resolver-rules=${rules}`, "--no-proxy-server", "--enable-unsafe-swiftshader"];
      this.#browser = await chromium.launch({ executablePath, args, ...options.launch });
      this.#cleanups.push(() => this.#browser.close());
    }
    const page = await this.#browser.newPage({ viewport: { width: 640, height: 400 }, ...options.page });
    page.setDefaultTimeout(90_000);
    page.errors = [];
    page.on("pageerror", (error) => page.errors.push(error.message));
    await page.goto(url);
    return page;
  }

  /** A page with the package's `client`, which walks in circles, and with the names of the events that it has `seen`. */
  async player(options = {}, host = "127.0.0.1") {
    const page = await this.page((await this.site()).replace("127.0.0.1", host));
    await page.evaluate(async (options) => {
      const { Client } = await import("/bindings/web/dist/index.js");
      window.client = new Client({ token: () => fetch("/login").then((answer) => answer.text()), ...options });
      window.seen = [];
      for (const name of ["joined", "restarted", "resumed", "worldChanged", "disconnected"]) {
        client.on(name, () => seen.push(name));
      }
      window.controls = (ms) => ({ forward: 1, yaw: ms / 600, buttons: Number(ms % 1500 < 100) });
      requestAnimationFrame(function frame(ms) {
        if (window.controls) client.update(window.controls(ms));
        requestAnimationFrame(frame);
      });
    }, options);
    return page;
  }
}

/** Waits until the server has confirmed so many more predictions. Returns the client's totals. */
export async function plays(page, checks = 30) {
  const before = await page.evaluate(() => client.stats?.checks ?? 0);
  await until("play", () => page.evaluate((goal) => client.goodbye || client.stats?.checks >= goal, before + checks));
  const { goodbye, ...totals } = await page.evaluate(() => ({
    ...client.stats,
    ...client.status,
    goodbye: client.goodbye?.message,
  }));
  if (goodbye) throw new Error(goodbye);
  return totals;
}

/** Stops all of a page's scripts for a time, as a phone does to a tab that is out of sight. */
export async function freeze(page, ms) {
  const session = await page.context().newCDPSession(page);
  await session.send("Debugger.enable");
  await session.send("Debugger.pause");
  await sleep(ms);
  await session.send("Debugger.disable");
}

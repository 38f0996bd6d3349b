// The npm package's sockets on a network that has stalled. The browser's side of each is a stand-in.

import assert from "node:assert/strict";
import test from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { OPEN } from "../../bindings/web/dist/sockets.js";

const ADDRESS = { websocket: "ws://gateway.test", webtransport: "https://gateway.test", certificateHashes: [] };
const upTo = (count) => Array.from({ length: count }, (_, number) => number);
/** 128 bytes, each of which is its number. */
const datagram = (number) => new Uint8Array(128).fill(number);

test("with 4 KiB unsent over WebSocket, datagrams are dropped until those have gone", () => {
  const sent = [];
  let unsentBytes = 0;
  globalThis.WebSocket = class {
    static OPEN = 1;
    readyState = 1;
    get bufferedAmount() {
      return unsentBytes;
    }
    send(bytes) {
      unsentBytes += bytes.length;
      sent.push(bytes[0]);
    }
  };
  const socket = OPEN.websocket(ADDRESS, () => {});
  for (const number of upTo(100)) socket.send(datagram(number));
  assert.equal(unsentBytes, 4096);

  unsentBytes = 0;
  socket.send(datagram(100));
  assert.deepEqual(sent, [...upTo(32), 100]);
});

// Browsers have one name for the limit or the other.
for (const limit of ["HighWaterMark", "MaxBufferedDatagrams"]) {
  test(`with 64 datagrams unsent over WebTransport, more are dropped until those have gone (${limit})`, async () => {
    const sent = [];
    let recover;
    const stall = new Promise((resolve) => (recover = resolve));
    const write = (bytes) => stall.then(() => sent.push(bytes[0]));
    const datagrams = {
      [`incoming${limit}`]: 1,
      [`outgoing${limit}`]: 1,
      maxDatagramSize: 1200,
      readable: new ReadableStream(),
      createWritable: () => new WritableStream({ write }, { highWaterMark: datagrams[`outgoing${limit}`] }),
    };
    globalThis.WebTransport = class {
      datagrams = datagrams;
      incomingUnidirectionalStreams = new ReadableStream();
      closed = new Promise(() => {});
    };
    const socket = OPEN.webtransport(ADDRESS, () => {});
    assert.equal(datagrams[`incoming${limit}`], 64, "the browser was not told how many may wait for the page");
    for (const number of upTo(100)) socket.send(datagram(number));
    await settle();
    assert.deepEqual(sent, [], "the network never stalled");

    recover();
    await settle();
    socket.send(datagram(100));
    await settle();
    assert.deepEqual(sent, [...upTo(64), 100]);
  });
}

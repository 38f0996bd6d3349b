// The two transports, each as a socket for datagrams.

import type { Transport } from "./types.js";

export type Datagram = Uint8Array<ArrayBuffer>;

export interface WebAddress {
  websocket: string;
  webtransport: string;
  certificateHashes: number[][];
}

export interface Socket {
  readonly transport: Transport;
  /** Fails if it never opens. */
  readonly opened: Promise<unknown>;
  /** Sends a datagram or drops it. */
  send(datagram: Datagram): void;
  close(): void;
}

/** Datagrams that wait for a slow frame, or for the network. */
const QUEUE = 64;
/** With more unsent, the connection has stalled. The next datagram repeats the inputs of one that is dropped. */
const STALLED_BYTES = 4096;

const ignore = (): void => {};

function openWebSocket(address: WebAddress, receive: (datagram: Datagram) => void): Socket {
  const socket = new WebSocket(address.websocket);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => receive(new Uint8Array(data));
  return {
    transport: "websocket",
    opened: new Promise((resolve, reject) => {
      socket.onopen = resolve;
      socket.onclose = () => reject(new Error(`${address.websocket} did not open`));
    }),
    send(datagram) {
      if (socket.readyState === WebSocket.OPEN && socket.bufferedAmount < STALLED_BYTES) socket.send(datagram);
    },
    close: () => socket.close(),
  };
}

async function forEach<T>(stream: ReadableStream<T>, take: (item: T) => void): Promise<void> {
  const reader = stream.getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) take(read.value);
}

function openWebTransport(address: WebAddress, receive: (datagram: Datagram) => void): Socket {
  if (typeof WebTransport === "undefined") throw new Error("this browser has none, or the page is not secure");
  const hashes = address.certificateHashes.map((hash) => ({ algorithm: "sha-256", value: new Uint8Array(hash) }));
  const session = new WebTransport(address.webtransport, hashes.length ? { serverCertificateHashes: hashes } : {});
  // The standard has renamed these, and browsers have one name or the other.
  const datagrams: WebTransportDatagramDuplexStream & { createWritable?(): WritableStream } = session.datagrams;
  for (const way of ["incoming", "outgoing"]) {
    const name = `${way}MaxBufferedDatagrams`;
    Object.assign(datagrams, { [name in datagrams ? name : `${way}HighWaterMark`]: QUEUE });
  }
  const writer = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
  const readWhole = async (stream: ReadableStream) => receive(new Uint8Array(await new Response(stream).arrayBuffer()));
  forEach(datagrams.readable, receive).catch(ignore);
  forEach(session.incomingUnidirectionalStreams, (stream) => readWhole(stream).catch(ignore)).catch(ignore);
  session.closed.catch(ignore);

  async function sendOnStream(datagram: Datagram): Promise<void> {
    const stream = (await session.createUnidirectionalStream()).getWriter();
    await Promise.all([stream.write(datagram), stream.close()]);
  }
  return {
    transport: "webtransport",
    opened: session.ready,
    send(datagram) {
      if (datagram.length > datagrams.maxDatagramSize) sendOnStream(datagram).catch(ignore);
      else if ((writer.desiredSize ?? 0) > 0) writer.write(datagram).catch(ignore);
    },
    close: () => session.close(),
  };
}

export const OPEN = { websocket: openWebSocket, webtransport: openWebTransport };

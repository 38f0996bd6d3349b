/** The standard client's WebAssembly, as gzip in base64. `build.js` writes it. */
declare const wasm: string;
export default wasm;

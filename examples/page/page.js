// Loads page.wasm, and calls it whenever the text changes.

const input = /** @type {HTMLTextAreaElement} */ (document.getElementById("input"));
const output = /** @type {HTMLElement} */ (document.getElementById("output"));

/** @typedef {{memory: WebAssembly.Memory, _initialize(): void, reserve(size: number): number, indent(): void}} Library */
/** @type {Library} */
let go;

// Views are made afresh, since memory may have grown. Addresses arrive signed.
/** @type {(address: number, length: number) => Uint8Array} */
const bytes = (address, length) => new Uint8Array(go.memory.buffer, address >>> 0, length);
const words = () => new DataView(go.memory.buffer);

/** @type {(count: number, size: number) => number} */
function noStrings(count, size) {
  words().setUint32(count >>> 0, 0, true);
  words().setUint32(size >>> 0, 0, true);
  return 0;
}

const badFile = 8;

/** As much of WASI as a library without files needs.
 * @type {Record<string, (...operands: any[]) => number>} */
const wasi = {
  args_sizes_get: noStrings,
  environ_sizes_get: noStrings,
  random_get(address, length) {
    crypto.getRandomValues(bytes(address, length));
    return 0;
  },
  clock_time_get(_clock, _precision, address) {
    words().setBigUint64(address >>> 0, BigInt(Math.round((performance.timeOrigin + performance.now()) * 1e6)), true);
    return 0;
  },
  fd_write(_file, pieces, _count, written) {
    const [address, length] = [0, 4].map((offset) => words().getUint32((pieces >>> 0) + offset, true));
    console.log(new TextDecoder().decode(bytes(address, length)));
    words().setUint32(written >>> 0, length, true);
    return 0;
  },
  proc_exit(code) {
    throw new Error(`the library exited with ${code}`);
  },
};

const page = {
  /** @type {(address: number, length: number, isError: number) => void} */
  show(address, length, isError) {
    output.className = isError ? "error" : "";
    output.textContent = new TextDecoder().decode(bytes(address, length));
  },
};

function update() {
  const text = new TextEncoder().encode(input.value);
  bytes(go.reserve(text.length), text.length).set(text);
  go.indent();
}

const system = new Proxy(wasi, { get: (calls, name) => calls[String(name)] ?? (() => badFile) });
WebAssembly.instantiateStreaming(fetch("page.wasm"), { wasi_snapshot_preview1: system, page }).then(({ instance }) => {
  go = /** @type {Library} */ (instance.exports);
  go._initialize();
  input.addEventListener("input", update);
  update();
});

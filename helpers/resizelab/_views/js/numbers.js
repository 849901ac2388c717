// Numbers as they read best, and arrays from the bytes that the kernel sends.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function digits(value, count) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "inf" : "-inf";
  const size = Math.abs(value);
  if (size === 0 || (size >= 0.01 && size < 1e6)) return String(Number(value.toPrecision(count)));
  return value.toExponential(Math.max(1, count - 4)).replace("e+", "e");
}

export const signed = (value) => (value > 0 ? "+" : "") + digits(value, 3);

// As in the kernel: matching NaNs and infinities do not differ, and any other is NaN.
export function difference(a, b) {
  if (a === b || (Number.isNaN(a) && Number.isNaN(b))) return 0;
  return Number.isFinite(a - b) ? a - b : NaN;
}

export const worse = (error, than) => !Number.isNaN(than) && !(Math.abs(error) <= Math.abs(than));
export const fromHex = (text) => Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16));
export const sizeOf = (shape) => [shape.length > 3 ? shape.at(-2) : 1, shape.at(-1)];

// A window of pixels.py, with typed arrays in place of bytes.
export function typedWindow(win, isSignal, bytesOf) {
  if (!win) return null;
  const types = { picture: isSignal ? Float32Array : Uint8Array, heat: Int8Array, values: Float64Array };
  const typed = (panel) => Object.fromEntries(Object.entries(panel).map(([key, v]) => [key, new types[key](bytesOf(v))]));
  return { ...win, panels: new Map(Object.entries(win.panels).map(([name, panel]) => [name, typed(panel)])) };
}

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
// The spatial part of an index or a shape, filled up to three axes.
export const zyx = (index, missing = 0) => [missing, missing, ...index.slice(2)].slice(-3);
export const sizeOf = (shape) => zyx(shape, 1).slice(1);

// The inverse of `to_buffers` in buffers.py.
export function fromBuffers(text, buffers) {
  const types = { uint8: Uint8Array, int8: Int8Array, float64: Float64Array };
  return JSON.parse(text, (_, value) => (Number.isInteger(value?.buffer) ? new types[value.dtype](buffers[value.buffer]) : value));
}

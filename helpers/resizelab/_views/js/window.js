const copyOf = (view) => view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);

function typedWindow(win, line, bytesOf) {
  if (!win) return null;
  const types = { picture: line ? Float32Array : Uint8Array, error: Float32Array, values: Float64Array, coarse: Uint16Array, patch: Uint32Array };
  const typed = (panel) => Object.fromEntries(Object.entries(panel).map(([k, v]) => [k, new types[k](bytesOf(v))]));
  const panels = Object.fromEntries(Object.entries(win.panels).map(([name, p]) => [name, typed(p)]));
  return { ...win, panels };
}


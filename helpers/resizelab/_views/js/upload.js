// A file picker that also takes a file dropped anywhere on the explorer. The file goes in acknowledged pieces,
// because the server drops a single message of over 10 MB without a word.
const PIECE = 2 << 20;

function render({ model, el }) {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-button widget-button",
    title: "Choose an image, or drop one on the explorer",
    onclick: () => input.click(),
  });
  button.style.width = "100%";
  button.style.margin = "0";
  let current = null;
  const sendFrom = async (offset) => {
    const { file, id } = current ?? {};
    button.textContent = file ? `${Math.floor((100 * offset) / (file.size || 1))}%` : "Upload…";
    if (!file) return;
    const piece = await file.slice(offset, offset + PIECE).arrayBuffer();
    model.send({ id, name: file.name, size: file.size, offset }, undefined, piece.byteLength ? [piece] : []);
  };
  const start = (file) => {
    current = file ? { file, id: String(Math.random()) } : null;
    input.value = "";
    sendFrom(0);
  };
  model.on("msg:custom", ({ id, next }) => id === current?.id && (next === null ? start(null) : sendFrom(next)));
  input.onchange = () => start(input.files[0]);
  const abort = new AbortController();
  const dropped = (event) => {
    if (!event.dataTransfer?.types.includes("Files") || !event.target.closest?.(".rl-explorer")?.contains(el)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "drop") start(event.dataTransfer.files[0]);
  };
  for (const type of ["dragover", "drop"]) window.addEventListener(type, dropped, { capture: true, signal: abort.signal });
  el.append(input, button);
  start(null);
  return () => abort.abort();
}

export default { render };

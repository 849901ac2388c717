// A file picker that may also take a file dropped anywhere on its view. The file goes in acknowledged pieces,
// because the server drops a single message of over 10 MB without a word.
const PIECE = 2 << 20;

function render({ model, el }) {
  const { label, tip, drops } = model.get("options");
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-button widget-button",
    title: tip,
    onclick: () => input.click(),
  });
  button.style.width = "100%";
  button.style.margin = "0";
  let current = null;
  const sendFrom = async (offset) => {
    const { file, id } = current ?? {};
    button.textContent = file ? `${Math.floor((100 * offset) / (file.size || 1))}%` : label;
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
    if (!event.dataTransfer?.types.includes("Files") || event.target.closest?.(".rl-root") !== el.closest(".rl-root")) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "drop") start(event.dataTransfer.files[0]);
  };
  for (const type of drops ? ["dragover", "drop"] : []) window.addEventListener(type, dropped, { capture: true, signal: abort.signal });
  el.append(input, button);
  start(null);
  return () => abort.abort();
}

export default { render };

// A file picker that may also take a file dropped anywhere on its view. The file goes in acknowledged pieces,
// because the server drops a single message of over 10 MB without a word.
import { button, make } from "./dom.js";
import { connect, follow } from "./kernel.js";

const PIECE = 2 << 20;

function render({ model, el }) {
  const kernel = connect(model);
  const [label, tip, drops] = ["label", "tip", "drops"].map((trait) => model.get(trait));
  const input = make("input", { type: "file", hidden: true, onchange: () => send(input.files[0]) });
  const picker = Object.assign(button(label, tip, () => input.click()), { className: "jupyter-button widget-button rl-upload" });
  const refusal = make("span", { className: "rl-message", role: "alert" });
  let current = null; // a newer file takes over
  const send = async (file) => {
    current = file;
    input.value = "";
    for (let offset = 0; offset !== null && current === file; ) {
      picker.textContent = `${Math.floor((100 * offset) / (file.size || 1))}%`;
      const piece = await file.slice(offset, offset + PIECE).arrayBuffer();
      offset = await kernel.ask("piece", () => ({ name: file.name, size: file.size, offset }), piece.byteLength ? [piece] : []);
    }
    picker.textContent = label;
  };
  const dropped = (event) => {
    if (!event.dataTransfer?.types.includes("Files") || event.target.closest?.(".rl-root") !== el.closest(".rl-root")) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "drop") send(event.dataTransfer.files[0]);
  };
  for (const type of drops ? ["dragover", "drop"] : []) kernel.listen(type, dropped);
  el.append(input, picker, refusal);
  follow(model, {
    message(text) {
      refusal.textContent = text;
      if (text) refusal.scrollIntoView({ block: "nearest" });
    },
  });
  return kernel.close;
}

export default { render };

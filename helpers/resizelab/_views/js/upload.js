// A button that sends a file to upload.py. The file goes in acknowledged pieces, because the server drops a single
// message of over 10 MB without a word.
import { button, make, span } from "./dom.js";

const PIECE = 2 << 20;

export class Uploader {
  refusal = make("div", { className: "rl-message", role: "alert" });
  file = null; // a newer one takes over

  // `kind` tells the kernel what the file is for.
  constructor(kernel, kind, label, tip) {
    Object.assign(this, { kernel, kind, label });
    this.input = make("input", { type: "file", hidden: true, onchange: () => this.send(this.input.files[0]) });
    this.picker = button(label, tip, () => this.input.click());
    this.element = span("rl-upload", this.input, this.picker);
  }

  async send(file) {
    this.file = file;
    this.input.value = this.refusal.textContent = "";
    let answer = 0; // the offset of the next piece; then null, or why the file is refused
    while (typeof answer === "number" && this.file === file) {
      const offset = answer;
      this.picker.textContent = `${Math.floor((100 * offset) / (file.size || 1))}%`;
      const piece = await file.slice(offset, offset + PIECE).arrayBuffer();
      answer = await this.kernel.ask(this.kind, () => ({ name: file.name, size: file.size, offset }), piece.byteLength ? [piece] : []);
    }
    this.picker.textContent = this.label;
    if (typeof answer !== "string") return;
    this.refusal.textContent = answer;
    this.refusal.scrollIntoView({ block: "nearest" });
  }

  // Of a file that is dropped anywhere on the view around this element.
  takeDrops(element) {
    const dropped = (event) => {
      if (!event.dataTransfer?.types.includes("Files") || event.target.closest?.(".rl-root") !== element.closest(".rl-root")) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.type === "drop") this.send(event.dataTransfer.files[0]);
    };
    for (const type of ["dragover", "drop"]) this.kernel.listen(type, dropped);
  }
}

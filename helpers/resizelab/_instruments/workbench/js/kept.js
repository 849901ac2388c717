// The edits that a cell keeps. They go into its metadata as they are typed, so they outlast the kernel and the outputs.
// Each is { op, source, controls, line }, under a key that starts with that of the workbench that made it.
import { findView, notebookOf } from "../../../_views/js/notebook.js";

// Where a text first leaves torch's, and how many of its lines torch's does not have.
export function firstChange(torchs, source) {
  const [theirs, ours] = [torchs, source].map((text) => text.split("\n"));
  const index = ours.findIndex((line, k) => line !== theirs[k]);
  if (index < 0) return `ends at line ${ours.length}`;
  const more = ours.slice(index + 1).filter((line) => !theirs.includes(line)).length;
  return `line ${index + 1}${more ? ` and ${more} more` : ""}: ${ours[index].trim()}`;
}

export class KeptEdits {
  cell = null;
  own = {}; // in a front end that lets a widget write no metadata

  constructor(model, el) {
    this.model = model;
    this.el = el;
  }

  get holder() {
    this.cell ??= findView(this.model, this.el.closest(".jp-OutputArea")?.querySelector(".rl-dead")?.dataset.mark)?.cell;
    return this.cell ?? notebookOf(this.model);
  }

  // By their keys, the newest last.
  get all() {
    return { ...(this.holder ? this.holder.getMetadata("resizelab") : this.own) };
  }

  // With no edit, the key is dropped.
  put(key, edit) {
    const others = Object.entries(this.all).filter(([other]) => other !== key);
    const edits = edit ? [...others, [key, edit]] : others;
    this.own = Object.fromEntries(edits);
    this.holder?.setMetadata("resizelab", edits.length ? this.own : undefined);
  }

  // Under a new key, in the place of any with the same text.
  putAside(key, edit) {
    for (const [other, { source }] of Object.entries(this.all)) if (source === edit.source) this.put(other, null);
    this.put(key, edit);
  }
}

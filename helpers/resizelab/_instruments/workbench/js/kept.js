// The edits that a cell keeps. They go into its metadata as they are typed, so they outlast the kernel and the outputs.
// Each is { op, source, controls, line, time }, under a key that starts with that of the workbench that made it.
import { findView, notebookOf } from "../../../_views/js/notebook.js";

// Where a text first leaves torch's, and how many of its lines torch's does not have.
export function firstChange(torchs, source) {
  const [theirs, ours] = [torchs, source].map((text) => text.split("\n"));
  const index = ours.findIndex((line, k) => line !== theirs[k]);
  if (source === torchs) return "torch's own text";
  if (index < 0) return `ends at line ${ours.length}`;
  const more = ours.slice(index + 1).filter((line) => !theirs.includes(line)).length;
  return `line ${index + 1}${more ? ` and ${more} more` : ""}: ${ours[index].trim()}`;
}

// In milliseconds. An edit that an older release kept has it at the end of its key, or not at all.
export const timeOf = (key, edit) => edit.time ?? Number(key.match(/ (\d{13})$/)?.[1] ?? 0);

let own = {}; // in a front end that lets a widget write no metadata

export class KeptEdits {
  cell = null;

  constructor(model, el) {
    this.model = model;
    this.el = el;
  }

  get holder() {
    this.cell ??= findView(this.model, this.el.closest(".jp-OutputArea")?.querySelector(".rl-dead")?.dataset.mark)?.cell;
    return this.cell ?? notebookOf(this.model);
  }

  // By their keys, in no order: saving a notebook sorts them.
  get all() {
    return { ...(this.holder ? this.holder.getMetadata("resizelab") : own) };
  }

  // With no edit, the key is dropped.
  put(key, edit) {
    const others = Object.entries(this.all).filter(([other]) => other !== key);
    const edits = edit ? [...others, [key, edit]] : others;
    own = Object.fromEntries(edits);
    this.holder?.setMetadata("resizelab", edits.length ? own : undefined);
  }
}

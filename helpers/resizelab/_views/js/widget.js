// The panels as a widget, with the kernel as their source.
import { markStale } from "./dom.js";
import { connect } from "./kernel.js";
import { unpack } from "./numbers.js";
import { Viewer } from "./viewer.js";

const copyOf = (view) => view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);
const asNumbers = (found) => found && Object.fromEntries(Object.entries(found).map(([name, texts]) => [name, texts.map(Number)]));

function render({ model, el }) {
  const kernel = connect(model);
  let [scene, frame, changes, selected] = [null, null, {}, null];
  // A question about a pixel must not overtake the selection that it is about.
  const about = async (kind, y, x, name) => {
    if (kernel.isWaiting("select")) await selected;
    return kernel.ask(kind, () => ({ y, x, name }));
  };
  const viewer = new Viewer(el, {
    select(more, cells) {
      Object.assign(changes, more);
      selected = kernel.ask("select", () => {
        const question = { changes, cells };
        changes = {};
        return question;
      });
    },
    values: (y, x) => about("values", y, x).then(asNumbers),
    input: (y, x) => about("input", y, x).then(asNumbers),
    inspect: (y, x, name) => about("inspect", y, x, name),
    steps: () => kernel.ask("steps"),
  });
  viewer.root.classList.add("rl-live");
  const update = () => {
    const [newScene, newFrame, isFirst] = [model.get("scene"), model.get("frame"), !scene];
    markStale(viewer.root, model.get("stale"));
    if (viewer.parts.message.textContent !== model.get("message")) viewer.parts.message.textContent = model.get("message");
    if (!newFrame.text || newFrame === frame || newFrame.version !== newScene.version) return;
    [scene, frame] = [newScene.version === scene?.version ? scene : newScene, newFrame];
    viewer.show(scene, ...unpack(frame.text, frame.buffers.map(copyOf)));
    if (isFirst && scene.reveal) setTimeout(() => el.closest(".rl-explorer")?.scrollIntoView({ block: "start" }), 100);
  };
  for (const trait of ["frame", "scene", "stale", "message"]) model.on(`change:${trait}`, update);
  update();
  return kernel.close;
}

export default { render };

// The panels as a widget, with the kernel as their source.
import { markStale } from "./dom.js";
import { connect } from "./kernel.js";
import { fromBuffers } from "./numbers.js";
import { showOpened, sightKeeper } from "./sight.js";
import { Viewer } from "./viewer.js";

const copyOf = (view) => view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);
const asNumbers = (found) => found && Object.fromEntries(Object.entries(found).map(([name, texts]) => [name, texts.map(Number)]));

function render({ model, el }) {
  const kernel = connect(model);
  const bringIntoSight = sightKeeper(kernel, el);
  let scene = null;
  let frame = null;
  let changes = {}; // to the selection, which the kernel has yet to hear of
  let selected = null; // settles once it has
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
    open: (key) => kernel.ask("open", () => ({ key })).then(() => showOpened(el)),
  });
  viewer.root.classList.add("rl-live");
  el.classList.add("rl-viewer-widget");
  const update = () => {
    const newScene = model.get("scene");
    const newFrame = model.get("frame");
    markStale(viewer.root, model.get("stale"));
    viewer.root.ariaBusy = model.get("busy");
    if (viewer.parts.message.textContent !== model.get("message")) viewer.parts.message.textContent = model.get("message");
    if (!newFrame.text || newFrame === frame || newFrame.version !== newScene.version) return;
    if (newScene.version !== scene?.version) scene = newScene;
    if (!frame) setTimeout(bringIntoSight);
    frame = newFrame;
    viewer.show(scene, ...fromBuffers(frame.text, frame.buffers.map(copyOf)));
  };
  for (const trait of ["frame", "scene", "stale", "busy", "message"]) model.on(`change:${trait}`, update);
  update();
  return kernel.close;
}

export default { render };

// The controls that hold a call. Each shows a trait of controls.py, which decides what may be chosen.
import { button, div, labelled, make } from "./dom.js";
import { connect, follow } from "./kernel.js";
import { Uploader } from "./upload.js";

// By their traits, in the order shown. Each has a label, and perhaps more properties of its element.
const FIRST = {
  image: ["image"],
  mode: ["mode"],
  backend: ["backend", { title: "What torch.compile compiles with" }],
  by: ["output", { title: "Give the output's size, or a scale_factor" }],
  amount: ["", { title: "Height×width, or one number for every axis. Press Enter." }],
};
const MORE = {
  align_corners: ["align_corners"],
  antialias: ["antialias"],
  requires_grad: ["requires_grad"],
  dynamic: ["dynamic shapes"],
  recompute: ["recompute_scale_factor"],
  dtype: ["dtype"],
  memory: ["memory format"],
  device: ["device"],
  grad_mode: ["grad mode"],
  shape: ["pattern size", { title: "One, two or three axes: 64, 500x400 or 8x32x32" }],
  options: ["Inductor options", { title: "A dict", placeholder: "{'cpp.simdlen': 1}" }],
  path: ["path", { title: "An image, .npy or .pt file on the kernel's machine", placeholder: "~/photo.jpg" }],
};
const FOR_COMPILES = ["backend", "dynamic", "options"];

// A menu, a box or a field, by the kind of its trait.
function controlFor(model, name, [label, properties]) {
  const isBox = typeof model.get(name) === "boolean";
  const isMenu = name in model.get("menus");
  const held = isBox ? "checked" : "value";
  const control = isMenu ? make("select") : make("input", { type: isBox ? "checkbox" : "text", spellcheck: false, autocomplete: "off" });
  Object.assign(control, { name, ariaLabel: label }, properties);
  control.onchange = () => {
    model.set(name, control[held]);
    model.save_changes();
  };
  const offer = (menus) => {
    control.replaceChildren(...menus[name].map((choice) => make("option", { value: choice }, choice)));
    control.value = model.get(name);
  };
  follow(model, { ...(isMenu && { menus: offer }), [name]: (value) => (control[held] = value) });
  return control;
}

function render({ model, el }) {
  const kernel = connect(model);
  const isExplorer = model.get("is_explorer");
  const controls = {};
  const row = (specifications) => {
    const offered = Object.entries(specifications).filter(([name]) => isExplorer || !FOR_COMPILES.includes(name));
    for (const [name, specification] of offered) controls[name] = controlFor(model, name, specification);
    return div("rl-tools rl-controls", ...offered.map(([name, [label]]) => labelled(label, controls[name])));
  };
  const [first, rest] = [row(FIRST), row(MORE)];
  const image = new Uploader(kernel, "image", "Upload…", "Choose an image, or drop one here");
  const theirs = new Uploader(kernel, "theirs", "Their output…", "Upload a result that was made elsewhere, and find the resize that made it");
  image.takeDrops(el);

  let showsAll = false;
  const more = button("More", "The other options", () => {
    showsAll = !showsAll;
    update();
  });
  more.className = "rl-more";
  const update = () => {
    const isIdle = { shape: !model.get("has_shape"), options: model.get("backend") !== "inductor" };
    for (const [name, control] of Object.entries(controls)) {
      control.disabled = isIdle[name] || model.get("forbidden").includes(name);
      if (name in MORE) control.parentElement.hidden = !showsAll && !model.get("unusual").includes(name) && !(name === "path" && control.value);
    }
    theirs.element.hidden = !showsAll;
    rest.hidden = [...rest.children].every((child) => child.hidden);
    more.ariaExpanded = showsAll;
    controls.amount.ariaLabel = model.get("by");
    controls.image.title = model.get("image") === "photo" ? `The photo: ${model.get("credit")}` : model.get("image");
  };

  controls.image.parentElement.after(image.element);
  first.append(more);
  if (isExplorer) rest.append(theirs.element);
  const root = div("rl rl-form", first, image.refusal, rest, theirs.refusal);
  root.onchange = () => [image, theirs].forEach((uploader) => (uploader.refusal.textContent = ""));
  el.append(root);
  for (const trait of ["forbidden", "unusual", "has_shape", "backend", "by", "image"]) model.on(`change:${trait}`, update);
  update();
  return kernel.close;
}

export default { render };

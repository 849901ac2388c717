// A lesson's live figure in a page: its controls choose among pictures that were drawn beforehand.
import { div, make, menu } from "./dom.js";

export function mountFrames(element, { controls, start, frames }) {
  const [image, note] = [make("img", { style: "max-width:100%" }), div("rl-note")];
  let setting = start;
  const inputs = controls.map(({ name, options, slides }, k) => {
    const slider = make("input", { type: "range", min: 0, max: options.length - 1, ariaLabel: name });
    slider.oninput = () => choose(k, Number(slider.value));
    return slides ? slider : menu(name, [...options.entries()], start[k], (index) => choose(k, index));
  });
  // With many settings, the page has only those that differ from the first in one control.
  function choose(k, index) {
    setting = [setting.with(k, index), start.with(k, index), start].find((option) => frames[option.join()]);
    const { png, label } = frames[setting.join()];
    Object.assign(image, { src: png ? `data:image/png;base64,${png}` : "data:,", alt: label, hidden: !png });
    note.textContent = png ? "" : label;
    inputs.forEach((input, j) => (input[controls[j].slides ? "value" : "selectedIndex"] = setting[j]));
  }
  element.append(div("rl", div("rl-tools", ...inputs.map((input, k) => make("label", {}, controls[k].name, input))), image, note));
  choose(0, start[0]);
}

// A lesson's live figure in a page: its controls choose among pictures that were drawn beforehand, one for each setting.
import { div, make, menu } from "../../../_views/js/dom.js";

export function mount(element, { controls, frames }) {
  const image = make("img", { style: "max-width:100%" });
  const note = div("rl-note");
  const setting = controls.map(({ start }) => start);
  const choose = (k, index) => {
    setting[k] = index;
    const { webp, label } = frames[setting.reduce((at, i, j) => at * controls[j].options.length + i, 0)];
    Object.assign(image, { src: `data:image/webp;base64,${webp}`, alt: label, hidden: !webp });
    note.textContent = webp ? "" : label;
  };
  const inputs = controls.map(({ name, options, slides, start }, k) => {
    if (!slides) return make("label", {}, name, menu(name, [...options.entries()], start, (index) => choose(k, index)));
    const slider = make("input", { type: "range", max: options.length - 1, value: start, ariaLabel: name });
    const value = make("output", {}, options[start]);
    slider.oninput = () => {
      value.textContent = options[slider.value];
      choose(k, Number(slider.value));
    };
    return make("label", {}, name, slider, value);
  });
  element.append(div("rl", div("rl-tools", ...inputs), image, note));
  choose(0, setting[0]);
}

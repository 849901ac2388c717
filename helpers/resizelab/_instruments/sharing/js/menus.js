// An explorer's menus in a page. Each of `choices` is a `Choice` of menus.py, and the first is the saved one.
import { div, make, menu, replaceKeepingFocus, span } from "../../../_views/js/dom.js";

const isSame = (a, b) => Object.keys(a).every((name) => a[name] === b[name]);

// `choose` is called with the number of a choice.
export function menuRow(choices, choose) {
  const row = div("rl-tools rl-controls");
  const saved = choices[0].shown;
  const held = `This page holds ${saved.image} in every mode and backend, and the patterns in ${saved.mode} with ${saved.backend}.`;
  const show = (current) => {
    const { asked, shown, options } = choices[current];
    const labelled = (name) => {
      const leadsTo = (option) => (option === shown[name] ? current : choices.findIndex((other) => isSame(other.asked, { ...asked, [name]: option })));
      const select = menu(name, options[name].map((option) => [option, option]), shown[name], (option) => show(leadsTo(option)));
      options[name].forEach((option, k) => (select.options[k].disabled = leadsTo(option) < 0));
      return make("label", {}, name, select);
    };
    replaceKeepingFocus(row, [...Object.keys(shown).map(labelled), span("rl-note", held)]);
    choose(current);
  };
  show(0);
  return row;
}

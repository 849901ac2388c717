// The buttons for the questions that take further runs (why.py), with their progress and answer.
import { button, copyButton, div, make } from "./dom.js";
import { connect } from "./kernel.js";

function render({ model, el }) {
  const kernel = connect(model);
  const ask = (title) => kernel.ask("question", () => ({ title }));
  const buttons = model.get("titles").map((title) => button(title, "", () => ask(title)));
  for (const element of buttons) element.className = "jupyter-button widget-button";
  const [words, answer] = [make("span", { role: "status" }), div("rl-answer")];
  const progress = div("rl rl-tools", make("progress"), words, button("Cancel", "", () => ask("")));
  const selectAll = () => getSelection().selectAllChildren(answer.querySelector("pre"));
  const copy = div("rl rl-tools", copyButton("Copy the report", () => model.get("text"), selectAll));
  el.append(div("rl-asking", div("rl-questions", ...buttons), progress, copy, answer));
  const update = () => {
    progress.style.display = model.get("busy") ? "" : "none";
    copy.style.display = model.get("text") ? "" : "none";
    words.textContent = model.get("progress");
  };
  // The kernel escapes every value in it (markup.py).
  const show = () => (answer.innerHTML = model.get("html"));
  for (const trait of ["busy", "progress", "text"]) model.on(`change:${trait}`, update);
  model.on("change:html", () => {
    show();
    if (model.get("html")) answer.scrollIntoView({ block: "nearest" });
  });
  update();
  show();
  return kernel.close;
}

export default { render };

const NOT_FINITE = 255;
const EXACT = 32;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false && child !== ""));
  return element;
}
const div = (className, ...children) => make("div", { className }, ...children);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rgb = (colour) => `rgb(${colour.join(",")})`;

function table([head, ...rows]) {
  const row = (cells, tag) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const body = make("tbody", {}, ...rows.map((cells) => row(cells, "td")));
  return div("rl-scroll", make("table", {}, make("thead", {}, row(head, "th")), body));
}

function digits(value, count) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "inf" : "-inf";
  const size = Math.abs(value);
  if (size === 0 || (size >= 0.01 && size < 1e6)) return String(Number(value.toPrecision(count)));
  return value.toExponential(Math.max(1, count - 4)).replace("e+", "e");
}
const signed = (value) => (value > 0 ? "+" : "") + digits(value, 3);

// As in the kernel: matching NaNs and infinities do not differ, and any other is NaN.
function difference(a, b) {
  if (a === b || (a !== a && b !== b)) return 0;
  return Number.isFinite(a - b) ? a - b : NaN;
}
const worse = (error, than) => than === than && !(Math.abs(error) <= Math.abs(than));


// The explorer's controls: which quantity, variants and n are drawn, and which point is read out.
// Text from the table enters the page only as text nodes, never as HTML.

// How many variants and values of n are chosen at first. Each of their curves has a colour of its own.
const FIRST_VARIANTS = 4;
const FIRST_NS = description.variants.length > 1 ? 2 : 4;
const drawable = description.quantities.filter(({ parts }) => !parts.text);
const state = {
  point: null, // the columns that say which point a row is
  lines: [], // for each variant and each of its n, the rows by ascending size
  places: { map: [], curves: [] }, // where each canvas has drawn its points
  row: 0, // the point that is read out
  isPinned: false,
};

function byId(id) {
  return document.getElementById(id);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function linesByVariant({ variant, n, x }) {
  const rows = Array.from(n.keys()).sort((a, b) => variant[a] - variant[b] || n[a] - n[b] || x[a] - x[b]);
  const lines = description.variants.map(() => []);
  for (const row of rows) {
    const own = lines[variant[row]];
    if (!own.length || n[own.at(-1)[0]] !== n[row]) own.push([]);
    own.at(-1).push(row);
  }
  return lines;
}

/** Fills a fieldset with a checkbox for each value. Up to `count` are ticked, evenly spaced. */
function offer(id, values, count, text) {
  const step = (values.length - 1) / (count - 1);
  const ticked = Array.from({ length: count }, (_, i) => Math.round(i * step));
  values.forEach((value, i) => {
    const box = element("input", { type: "checkbox", value, checked: ticked.includes(i) });
    byId(id).append(element("label", {}, box, text(value)));
  });
  byId(id).hidden = values.length < 2;
}

function chosen(id) {
  return new Set(Array.from(byId(id).querySelectorAll(":checked"), (box) => Number(box.value)));
}

/** A sweep of one size has its curves drawn against n. */
function hasOneSize() {
  return state.point.x.every((x) => x === state.point.x[0]);
}

function chosenCurves() {
  const ns = chosen("ns");
  const curves = [...chosen("variants")].flatMap((variant) => {
    const [lines, name] = [state.lines[variant], description.variants[variant]];
    if (hasOneSize()) return [{ rows: lines.flat(), label: name }];
    return lines
      .filter((rows) => ns.has(state.point.n[rows[0]]))
      .map((rows) => ({ rows, label: [`n = ${countText(state.point.n[rows[0]])}`, name].filter(Boolean).join(", ") }));
  });
  return curves.map((curve, i) => ({ ...curve, colour: COLOURS[i % COLOURS.length] }));
}

function legendEntry(background, text) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = background;
  return element("span", {}, swatch, text);
}

async function draw() {
  const { point } = state;
  const quantity = drawable[byId("quantity").value];
  const columns = quantity ? await load(quantity.parts) : { value: point.n.map(() => NaN) };
  if (quantity !== drawable[byId("quantity").value]) return; // Another was chosen meanwhile.
  const lines = state.lines[byId("variant").value];
  const values = columns.lower ?? columns.value;
  const { places, range } = drawMap(byId("map"), point, lines, values);
  const hasGaps = places.some(({ row }) => !Number.isFinite(values[row]) && point.status[row] !== "failed");
  const shades = `${columns.lower ? "lower end, " : ""}${tickText(range.low)} to ${tickText(range.high)}`;
  const gradient = `linear-gradient(to right, ${VIRIDIS.map((colour) => `rgb(${colour})`)})`;
  byId("map-legend").replaceChildren(
    range.isEmpty ? "" : legendEntry(gradient, shades + (range.isLog ? " (log scale)" : "")),
    hasGaps ? legendEntry(NO_VALUE, point.status.includes("missing") ? "no value yet" : "no finite value") : "",
    point.status.includes("failed") ? legendEntry(FAILED, "failed") : "",
  );
  const curves = chosenCurves();
  const [xs, xLabel] = hasOneSize() ? [point.n, "n"] : [point.x, description.axis];
  state.places = {
    map: places,
    curves: drawCurves(byId("curves"), xs, xLabel, curves, columns, quantity?.label ?? ""),
  };
  byId("curves-legend").replaceChildren(
    ...curves.filter(({ label }) => label).map(({ colour, label }) => legendEntry(colour, label)),
    columns.upper ? element("span", {}, "Dashed lines are upper ends.") : "",
  );
  markPoint();
}

function markPoint() {
  for (const [id, places] of Object.entries(state.places)) {
    const place = places.find(({ row }) => row === state.row);
    const ring = byId(`${id}-ring`);
    ring.hidden = !place;
    if (place) Object.assign(ring.style, { left: `${place.x}px`, top: `${place.y}px` });
  }
}

function pointText(row) {
  const { x, size, n, variant } = state.point;
  const scaled = description.axis === "c" && `c = ${numberText(x[row])}`;
  const parts = [scaled, `size = ${numberText(size[row])}`, `n = ${countText(n[row])}`];
  return [...parts, description.variants[variant[row]]].filter(Boolean).join(", ");
}

function valueRow(quantity, columns, row) {
  const text = quantityText(columns, row);
  if (!text) return "";
  const note = element("span", { className: "note" }, noteText(columns, row));
  const value = element("td", {}, element("span", { className: "value" }, text), " ", note);
  const line = element("tr", {}, element("th", { title: quantity.name }, quantity.label), value);
  line.dataset.name = quantity.name;
  return line;
}

function mixtureTable(label, atoms) {
  if (!atoms.length) return "";
  const line = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  const caption = element("caption", {}, `${label}: ${atoms.length} atom${atoms.length > 1 ? "s" : ""}`);
  return element("table", {}, caption, line("th", ["atom", "count"]), ...atoms.map((atom) => line("td", atom)));
}

async function readOut(row) {
  state.row = row;
  markPoint();
  const loadAll = (items) => Promise.all(items.map(({ parts }) => load(parts)));
  const [quantities, mixtures, { failure }] = await Promise.all([
    loadAll(description.quantities),
    loadAll(description.mixtures),
    load({ failure: description.failure }),
  ]);
  if (row !== state.row) return; // The pointer has moved on.
  byId("point").textContent = pointText(row);
  byId("problem").textContent = state.point.status[row] === "missing" ? "Not computed yet." : failure[row];
  byId("values").replaceChildren(...description.quantities.map((each, i) => valueRow(each, quantities[i], row)));
  byId("mixtures").replaceChildren(
    ...description.mixtures.map(({ label }, i) => mixtureTable(label, mixtureTexts(mixtures[i], row))),
  );
}

/** Reads out the point nearest to the pointer. On the map, it is taken from the nearest n. */
function pointAt(event) {
  const isMap = event.target.id === "map";
  const distance = ({ x, y }) => Math.hypot(x - event.offsetX, (y - event.offsetY) * (isMap ? 1e6 : 1));
  const places = state.places[event.target.id];
  if (places.length) readOut(places.reduce((a, b) => (distance(b) < distance(a) ? b : a)).row);
}

function pin(isPinned) {
  state.isPinned = isPinned;
  byId("release").hidden = !isPinned;
}

/** Moves to the neighbouring size or n. This reaches points that lie closer together than pixels. */
function moveByKey(event) {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] }[event.key];
  if (!move) return;
  event.preventDefault();
  pin(true);
  const lines = state.lines[state.point.variant[state.row]];
  const line = lines[lines.findIndex((rows) => rows.includes(state.row)) + move[1]];
  if (line) readOut(line[line.indexOf(nearestSize(line)) + move[0]] ?? state.row);
}

/** Of these rows, the one whose size is nearest to that of the point read out. */
function nearestSize(rows) {
  const distance = (row) => Math.abs(state.point.x[row] - state.point.x[state.row]);
  return rows.reduce((a, b) => (distance(b) < distance(a) ? b : a));
}

/** Keeps the same size and n in view, so that variants can be compared at a point. */
function changeVariant() {
  const { n } = state.point;
  const lines = state.lines[byId("variant").value];
  readOut(nearestSize(lines.find((rows) => n[rows[0]] === n[state.row]) ?? lines.at(-1)));
}

async function download({ file, block }) {
  const href = URL.createObjectURL(await unpack(block).blob());
  element("a", { href, download: file }).click();
}

async function start() {
  state.point = await load(description.point);
  state.lines = linesByVariant(state.point);
  drawable.forEach(({ label }, i) => byId("quantity").add(new Option(label, i)));
  description.variants.forEach((label, i) => byId("variant").add(new Option(label, i)));
  byId("quantity").parentElement.hidden = !drawable.length;
  byId("variant").parentElement.hidden = description.variants.length < 2;
  offer("variants", [...description.variants.keys()], FIRST_VARIANTS, (i) => description.variants[i]);
  offer("ns", hasOneSize() ? [] : [...new Set(state.point.n)].sort((a, b) => a - b), FIRST_NS, countText);
  for (const each of description.downloads) {
    byId("downloads").append(element("button", { onclick: () => download(each) }, `Download ${each.file}`));
  }
  for (const canvas of [byId("map"), byId("curves")]) {
    canvas.addEventListener("pointermove", (event) => state.isPinned || pointAt(event));
    canvas.addEventListener("click", (event) => {
      pin(true);
      pointAt(event);
    });
    canvas.addEventListener("keydown", moveByKey);
  }
  byId("release").addEventListener("click", () => pin(false));
  byId("variant").addEventListener("change", changeVariant);
  byId("explorer").addEventListener("change", draw);
  addEventListener("resize", draw);
  byId("explorer").hidden = false;
  await draw();
  const rows = state.lines[0].flat();
  await readOut(rows.findLast((row) => state.point.status[row] === "ok") ?? rows[0]);
  performance.mark("explorer ready");
}

start();

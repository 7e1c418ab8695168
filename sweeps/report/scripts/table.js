// Reads the table that explorer.py embeds in the page, and writes its values as text.
// The numbers arrive rounded in their safe direction. They are printed in full here, and never rounded again.
"use strict";

const description = JSON.parse(document.getElementById("description").textContent);
const loadedColumns = new Map();

/** The content of an embedded block, as a Response from which bytes or JSON can be read. */
function unpack(block) {
  const characters = atob(document.getElementById(`block-${block}`).textContent);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** A column's numbers, with NaN for null, or its texts. */
async function readColumn(column) {
  const numbers = new Float64Array(await unpack(column.numbers).arrayBuffer());
  if (column.texts === undefined) return numbers;
  const texts = await unpack(column.texts).json();
  return Array.from(numbers, (code) => texts[code]);
}

/** An object of columns in place of an object of their descriptions. Each column is read only once. */
async function load(parts) {
  const entries = Object.entries(parts).map(async ([name, column]) => {
    if (!loadedColumns.has(column)) loadedColumns.set(column, readColumn(column));
    return [name, await loadedColumns.get(column)];
  });
  return Object.fromEntries(await Promise.all(entries));
}

/** The shortest text that identifies a number. */
function numberText(value) {
  if (Number.isNaN(value)) return "–";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "-∞";
  const magnitude = Math.abs(value);
  return magnitude && (magnitude < 1e-4 || magnitude >= 1e7) ? value.toExponential() : String(value);
}

function countText(count) {
  return count.toLocaleString("en-US");
}

/** One row of a quantity: a bracket, an estimate with its error, or a plain value. Empty if it has none. */
function quantityText(columns, row) {
  if (columns.text) return columns.text[row] ?? "";
  if (Number.isNaN((columns.lower ?? columns.value)[row])) return "";
  if (columns.lower) return `[${numberText(columns.lower[row])}, ${numberText(columns.upper[row])}]`;
  const error = columns.error?.[row];
  return numberText(columns.value[row]) + (error ? ` ± ${numberText(error)}` : "");
}

/** Whether a row's value is proven, and how it was obtained. */
function noteText(columns, row) {
  const proven = { True: "proven", False: "not proven" }[columns.proven?.[row]];
  const methods = ["lower", "upper"].map((end) => {
    const method = columns[`${end}_method`]?.[row];
    return method && `${end} end: ${method}`;
  });
  return [proven, columns.kind?.[row], columns.method?.[row], ...methods].filter(Boolean).join("; ");
}

/** A row's mixture, as the text of each atom and of its count. */
function mixtureTexts({ counts, countEnds, atoms, atomEnds }, row) {
  const ownCounts = counts.subarray(countEnds[row - 1] ?? 0, countEnds[row]);
  const coordinates = atoms.subarray(atomEnds[row - 1] ?? 0, atomEnds[row]);
  const dimension = coordinates.length / ownCounts.length;
  return Array.from(ownCounts, (count, i) => {
    const atom = Array.from(coordinates.subarray(i * dimension, (i + 1) * dimension), numberText).join(", ");
    return [dimension > 1 ? `(${atom})` : atom, countText(count)];
  });
}

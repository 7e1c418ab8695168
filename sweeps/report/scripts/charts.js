// The explorer's map and curves, drawn on canvases. Each drawing function returns where it put its points.

// Okabe and Ito's palette, as in the figures, and stops of the colour map viridis.
const COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999933"];
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const SHADES = Array.from({ length: 256 }, (_, i) => {
  const place = (i / 256) * (VIRIDIS.length - 1);
  const [from, to] = VIRIDIS.slice(Math.floor(place));
  return `rgb(${from.map((channel, k) => Math.round(channel + (place % 1) * (to[k] - channel)))})`;
});
const NO_VALUE = "#ddd";
const FAILED = "#a33f00";
const MARGIN = { left: 58, right: 14, top: 8, bottom: 38 };
const MAX_MARKERS = 80; // on one curve

/** The least and the greatest finite value, and whether a log axis suits them: none is negative. */
function extent(values) {
  let [low, high, leastPositive] = [Infinity, -Infinity, Infinity];
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
    if (value > 0) leastPositive = Math.min(leastPositive, value);
  }
  if (low > high) return { low: 0, high: 1, isLog: false, isEmpty: true };
  const isLog = low >= 0 && high >= 10 * leastPositive;
  return { low: isLog ? leastPositive : low, high, isLog };
}

/** A function from values to the range `start` to `end`, with a share `padding` of room at each end. */
function scale({ low, high, isLog }, start, end, padding) {
  const transform = isLog ? Math.log10 : (value) => value / 2; // halved, so that a difference cannot overflow
  const [first, last] = [transform(low), transform(high)];
  const place = (value) => {
    const share = last > first ? (transform(value) - first) / (last - first) : 0.5 + 0 * value;
    return start + (end - start) * (padding + (1 - 2 * padding) * share);
  };
  return Object.assign(place, { ticks: ticks(low, high, isLog) });
}

function ticks(low, high, isLog) {
  if (low === high) return [low];
  const [first, last] = isLog ? [Math.log10(low), Math.log10(high)] : [low, high];
  const rough = last / 5 - first / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = isLog ? Math.ceil(rough) : unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  const places = Array.from({ length: 7 }, (_, i) => (Math.ceil(first / step) + i) * step);
  return places.filter((place) => place <= last).map((place) => (isLog ? 10 ** place : place));
}

function tickText(value) {
  const short = Number(value.toPrecision(4));
  return (Math.abs(short) >= 1e5 ? short.toExponential() : numberText(short)).replace("e+", "e");
}

/** Clears a canvas and draws its axes. Returns its context, its scales and the edges of the plot. */
function frame(canvas, xExtent, yExtent, xLabel, yLabel, padding) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const [left, right] = [MARGIN.left, width - MARGIN.right];
  const [top, bottom] = [MARGIN.top, height - MARGIN.bottom];
  const [x, y] = [scale(xExtent, left, right, padding), scale(yExtent, bottom, top, padding)];
  Object.assign(context, { font: "12px system-ui, sans-serif", fillStyle: "#222", strokeStyle: "#888" });
  context.strokeRect(left, top, right - left, bottom - top);
  Object.assign(context, { textAlign: "center", textBaseline: "top" });
  for (const tick of x.ticks) {
    context.fillRect(x(tick), bottom, 1, 4);
    context.fillText(tickText(tick), x(tick), bottom + 6);
  }
  context.fillText(xLabel, (left + right) / 2, bottom + 22);
  context.save();
  context.rotate(-Math.PI / 2);
  context.fillText(yLabel, -(top + bottom) / 2, 0, bottom - top);
  context.restore();
  Object.assign(context, { textAlign: "right", textBaseline: "middle" });
  for (const tick of y.ticks) {
    context.fillRect(left - 4, y(tick), 4, 1);
    context.fillText(tickText(tick), left - 6, y(tick));
  }
  return { context, x, y, left, right, top, bottom };
}

/** The whole pixels at which cells around these centres meet, from `start` to `end`. */
function cellEdges(centres, start, end) {
  return [start, ...centres.slice(1).map((centre, i) => (centres[i] + centre) / 2), end].map(Math.round);
}

/**
 * Draws a cell for each point, coloured by `values`. `lines` holds the rows of each n, by ascending n and size.
 * Returns the row and the centre of each cell, and the extent of the colours.
 */
function drawMap(canvas, point, lines, values) {
  const rows = lines.flat();
  const [xExtent, yExtent, range] = [point.x, point.n, values].map((all) => extent(rows.map((row) => all[row])));
  const { context, x, y, left, right, top, bottom } = frame(canvas, xExtent, yExtent, description.axis, "n", 0.04);
  const shade = scale(range, 0, SHADES.length - 1, 0);
  const heights = lines.map((line) => y(point.n[line[0]]));
  const yEdges = cellEdges(heights, bottom, top);
  const cells = [];
  lines.forEach((line, j) => {
    const centres = line.map((row) => x(point.x[row]));
    const xEdges = cellEdges(centres, left, right);
    line.forEach((row, i) => {
      const [width, height] = [xEdges[i + 1] - xEdges[i], yEdges[j] - yEdges[j + 1]];
      cells.push({ row, x: centres[i], y: heights[j] });
      if (!width || !height) return;
      const colour = Number.isFinite(values[row]) && SHADES[Math.max(0, Math.round(shade(values[row])))];
      context.fillStyle = colour || (point.status[row] === "failed" ? FAILED : NO_VALUE);
      context.fillRect(xEdges[i], yEdges[j + 1], width, height);
    });
  });
  return { places: cells, range };
}

/** Draws a quantity against `xs`. Each curve has `rows` and a `colour`. A bracket's upper end is dashed. */
function drawCurves(canvas, xs, xLabel, curves, columns, label) {
  const values = columns.lower ?? columns.value;
  const rows = curves.flatMap((curve) => curve.rows);
  const ends = [values, columns.upper].filter(Boolean);
  const yExtent = extent(ends.flatMap((end) => rows.map((row) => end[row])));
  const plot = frame(canvas, extent(rows.map((row) => xs[row])), yExtent, xLabel, label, 0.04);
  const { context, x, y } = plot;
  const places = [];
  for (const { rows, colour } of curves) {
    Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.4 });
    for (const end of ends) {
      context.setLineDash(end === values ? [] : [5, 3]);
      context.beginPath();
      let isJoined = false; // A point without a value leaves a gap.
      for (const row of rows) {
        const place = { row, x: x(xs[row]), y: y(end[row]) };
        const isDrawn = Number.isFinite(place.y);
        if (isDrawn) {
          context[isJoined ? "lineTo" : "moveTo"](place.x, place.y);
          places.push(place);
          if (rows.length <= MAX_MARKERS) drawMarker(plot, place, end[row], columns.error?.[row]);
        }
        isJoined = isDrawn;
      }
      context.stroke();
    }
  }
  return places;
}

function drawMarker({ context, y, top, bottom }, place, value, error) {
  context.fillRect(place.x - 1.5, place.y - 1.5, 3, 3);
  if (error > 0) {
    const [high, low] = [Math.max(top, y(value + error)), Math.min(bottom, y(value - error) || bottom)];
    context.fillRect(place.x - 0.5, high, 1, low - high);
  }
}

// Small charts: SVG axes and marks, over a canvas where there are too many marks for SVG.

const INK = "var(--ink)", MUTED = "var(--muted)", ACCENT = "var(--accent)", WARM = "var(--warm)";
const DARK = matchMedia("(prefers-color-scheme: dark)");

const byId = (id) => document.getElementById(id);
const listen = (selector, type, listener) =>
  document.querySelectorAll(selector).forEach((element) => element.addEventListener(type, listener));
const colourOf = (place) => PALETTE.colours[place % PALETTE.colours.length];
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const sum = (values) => values.reduce((a, b) => a + b, 0);
/** The present value of a colour of the style sheet, for a canvas. */
const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const tickPercent = (share) => `${figure(100 * share)}%`;
const IN_THOUSANDS = new Intl.NumberFormat("en", { maximumSignificantDigits: 15 });
function figure(value, digits = 4) {
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return (+value.toPrecision(digits)).toExponential().replace("+", "");
  const whole = size >= 10 ** digits;
  return IN_THOUSANDS.format(whole ? Math.round(value) : +value.toPrecision(digits));
}

/** Shares that add to 1, as whole percentages that add to 100: the largest remainders round up. */
function wholePercents(shares) {
  const wholes = shares.map((share) => Math.floor(100 * share + 1e-9)), left = (i) => 100 * shares[i] - wholes[i];
  for (const i of [...shares.keys()].sort((a, b) => left(b) - left(a)).slice(0, 100 - sum(wholes))) wholes[i]++;
  return wholes.map((whole, i) => (whole || !shares[i] ? `${whole}%` : "<1%"));
}

/** Elements, whose children may be strings: those become text, never markup. */
const html = (tag, ...rest) => filled(document.createElement(tag), ...rest);
const svg = (tag, ...rest) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);
function filled(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function labelled(place, text) {
  const marker = html("i", { class: `marker c${place % PALETTE.colours.length} s${place % PALETTE.shapes.length}` });
  return html("span", { class: "labelled" }, marker, html("bdi", {}, text));
}

/** The least and greatest of the values, moved apart by a share of their range. */
function extent(values, margin = 0.05) {
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  const room = (high - low) * margin || (high === low ? Math.abs(low) * 0.05 || 0.5 : 0);
  return [low - room, high + room];
}

/** The domain of a curve of losses. It spans half the highest at least, so that noise looks small. */
function lossDomain(losses) {
  const [low, high] = extent(losses, 0.2);
  return losses.some((loss) => loss < 0) ? [low, high] : [clamp(low, 0, high / 2), high];
}

/** About `count` round values in the axis's domain. */
function roundTicks({ domain: [low, high], whole, log }, count) {
  if (log) {
    const leads = Math.log10(high / low) * 3 > count + 1 ? [1, 3] : [1, 2, 5];
    const all = [1, 10, 100, 1000, 10000].flatMap((power) => leads.map((lead) => lead * power));
    return all.filter((tick) => low <= tick && tick <= high);
  }
  const rough = Math.max((high - low) / count, whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((lead) => lead * power * 1.3 >= rough);
  const first = Math.ceil(low / step - 1e-9), last = Math.floor(high / step + 1e-9);
  return Array.from({ length: last - first + 1 }, (_, i) => +((first + i) * step).toPrecision(15));
}

function scale({ domain, log }, from, to) {
  const [bend, unbend] = log ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = domain.map(bend);
  const pixel = (value) => from + ((bend(value) - low) / (high - low)) * (to - from);
  pixel.invert = (at) => unbend(low + ((at - from) / (to - from)) * (high - low));
  return pixel;
}

// A mark is a function from a chart's frame to SVG elements.
const stroked = (colour, dashed, width) => ({
  fill: "none",
  style: `stroke: ${colour}`,
  "stroke-width": width,
  "stroke-linejoin": "round",
  "stroke-dasharray": dashed ? "4 4" : "none",
});

function line(xs, ys, { colour = ACCENT, dashed = false, name } = {}) {
  const mark = ({ x, y }) => {
    const points = xs.map((value, i) => `${x(value).toFixed(1)},${y(ys[i]).toFixed(1)}`).join(" ");
    return svg("polyline", { points, ...stroked(colour, dashed, dashed ? 1.5 : 2) });
  };
  const style = `color: ${colour}; border-top-style: ${dashed ? "dashed" : "solid"}`;
  mark.key = name && html("span", { class: "labelled" }, html("span", { class: "stroke", style }), name);
  return mark;
}

function dots(xs, ys, { colour = ACCENT, radius = 4, opacity = 1, name } = {}) {
  const mark = ({ x, y }) => xs.map((value, i) => svg("circle", { cx: x(value), cy: y(ys[i]), r: radius, opacity, style: `fill: ${colour}` }));
  mark.key = name && html("span", { class: "labelled" }, html("i", { class: "marker s0", style: `background: ${colour}` }), name);
  return mark;
}

const box = (x0, x1, y0, y1, { colour = ACCENT, opacity = 1 } = {}) => ({ x, y }) =>
  svg("path", { d: `M${x(x0)},${y(y0)}H${x(x1)}V${y(y1)}H${x(x0)}Z`, opacity, style: `fill: ${colour}` });

/** An upright line with its name at the top, or `row` lines lower. */
const rule = (value, text, { colour = MUTED, dashed = true, row = 0 } = {}) => ({ x, left, right, top, bottom }) => {
  const at = x(value), flipped = at + 8 * text.length > right && at - left > right - at;
  const place = { x: at + (flipped ? -5 : 5), y: top + 10 + 15 * row, "text-anchor": flipped ? "end" : "start" };
  return [
    svg("path", { d: `M${at},${top}V${bottom}`, ...stroked(colour, dashed, 1) }),
    svg("text", { ...place, class: "tag", style: `fill: ${colour}` }, text),
  ];
};

/**
 * Draw a chart in `host`, and again whenever its width or the theme changes. Call again to change it.
 *
 * x, y     {title, domain: [low, high], format?, whole?, log?, ticks?: (count) => values}
 * height   in pixels, or a function of the host's width
 * aspect   in place of height: the frame's width over its height
 * label    its accessible name
 * paint    (context, frame) => draws on a canvas under the marks, in the frame's pixels
 *
 * Returns the frame: the scales `x` and `y`, and `left`, `right`, `top`, `bottom`.
 */
function chart(host, spec) {
  if (!host.spec) {
    const redraw = () => chart(host, host.spec);
    new ResizeObserver(() => host.clientWidth !== host.drawnAt && requestAnimationFrame(redraw)).observe(host);
    DARK.addEventListener("change", redraw);
    host.classList.add("chart");
    host.append(html("canvas", { hidden: "" }), svg("svg"), html("div", { class: "legend" }));
  }
  Object.assign(host, { spec, drawnAt: host.clientWidth });
  const { label, marks = [], paint } = spec;
  const [canvas, picture, legend] = host.children;
  const { frame, parts, height } = axes(spec, Math.max(host.clientWidth, 200));
  filled(picture, { height, ...(label ? { role: "img", "aria-label": label } : { "aria-hidden": true }) });
  picture.replaceChildren(...parts, ...marks.flatMap((mark) => mark(frame)));
  legend.replaceChildren(...marks.flatMap((mark) => mark.key || []));
  if (paint) paint(fitted(canvas, frame), frame);
  return (host.frame = frame);
}

function axes({ x, y, paint, aspect, height: wanted = 240 }, width) {
  const CHARACTER = 7; // about the width of one, in pixels
  const LINE = 14;
  const ticksOf = (axis, count) =>
    (axis.ticks?.(count) ?? roundTicks(axis, count)).map((tick) => [tick, axis.format?.(tick) ?? figure(tick, 15)]);
  const room = (ticks) => CHARACTER * Math.max(0, ...ticks.map(([, text]) => text.length));

  const rough = aspect ? width / aspect : (wanted.call?.(null, width) ?? wanted);
  const down = ticksOf(y, Math.max(3, rough / 60)), side = wrapped(y.title, (rough - 50) / CHARACTER);
  const left = 12 + LINE * side.length + room(down), right = width - 8, foot = wrapped(x.title, (right - left) / CHARACTER);
  const top = 6, bottom = Math.round(aspect ? top + (right - left) / aspect : rough - 40), height = bottom + 26 + LINE * foot.length;
  const across = ticksOf(x, Math.max(2, (right - left) / Math.max(64, 1.4 * room(ticksOf(x, 5)) + 10)));
  const frame = { x: scale(x, left, right), y: scale(y, bottom, top), left, right, top, bottom };
  const ruled = (d) => svg("path", { d, ...stroked("var(--rule)", false, 1) });
  const centred = { "text-anchor": "middle" };
  const title = (lines, transform) =>
    svg("text", { class: "title", transform, ...centred }, ...lines.map((text, i) => svg("tspan", { x: 0, y: LINE * i }, text)));
  const parts = [
    ruled(`M${left},${bottom}H${right}`),
    ...down.flatMap(([tick, text]) => [
      ruled(`M${left},${frame.y(tick)}H${paint ? left - 4 : right}`),
      svg("text", { x: left - 6, y: frame.y(tick) + 4, "text-anchor": "end" }, text),
    ]),
    ...across.flatMap(([tick, text]) => [
      ruled(`M${frame.x(tick)},${bottom}v4`),
      svg("text", { x: Math.min(frame.x(tick), width + 6 - (CHARACTER * text.length) / 2), y: bottom + 17, ...centred }, text),
    ]),
    title(foot, `translate(${(left + right) / 2} ${bottom + 35})`),
    title(side, `translate(11 ${(top + bottom) / 2}) rotate(-90)`),
  ];
  return { frame, parts, height };
}

/** A text in lines of at most `most` characters, broken after a space or an underscore if one is near. */
function wrapped(text, most) {
  const width = Math.max(8, Math.floor(most)), half = width >> 1;
  return text.match(new RegExp(`.{1,${width}}$|.{${half},${width - 1}}[ _]|.{${width}}`, "gu")) ?? [""];
}

/** Lay a canvas over a frame, cleared, and give a context that draws in the frame's pixels. */
function fitted(canvas, { left, right, top, bottom }) {
  const density = Math.min(devicePixelRatio, 2), width = right - left, height = bottom - top;
  Object.assign(canvas, { hidden: false, width: width * density, height: height * density });
  canvas.style.cssText = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px`;
  const context = canvas.getContext("2d");
  context.setTransform(density, 0, 0, density, -left * density, -top * density);
  return context;
}

/** Paint one class's or cluster's marker on a canvas. */
const OUTLINES = PALETTE.shapes.map((shape) => new Path2D(shape));
function paintMarker(context, x, y, place, radius, edge, colour = colourOf(place)) {
  const outline = OUTLINES[place % OUTLINES.length];
  context.save();
  const zoom = radius / 4.4; // An outline has that radius, about (7, 7).
  context.transform(zoom, 0, 0, zoom, x - 7 * zoom, y - 7 * zoom);
  Object.assign(context, { fillStyle: colour, strokeStyle: edge, lineWidth: 1.4 / zoom, lineJoin: "round" });
  context.stroke(outline);
  context.fill(outline);
  context.restore();
}

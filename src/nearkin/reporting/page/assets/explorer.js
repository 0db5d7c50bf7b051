// The explorer's controls. A change redoes only what depends on it: the axes make a new map, the
// kind of vote a new curve, and anything else a new count.

const { explorer: ROWS, classes: CLASSES } = DATA;
const LISTED = 3; // classes and neighbours, under the map
const EVERY_K = 50; // Past this the curve has every tenth k, and those that the slider has been to.
const DAY = 864e5;

let map, lossOf, losses; // losses are by k, with holes
let pinned, pointed; // places: the one last chosen, and the one under a passing mouse
const overlay = svg("g");

function rules() {
  const vote = document.querySelector("[name=vote]:checked").value;
  const beta = vote === "softmax" ? +byId("beta").value : 0;
  return { k: +byId("k").value, byDistance: vote === "distance", balanced: byId("balance").checked, beta };
}
const unsureBelow = () => (byId("hatch").checked ? +byId("unsure").value : 0);

/** A value of an axis as the user would write it, to about a 300th of the axis. */
function written({ kind, levels, limits: [low, high] }, value, exact = false) {
  if (levels.length) return levels[clamp(Math.round(value), 0, 1)];
  if (kind === "date") return new Date(value * DAY).toISOString().slice(0, high - low > 6 ? 10 : 16).replace("T", " ");
  const step = 10 ** Math.floor(Math.log10((high - low) / 30));
  return figure(exact ? value : Math.round(value / step) * step, 12);
}

function chooseAxes() {
  const pair = ["across", "up"].map((side) => ROWS.axes[byId(side).value]);
  map = new DecisionMap(...pair, ROWS, CLASSES);
  pinned = null;
  const outside = (row) => pair.some(({ values }, side) => values[row] !== clamp(values[row], ...map.domains[side]));
  const beyond = ROWS.targets.filter((_, row) => outside(row)).length;
  const notes = [
    pair.some((axis) => axis.kind === "blend" && axis.name) &&
      "The best and second axes blend all the columns. They were fitted to these rows’ targets, which flatters the map’s score.",
    pair.some((axis) => axis.blanks) && "A blank cell is drawn at its column’s usual value.",
    map.index.rows.some((count) => count > 2) && "A larger point stands for several rows.",
    beyond && `Rows beyond the edge (${figure(beyond)}) still vote.`,
  ];
  byId("about-axes").textContent = notes.filter(Boolean).join(" ");
  lossOf = map.index.scorer(groupsInStrips(), ROWS.most, DATA.measure === "balanced_accuracy");
  chooseVote();
}

/** The rows that are left out together, in an order that starts each search beside the last. */
function groupsInStrips() {
  const [xs, ys] = [map.across.values, map.up.values], [low, high] = map.domains[0];
  const strip = (row) => Math.floor((20 * (xs[row] - low)) / (high - low));
  const rows = [...xs.keys()].sort((a, b) => strip(a) - strip(b) || ys[a] - ys[b]);
  return [...Map.groupBy(rows, (row) => ROWS.groups[row]).values()];
}

function chooseVote() {
  const now = rules();
  losses = [];
  for (let k = 1; k < ROWS.most; k += k < EVERY_K ? 1 : 10) losses[k] = lossOf({ ...now, k });
  losses[ROWS.most] = lossOf({ ...now, k: ROWS.most });
  redraw();
}

function redraw() {
  const now = rules(), look = { shade: byId("shade").checked, unsureBelow: unsureBelow() };
  byId("k-value").textContent = now.k;
  byId("beta-value").textContent = now.beta;
  byId("unsure-value").textContent = percent(look.unsureBelow, 0);
  byId("beta-row").hidden = !now.beta;
  byId("unsure-row").hidden = !look.unsureBelow;

  map.count(now);
  pinned ??= map.telling(now.k);
  const [x, y] = [map.across, map.up].map((axis, side) => ({
    title: axis.name,
    domain: map.domains[side],
    format: (tick) => written(axis, tick, true),
    ticks: !axis.name ? () => [] : axis.levels.length ? () => [0, 1] : null,
  }));
  const names = (frame) => (CLASSES?.length > 4 ? map.names(frame) : []);
  const paint = (context, frame) => map.paint(context, frame, look);
  chart(byId("map"), { x, y, aspect: ACROSS / UP, paint, marks: [names, (frame) => showPlace(frame) ?? overlay] });
  showCurve(now);
}

function showCurve(now) {
  const { k } = now, loss = (losses[k] ??= lossOf(now));
  const ks = Object.keys(losses).map(Number), known = Object.values(losses);
  byId("map-score").textContent = CLASSES ? percent(1 - loss) : figure(loss);
  chart(byId("map-curve"), {
    label: `This map’s error at each k. At k = ${k} it is ${CLASSES ? percent(loss) : figure(loss)}.`,
    height: CLASSES ? 160 : 220,
    x: { title: "k", domain: [0, ROWS.most], whole: true },
    y: { title: CLASSES ? "error" : "RMSE", domain: lossDomain(known), format: CLASSES && tickPercent },
    marks: [
      ...(DATA.k <= ROWS.most ? [rule(DATA.k, `chosen k = ${DATA.k}`)] : []),
      line(ks, known),
      dots([k], [loss], { colour: WARM, radius: 5 }),
    ],
  });
}

function showPlace(frame = byId("map").frame) {
  const place = pointed ?? pinned, now = rules(), { index } = map;
  const near = map.search(place, now.k), vote = index.vote(near, now);
  const points = [...near.points.subarray(0, index.apportion(near, now))];
  const rows = points.map((point) => index.firstRows[point]);
  overlay.replaceChildren(map.spokes(frame, place, rows, near.distances[points.length - 1]));

  const voters = points.reduce((sum, point) => sum + index.rows[point], 0);
  const where = [map.across, map.up].flatMap((axis, side) => (axis.name ? `${axis.name} = ${written(axis, place[side])}` : []));
  const who = voters > now.k ? `${figure(voters)} neighbours, some tied,` : voters > 1 ? `${voters} neighbours` : "1 neighbour";
  const says = `${who} ${voters > 1 ? "say" : "says"} `;
  const nearest = rows.slice(0, LISTED).map((row) => ROWS.lines[row]);
  const unsure = CLASSES && map.index.confidence(vote, now) * TIE < unsureBelow();
  const footnote = unsure ? html("p", {}, "Too close: a person should decide.") : html("p", { class: "note" }, `Nearest ${ROWS.unit}s: ${nearest.join(", ")}`);
  byId("place").replaceChildren(
    html("p", {}, says, html("b", {}, CLASSES ? CLASSES[vote.value] : figure(vote.value))),
    html("p", { class: "note" }, `at ${where.join(", ")}`),
    ...(CLASSES ? [classVote(vote, now), footnote] : [nearestValues(rows)]),
  );
}

function nearestValues(rows) {
  const cells = (row) => [`${ROWS.unit} ${ROWS.lines[row]}`, figure(ROWS.targets[row])].map((text) => html("td", {}, text));
  return html("table", {}, ...rows.slice(0, LISTED).map((row) => html("tr", {}, ...cells(row))));
}

function classVote(vote, now) {
  const probabilities = map.index.probabilities(vote, now);
  const ranked = vote.classes.map((label, i) => [label, probabilities[i]]);
  ranked.sort(([a, p], [b, q]) => (b === vote.value) - (a === vote.value) || q - p);
  const cells = ranked.slice(0, LISTED).flatMap(([label, p]) => [
    labelled(label, CLASSES[label]),
    html("span", { class: "bar" }, html("span", { style: `width: ${percent(p)}; background: ${colourOf(label)}` })),
    html("span", {}, percent(p, 0)),
  ]);
  return html("div", { class: "shares" }, ...cells);
}

const onMap = (place) => place.map((value, side) => clamp(value, ...map.domains[side]));
function placeUnder({ clientX, clientY }) {
  const { frame } = byId("map"), { left, top } = byId("map").getBoundingClientRect();
  return onMap([frame.x.invert(clientX - left), frame.y.invert(clientY - top)]);
}

function pick(passing, chosen = pinned) {
  [pointed, pinned] = [passing, chosen];
  showPlace();
}

function step(event) {
  const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!direction) return;
  event.preventDefault();
  const stride = event.shiftKey ? 0.1 : 0.02;
  pick(null, onMap(map.domains.map(([low, high], side) => pinned[side] + stride * direction[side] * (high - low))));
}

function chooseBestAxes() {
  byId("across").value = ROWS.axes.length - 2;
  byId("up").value = ROWS.axes.length - 1;
  chooseAxes();
}

const listen = (selector, type, listener) =>
  document.querySelectorAll(selector).forEach((element) => element.addEventListener(type, listener));
listen("#across, #up", "change", chooseAxes);
listen("#best", "click", chooseBestAxes);
listen("[name=vote], #balance", "change", chooseVote);
listen("#k, #beta, #unsure, #shade, #hatch", "input", redraw);
listen("#map", "pointermove", (event) => pick(placeUnder(event)));
listen("#map", "pointerleave", () => pick(null));
listen("#map", "click", (event) => pick(null, placeUnder(event)));
listen("#map", "keydown", step);

chooseAxes();
if (!CLASSES) {
  const ramp = html("span", { class: "ramp", style: `background: linear-gradient(90deg, ${PALETTE.ramp})` });
  const [low, high] = map.range.map((value) => html("span", { class: "faint" }, figure(value)));
  byId("key").append(html("span", { class: "scale" }, low, ramp, high));
}

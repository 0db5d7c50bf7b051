// The explorer's controls. A change redoes only what depends on it: the axes make a new map, the
// kind of vote a new curve, and anything else a new count.

const { explorer: ROWS, classes: CLASSES } = DATA;
const LISTED = 3; // classes and neighbours, under the map
const EVERY_K = 50; // Past this the curve has every tenth k, and those that the slider has been to.
const AXES = ROWS.axes.map((facts) => new Axis(facts));

let map, lossOf, losses; // losses are by k, with holes
let pinned, pointed, beforeTouch; // places: the one last chosen, the one under a passing mouse, and one to go back to
const overlay = svg("g");

function rules() {
  const vote = document.querySelector("[name=vote]:checked").value;
  const beta = vote === "softmax" ? +byId("beta").value : 0;
  return { k: +byId("k").value, byDistance: vote === "distance", balanced: byId("balance").checked, beta };
}
const unsureBelow = () => (byId("hatch").checked ? +byId("unsure").value : 0);

function chooseAxes() {
  const pair = ["across", "up"].map((side) => AXES[byId(side).value]);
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
  if (!CLASSES) showScale();
  const [x, y] = map.axes.map((axis, side) => axis.drawn(map.domains[side]));
  const names = (frame) => (CLASSES?.length > 4 ? map.names(frame, DATA.shortClasses) : []);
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

function showScale() {
  const [low, high] = map.range.map((end, side) => (map.cut[side] ? ["≤ ", "≥ "][side] : "") + figure(end));
  byId("scale").replaceChildren(low, html("span", { class: "ramp", style: `background: linear-gradient(90deg, ${PALETTE.ramp})` }), high);
}

function showPlace(frame = byId("map").frame) {
  const place = pointed ?? pinned, now = rules(), { index } = map;
  const near = map.search(place, now.k), vote = index.vote(near, now), neighbours = index.neighbours(near, now);
  const points = [...new Set(neighbours.map(({ row }) => index.pointOf[row]))];
  overlay.replaceChildren(map.spokes(frame, place, points.map((point) => index.firstRows[point]), near.distances[points.length - 1]));

  const n = neighbours.length, who = n > 1 ? `${figure(n)} neighbours${n > now.k ? ", some tied," : ""} say ` : "1 neighbour says ";
  const where = map.axes.flatMap((axis, side) => (axis.name ? `${axis.name} = ${axis.written(place[side])}` : []));
  byId("place").replaceChildren(
    html("p", {}, who, html("b", {}, CLASSES ? CLASSES[vote.value] : figure(vote.value))),
    html("p", { class: "note" }, `at ${where.join(", ")}`),
    ...(CLASSES ? [classVote(vote, now), footnote(vote, now, neighbours)] : [nearestValues(neighbours)]),
  );
}

/** The first few of some things with a `share`, and one line for all the rest, so that none is lost. */
function withRest(items, rest) {
  if (items.length <= LISTED + 1) return items;
  const others = items.slice(LISTED), share = sum(others.map((item) => item.share));
  return [...items.slice(0, LISTED), { share, ...rest(others, share) }];
}

function nearestValues(neighbours) {
  const all = neighbours.map(({ row, share }) => ({ share, name: `${ROWS.unit} ${ROWS.names[row]}`, value: ROWS.targets[row] }));
  const lines = withRest(all, (others, total) => ({
    name: `${figure(others.length)} more, on average`,
    value: sum(others.map(({ share, value }) => share * value)) / total,
  }));
  const cells = ({ name, value, share }) => [name, figure(value), percent(share)].map((text) => html("td", {}, text));
  return html("table", {}, ...lines.map((each) => html("tr", {}, ...cells(each))));
}

function classVote(vote, now) {
  const all = (now.beta ? [...CLASSES.keys()] : vote.classes).map((label) => ({ label, share: map.index.probability(label, vote, now) }));
  all.sort((a, b) => (b.label === vote.value) - (a.label === vote.value) || b.share - a.share);
  const lines = withRest(all, (others) => ({ name: `${figure(others.length)} others` }));
  const percents = wholePercents(lines.map(({ share }) => share));
  const cells = lines.flatMap(({ label, name, share }, i) => [
    name ? html("span", { class: "faint" }, name) : labelled(label, DATA.shortClasses[label]),
    html("span", { class: "bar" }, html("span", { style: `width: ${percent(share)}; background: ${name ? MUTED : colourOf(label)}` })),
    html("span", {}, percents[i]),
  ]);
  return html("div", { class: "shares" }, ...cells);
}

function footnote(vote, now, neighbours) {
  const isUnsure = map.index.probability(vote.value, vote, now) * TIE < unsureBelow();
  if (isUnsure) return html("p", {}, `Under ${percent(unsureBelow(), 0)}: a person should decide.`);
  const nearest = neighbours.slice(0, LISTED).map(({ row }) => ROWS.names[row]);
  return html("p", { class: "note" }, `Nearest, by ${ROWS.unit}: ${nearest.join(", ")}`);
}

function placeUnder({ clientX, clientY }) {
  const { frame } = byId("map"), { left, top } = byId("map").getBoundingClientRect();
  return map.snapped([frame.x.invert(clientX - left), frame.y.invert(clientY - top)]);
}

function pick(passing, chosen = pinned) {
  [pointed, pinned] = [passing, chosen];
  showPlace();
}

function step(event) {
  const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!direction) return;
  event.preventDefault();
  const stride = ([low, high], side) => Math.max((event.shiftKey ? 0.1 : 0.02) * (high - low), map.axes[side].step);
  pick(null, map.snapped(map.domains.map((domain, side) => pinned[side] + direction[side] * stride(domain, side))));
}

/** A finger or a held button chooses as it goes. A mouse that only passes leaves the choice alone. */
function move(event) {
  if (event.buttons) pick(null, placeUnder(event));
  else pick(placeUnder(event));
}

function chooseBestAxes() {
  byId("across").value = ROWS.axes.length - 2;
  byId("up").value = ROWS.axes.length - 1;
  chooseAxes();
}

listen("#across, #up", "change", chooseAxes);
listen("#best", "click", chooseBestAxes);
listen("[name=vote], #balance", "change", chooseVote);
listen("#k, #beta, #unsure, #shade, #hatch", "input", redraw);
listen("#map", "pointerdown", () => (beforeTouch = pinned));
listen("#map", "pointermove", move);
listen("#map", "pointercancel", () => pick(null, beforeTouch)); // The finger was scrolling the page.
listen("#map", "pointerleave", () => pick(null));
listen("#map", "click", (event) => pick(null, placeUnder(event)));
listen("#map", "keydown", step);

chooseAxes();

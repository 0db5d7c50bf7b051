// The clusters page: four charts and a table, all of which follow the slider.

const { ks, inertia, silhouette, silhouette_error: errors } = DATA.curves;
const counts = { title: "number of clusters", domain: extent(ks, 0.03), whole: true };
const pictureHeight = (width) => clamp(0.8 * width, 280, 420);

/** A curve over the counts where it is defined, with the method's pick and the slider's count. */
function drawCurve(id, title, values, pick, name, k, more = []) {
  const xs = ks.filter((count) => values[count - 1] !== null), ys = xs.map((count) => values[count - 1]);
  const [low, high] = extent([0, ...ys], 0.08);
  const marks = [
    ...(pick ? [rule(pick, `${name} at ${pick}`)] : []),
    ...more,
    line(xs, ys),
    dots(xs, ys, { radius: 3 }),
    ...(xs.includes(k) ? [dots([k], [values[k - 1]], { colour: WARM, radius: 6 })] : []),
  ];
  const y = { title, domain: [Math.min(...ys) < 0 ? low : 0, high + 0.08 * (high - low)] };
  chart(byId(id), { label: `The ${title} against the number of clusters`, x: counts, y, marks });
}

const errorBars = ks.flatMap((k, i) =>
  errors[i] ? [line([k, k], [-2, 2].map((times) => silhouette[i] + times * errors[i]), { colour: INK })] : []);

const [across, up] = DATA.axes.map(({ title, low, step, steps }) => {
  const values = steps.map((at) => low + at * step);
  return { title, values, domain: extent(values) };
});

function drawScatter(k) {
  const labels = DATA.labels[k], radius = labels.length > 500 ? 2.6 : 4;
  const paint = (context, { x, y }) => {
    const edge = themed("card");
    labels.forEach((label, i) => paintMarker(context, x(across.values[i]), y(up.values[i]), label, radius, edge));
  };
  chart(byId("scatter"), { label: `The rows in ${k} clusters`, x: across, y: up, height: pictureHeight, paint });
}

const blade = ([widths, heights], place) => ({ x, y }) => {
  const edge = widths.map((width, i) => `${x(width)},${y(heights[i])}`).join(" ");
  const [bottom, top] = [y(heights[0]), y(heights.at(-1))];
  return [
    svg("polygon", { points: `${x(0)},${bottom} ${edge} ${x(0)},${top}`, fill: colourOf(place), stroke: colourOf(place) }),
    svg("text", { class: "tag", x: x(0) - 6, y: (bottom + top) / 2 + 4, "text-anchor": "end" }, place + 1),
  ];
};

// One axis for all the counts, so that it keeps still while the slider moves.
const lowest = Math.min(-0.1, ...Object.values(DATA.blades).flat().map(([widths]) => widths[0]));

function drawBlades(k) {
  const blades = DATA.blades[k] ?? [], mean = silhouette[k - 1];
  const note = blades.length ? rule(mean, `mean ${mean.toFixed(2)}`, { colour: INK }) : rule(0, "one cluster has no silhouette");
  chart(byId("blades"), {
    label: `The silhouettes of ${k} clusters`,
    x: { title: "silhouette", domain: [lowest, 1] },
    y: { title: "rows, by cluster", domain: [0, 1.06 * (blades[0]?.[1].at(-1) ?? 1)], ticks: () => [] },
    height: pictureHeight,
    marks: [...blades.map(blade), note],
  });
}

function show() {
  const k = byId("count").valueAsNumber;
  byId("count-value").textContent = k;
  drawCurve("elbow", "sum of squares", inertia, DATA.elbow, "elbow", k);
  drawCurve("silhouette", "mean silhouette", silhouette, DATA.best, "highest", k, errorBars);
  drawScatter(k);
  drawBlades(k);
  for (const table of document.querySelectorAll("[data-count]")) table.hidden = +table.dataset.count !== k;
}

byId("count").addEventListener("input", show);
show();

// The threshold slider: what `predict` would have said of the held-out rows at each threshold.

function showThreshold() {
  const { at, found, alarms, positives, negatives } = DATA.thresholds, step = byId("threshold").valueAsNumber;
  const precisions = found.map((hits, i) => hits / (hits + alarms[i])), recalls = found.map((hits) => hits / positives);
  const [hits, wrong] = [found[step], alarms[step]], shown = (share) => (Number.isNaN(share) ? "-" : percent(share));
  const texts = {
    "threshold-value": figure(at[step]),
    "threshold-typed": figure(at[step]),
    precision: shown(precisions[step]),
    recall: shown(recalls[step]),
    flagged: percent((hits + wrong) / (positives + negatives)),
    "true-positives": figure(hits),
    "false-negatives": figure(positives - hits),
    "false-positives": figure(wrong),
    "true-negatives": figure(negatives - wrong),
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  byId("threshold").ariaValueText = texts["threshold-value"];

  const curve = (values, look) => {
    const defined = [...at.keys()].filter((i) => !Number.isNaN(values[i]));
    return line(defined.map((i) => at[i]), defined.map((i) => values[i]), look);
  };
  chart(byId("trade-off"), {
    label: "Precision and recall at each threshold",
    x: { title: "threshold", domain: [0, 1] },
    y: { title: "share", domain: [0, 1], format: tickPercent },
    marks: [
      curve(precisions, { name: "precision" }),
      curve(recalls, { name: "recall", colour: WARM, dashed: true }),
      rule(at[step], "", { colour: INK, dashed: false }),
    ],
  });
}

if (DATA.thresholds) {
  const { found, alarms, positives } = DATA.thresholds, f1 = found.map((hits, i) => hits / (hits + alarms[i] + positives));
  // A rare class may seldom or never reach a half, which would leave nothing to see.
  if (found[byId("threshold").value] < positives / 10) byId("threshold").value = f1.indexOf(Math.max(...f1));
  listen("#threshold", "input", showThreshold);
  showThreshold();
}

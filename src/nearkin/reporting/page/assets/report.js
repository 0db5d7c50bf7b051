// The charts of the report. Each only draws what the summary says.

function drawCurve({ loss, about, ks, left_out: heldOut, test }) {
  const log = ks.at(-1) > 40;
  const at = ks.indexOf(DATA.k), isRate = loss.endsWith("error") && DATA.classes;
  chart(byId("curve"), {
    label: `The model’s ${loss} at each k from ${ks[0]} to ${ks.at(-1)}. It uses k = ${DATA.k}.`,
    height: 280,
    x: { title: "k", domain: log ? [ks[0], ks.at(-1)] : [0, ks.at(-1)], whole: true, log },
    y: { title: loss, domain: lossDomain([...heldOut, ...(test ?? [])]), format: isRate ? tickPercent : null },
    marks: [
      rule(DATA.k, `${about ? "around" : "chosen"} k = ${DATA.k}`),
      line(ks, heldOut, { name: test && "held-out rows" }),
      ...(test ? [line(ks, test, { colour: WARM, dashed: true, name: "test rows" })] : []),
      ...(at < 0 || about ? [] : [dots([DATA.k], [heldOut[at]], { radius: 5 })]),
    ],
  });
}

function drawCalibration([heldOut, test]) {
  const share = (title) => ({ title, domain: [0, 1], format: tickPercent });
  const [subject, outcome] = DATA.positive === null ? ["the predicted class", "right"] : Array(2).fill(DATA.shortClasses[DATA.positive]);
  const bins = ({ said, happened, rows }, colour, name) =>
    rows.map((count, i) => {
      const radius = 3 + 7 * Math.sqrt(count / Math.max(...rows));
      return dots([said[i]], [happened[i]], { colour, radius, opacity: 0.8, name: !i && name });
    });
  chart(byId("calibration"), {
    label: `Calibration. ${heldOut.said.map((p, i) => `Said ${percent(p, 0)}, was ${percent(heldOut.happened[i], 0)}.`).join(" ")}`,
    height: 280,
    x: share(`probability of ${subject}`),
    y: share(`how often ${outcome}`),
    marks: [
      line([0, 1], [0, 1], { colour: MUTED, dashed: true }),
      ...bins(heldOut, ACCENT, test && "held-out rows"),
      ...(test ? bins(test, WARM, "test rows") : []),
    ],
  });
}

function drawOutcomes({ true: truth, predicted }) {
  const domain = extent([...truth, ...predicted], 0.03);
  chart(byId("outcomes"), {
    label: "Predicted against true values",
    height: 280,
    x: { title: `true ${DATA.target}`, domain },
    y: { title: "predicted", domain },
    marks: [line(domain, domain, { colour: MUTED, dashed: true })],
    paint(context, { x, y }) {
      context.globalAlpha = clamp(12 / Math.sqrt(truth.length), 0.25, 0.8);
      const colour = themed("accent");
      truth.forEach((value, i) => paintMarker(context, x(value), y(predicted[i]), 0, 2.4, "transparent", colour));
    },
  });
}

function drawPosterior({ ks, probabilities, range: [low, high] }) {
  const shown = ks.filter((k) => k <= Math.max(20, 1.5 * high));
  chart(byId("posterior"), {
    label: `Posterior of k: most probably ${DATA.k}, and with 95% probability from ${low} to ${high}.`,
    x: { title: "k", domain: [shown[0] - 1, shown.at(-1) + 1], whole: true },
    y: { title: "probability", domain: [0, 1.08 * Math.max(...probabilities)], format: tickPercent },
    marks: shown.map((k, i) => box(k - 0.42, k + 0.42, 0, probabilities[i], { colour: low <= k && k <= high ? ACCENT : MUTED })),
  });
}

drawCurve(DATA.curve);
if (DATA.classes) drawCalibration(DATA.calibration);
if (DATA.outcomes) drawOutcomes(DATA.outcomes);
if (DATA.posterior) drawPosterior(DATA.posterior);

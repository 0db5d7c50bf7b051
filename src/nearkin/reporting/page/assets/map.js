// The decision map on one pair of axes. Each square finds its neighbours once, for the largest k,
// so a step of the slider only counts votes.

const ACROSS = 120, UP = 100; // squares
const MOST_WIDENING = 1.6; // of an axis, to make the neighbours' circle round

/** How far across and up the map a square's middle is, from 0 to 1. Squares count from the top left. */
const sharesOf = (square) => [((square % ACROSS) + 0.5) / ACROSS, 1 - (Math.floor(square / ACROSS) + 0.5) / UP];
const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const CLASS_CHANNELS = PALETTE.colours.map(channels), RAMP_CHANNELS = PALETTE.ramp.map(channels);

class DecisionMap {
  constructor(across, up, { targets, most }, classes) {
    Object.assign(this, { across, up, axes: [across, up], targets, classes });
    const scaled = ({ values, spread }) => values.map((value) => value / spread);
    this.index = new LabelledIndex(scaled(across), scaled(up), targets, classes?.length ?? 0);

    const length = ({ limits: [low, high], spread }) => (high - low) / spread;
    const stretch = length(up) / UP / (length(across) / ACROSS);
    this.domains = [widened(across.limits, stretch), widened(up.limits, 1 / stretch)];
    this.squares = new Array(ACROSS * UP);
    for (let row = 0; row < UP; row++) {
      for (let step = 0; step < ACROSS; step++) {
        const square = row * ACROSS + (row % 2 ? ACROSS - 1 - step : step); // to and fro, always beside the last
        this.squares[square] = this.search(this.middleOf(square), most);
      }
    }
  }

  /** The place that a square stands for, in the user's units: a row could have those values. */
  middleOf(square) {
    const shares = sharesOf(square);
    return this.axes.map((axis, side) => {
      const [low, high] = this.domains[side];
      return axis.nearestPossible(low + shares[side] * (high - low));
    });
  }

  /** The nearest place on the map that can be written exactly. */
  snapped(place) {
    return this.axes.map((axis, side) => axis.nearestWritten(place[side], this.domains[side]));
  }

  search([x, y], k) {
    return this.index.search(x / this.across.spread, y / this.up.spread, k);
  }

  /** Give each square its prediction and that prediction's probability. */
  count(rules) {
    const { index, squares } = this;
    this.values = new Float64Array(squares.length);
    this.confidence = new Float64Array(squares.length);
    squares.forEach((near, square) => {
      const vote = index.vote(near, rules);
      this.values[square] = vote.value;
      if (this.classes) this.confidence[square] = index.probability(vote.value, vote, rules);
    });
    if (!this.classes) this.fitScale();
  }

  /** The colour scale covers the map and most rows. `cut` says at which ends there is more beyond it. */
  fitScale() {
    const all = extent([...this.values, ...this.targets], 0);
    const most = [...middle(this.targets, 0.02), ...middle(this.values, 0.002)];
    this.range = Math.max(...most) > Math.min(...most) ? extent(most, 0) : all;
    this.cut = all.map((end, side) => Math.abs(end - this.range[side]) > 1e-9 * (all[1] - all[0]));
  }

  /** A place to start at: near the middle, where the vote is divided and its circle is plain to see. */
  telling(k) {
    const [low, high] = this.domains[0], wanted = (0.07 * (high - low)) / this.across.spread;
    const faults = this.squares.map((near, square) => {
      const reach = near.distances[this.index.apportion(near, { k }) - 1], [x, y] = sharesOf(square);
      return Math.abs(reach / wanted - 1) + 2 * Math.hypot(x - 0.5, y - 0.5) + 4 * Math.abs(this.confidence[square] - 0.7);
    });
    return this.snapped(this.middleOf(faults.indexOf(Math.min(...faults))));
  }

  channelsOf(value) {
    if (this.classes) return CLASS_CHANNELS[value % CLASS_CHANNELS.length];
    const [low, high] = this.range, last = RAMP_CHANNELS.length - 1;
    const at = clamp((value - low) / (high - low), 0, 1) * last, step = Math.min(Math.floor(at), last - 1);
    return RAMP_CHANNELS[step].map((from, i) => from + (at - step) * (RAMP_CHANNELS[step + 1][i] - from));
  }

  paint(context, frame, { shade, unsureBelow }) {
    const { left, top } = frame, width = frame.right - left, height = frame.bottom - top;
    const onGrid = new DOMMatrix([width / ACROSS, 0, 0, height / UP, left, top]);
    const placed = (path) => {
      const moved = new Path2D();
      moved.addPath(path, onGrid);
      return moved;
    };
    context.imageSmoothingEnabled = false;
    context.drawImage(this.colours(shade), left, top, width, height);
    if (this.classes) {
      Object.assign(context, { strokeStyle: themed("ink"), globalAlpha: 0.45 });
      context.stroke(placed(this.borders()));
      context.fillStyle = context.createPattern(hatching(), "repeat");
      context.fill(placed(this.unsure(unsureBelow)));
      context.globalAlpha = 1;
    }
    context.drawImage(this.points(frame, context.canvas), left, top, width, height);
  }

  colours(shade) {
    const image = new ImageData(ACROSS, UP), even = 1 / this.classes?.length;
    const tint = DARK.matches ? 0.28 : 0.38; // as strong as leaves the points clear of their region
    this.values.forEach((value, square) => {
      const strength = shade ? (this.confidence[square] - even) / (1 - even) : 0.85;
      image.data.set(this.channelsOf(value), 4 * square);
      image.data[4 * square + 3] = 255 * (this.classes ? 0.06 + tint * strength : 0.65);
    });
    const canvas = new OffscreenCanvas(ACROSS, UP);
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  /** The edges between squares of different classes, in squares. */
  borders() {
    const edges = [];
    this.values.forEach((value, square) => {
      const x = square % ACROSS, y = (square - x) / ACROSS;
      if (x && value !== this.values[square - 1]) edges.push(`M${x} ${y}v1`);
      if (y && value !== this.values[square - ACROSS]) edges.push(`M${x} ${y}h1`);
    });
    return new Path2D(edges.join(""));
  }

  /** The squares whose prediction is less probable than a bar, joined along each row. */
  unsure(bar) {
    const path = new Path2D();
    for (let y = 0; y < UP; y++) {
      for (let x = 0; x < ACROSS; x++) {
        const start = x;
        while (x < ACROSS && this.confidence[y * ACROSS + x] * TIE < bar) x++;
        if (x > start) path.rect(start, y, x - start, 1);
      }
    }
    return path;
  }

  /** The training rows, which are drawn again only for another size, theme or scale. */
  points(frame, { width, height }) {
    const edge = this.classes ? themed("card") : `${themed("ink")}90`, look = `${width} ${height} ${edge} ${this.range}`;
    if (this.look === look) return this.layer;
    Object.assign(this, { look, layer: html("canvas") });
    const context = fitted(this.layer, frame), { firstRows, rows, labels, sizes, totals } = this.index;
    const radius = clamp((frame.right - frame.left) / Math.sqrt(rows.length) / 7, 2, 4.5);
    // Large points and classes go underneath. Within a size the order is scrambled, so that none is on top.
    const size = (point) => Math.round(Math.log(sizes[labels[point]]));
    for (const point of [...rows.keys()].sort((a, b) => rows[b] - rows[a] || size(b) - size(a) || Math.sin(a) - Math.sin(b))) {
      const x = frame.x(this.across.values[firstRows[point]]), y = frame.y(this.up.values[firstRows[point]]);
      const colour = `rgb(${this.channelsOf(this.classes ? labels[point] : totals[point] / rows[point])})`;
      paintMarker(context, x, y, labels[point], radius * Math.min(rows[point] ** 0.25, 4), edge, colour);
    }
    return this.layer;
  }

  /** A mark that names each class deep inside its region, for when colours alone cannot. */
  names({ left, right, top, bottom }, names) {
    const { values } = this, sides = new Uint8Array(values.length), widest = new Map();
    for (let square = ACROSS; square < values.length; square++) {
      // The side of the largest block of one class that has this square at its bottom right.
      const before = [square - 1, square - ACROSS, square - ACROSS - 1];
      if (square % ACROSS === 0 || before.some((other) => values[other] !== values[square])) continue;
      sides[square] = 1 + Math.min(sides[before[0]], sides[before[1]], sides[before[2]]);
      if (sides[square] > (sides[widest.get(values[square])] ?? 2)) widest.set(values[square], square);
    }
    return [...widest].map(([label, square]) => {
      const [x, y] = [square % ACROSS, Math.floor(square / ACROSS)].map((at) => at + (1 - sides[square]) / 2);
      const half = 3.5 * names[label].length; // in pixels
      const place = { x: clamp(left + (x / ACROSS) * (right - left), left + half, right - half), y: top + (y / UP) * (bottom - top) + 4 };
      return svg("text", { ...place, class: "tag title", "text-anchor": "middle" }, names[label]);
    });
  }

  /** Lines from a place to its voters, and the circle that reaches the last of them. */
  spokes(frame, [x, y], rows, reach) {
    const [cx, cy] = [frame.x(x), frame.y(y)], ink = (width) => stroked(INK, false, width);
    const ends = rows.map((row) => `M${cx},${cy}L${frame.x(this.across.values[row])},${frame.y(this.up.values[row])}`);
    const rx = frame.x(x + reach * this.across.spread) - cx, ry = cy - frame.y(y + reach * this.up.spread);
    const [width, height] = [frame.right - frame.left, frame.bottom - frame.top];
    return svg(
      "svg", // which clips to the map
      { x: frame.left, y: frame.top, width, height, viewBox: `${frame.left} ${frame.top} ${width} ${height}` },
      svg("path", { d: ends.join(""), opacity: rows.length > 30 ? 0.35 : 0.7, ...ink(1) }),
      svg("ellipse", { cx, cy, rx, ry, ...stroked("var(--card)", false, 4), opacity: 0.7 }),
      svg("ellipse", { cx, cy, rx, ry, ...ink(1.5) }),
      svg("circle", { cx, cy, r: 4, "stroke-width": 1.5, style: `fill: ${INK}; stroke: var(--card)` }),
    );
  }
}

/** The least and greatest of the values, less a share at each end. */
function middle(values, share) {
  const sorted = Float64Array.from(values).sort(), tail = Math.floor(share * sorted.length);
  return [sorted[tail], sorted.at(-1 - tail)];
}

function widened([low, high], factor) {
  const more = factor > 1 && factor <= MOST_WIDENING ? ((factor - 1) * (high - low)) / 2 : 0;
  return [low - more, high + more];
}

function hatching() {
  const tile = new OffscreenCanvas(7, 7), context = tile.getContext("2d");
  context.strokeStyle = themed("ink");
  context.stroke(new Path2D("M-1 8L8-1M-1 1L1-1M6 8L8 6"));
  return tile;
}

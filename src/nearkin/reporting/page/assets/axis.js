// An axis of the map: which values a row can have on it, and how they are written.
// The page votes only at places that it can write exactly, so one written place has one answer.

const DAY = 864e5;
const SPANS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200]; // round numbers of seconds

class Axis {
  constructor(facts) {
    Object.assign(this, facts);
    const length = this.limits[1] - this.limits[0];
    this.byMinute = this.kind === "date" && !this.whole && length <= 6;
    const fine = this.kind === "date" ? (this.byMinute ? 1 / 1440 : 1) : 10 ** Math.floor(Math.log10(length / 30));
    this.step = this.whole ? Math.max(fine, 1) : fine;
    // Seconds are written as on a clock, unless they are too few or too many for it.
    this.isClock = ["time of day", "duration"].includes(this.kind) && length > 30 && length < 4 * 86400;
    if (this.isClock) this.step = SPANS.findLast((span) => span <= length / 30);
    else if (this.kind === "duration") this.name += " (seconds)";
  }

  /** A map of one column has a nameless second axis, along which nothing is any further away. */
  nearestPossible(value) {
    if (!this.name) return 0;
    if (this.levels.length) return clamp(Math.round(value), 0, 1);
    if (this.kind === "time of day") value = clamp(value, 0, 86400);
    return this.whole ? Math.round(value) : value;
  }

  nearestWritten(value, [low, high]) {
    const { step } = this, steps = clamp(Math.round(value / step), Math.ceil(low / step), Math.floor(high / step));
    return this.nearestPossible(this.byMinute ? steps / 1440 : +(steps * step).toPrecision(15)) + 0;
  }

  /** A value as the user would write it. */
  written(value) {
    if (this.levels.length) return this.levels[value];
    if (this.isClock) {
      const size = Math.abs(value), parts = [Math.floor(size / 3600), Math.floor(size / 60) % 60, size % 60];
      const text = parts.map((part) => String(part).padStart(2, "0")).join(":");
      return (value < 0 ? "-" : "") + (this.kind === "time of day" && this.step >= 60 ? text.slice(0, -3) : text);
    }
    if (this.kind !== "date") return figure(value, 15);
    return new Date(Math.round(value * DAY)).toISOString().slice(0, this.byMinute ? 16 : 10).replace("T", " ");
  }

  /** What `chart` needs to draw it. */
  drawn(domain) {
    const [low, high] = domain;
    const onTheClock = (count) => {
      const span = SPANS.find((each) => each * count >= high - low) ?? 86400, first = Math.ceil(low / span);
      return Array.from({ length: Math.floor(high / span) - first + 1 }, (_, i) => (first + i) * span);
    };
    const ticks = !this.name ? () => [] : this.levels.length ? () => [0, 1] : this.isClock ? onTheClock : null;
    const format = (tick) => this.shortLevels[tick] ?? this.written(tick);
    return { title: this.name, domain, ticks, format, whole: this.whole || (this.kind === "date" && !this.byMinute) };
  }
}

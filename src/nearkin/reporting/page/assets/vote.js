// The library's vote, cut down to what a map needs: two columns and straight-line distance.
// Rows tied at the k-th distance share the votes that are left. A split vote goes to the class with
// more vote/distance, then to the larger class, then to the first. A test holds the two equal.

const TIE = 1 + 1e-9;

/**
 * Training rows in a plane. Rows of one class at one place form a *point*, which is met once however
 * many they are. With no classes, `targets` are numbers and all rows at a place form one.
 *
 * The `rules` of a vote are {k, byDistance, balanced, beta}, where beta is 0 for no softmax.
 */
class LabelledIndex {
  constructor(xs, ys, targets, nClasses) {
    const labels = nClasses ? targets : targets.map(() => 0), points = new Map();
    this.members = []; // each point's rows
    this.pointOf = labels.map((label, row) => {
      const key = `${xs[row]} ${ys[row]} ${label}`;
      if (!points.has(key)) points.set(key, this.members.push([]) - 1);
      this.members[points.get(key)].push(row);
      return points.get(key);
    });
    this.firstRows = this.members.map(([first]) => first);
    const byPoint = (Kind, values) => Kind.from(this.firstRows, (row) => values[row]);
    Object.assign(this, {
      targets,
      nClasses,
      xs: byPoint(Float64Array, xs),
      ys: byPoint(Float64Array, ys),
      labels: byPoint(Int32Array, labels),
      rows: new Int32Array(points.size),
      totals: new Float64Array(points.size),
      sizes: new Int32Array(nClasses || 1),
      order: Uint16Array.from(points.values()),
      squares: new Float64Array(points.size),
      votes: new Float64Array(points.size),
      sums: new Float64Array(nClasses),
    });
    labels.forEach((label) => this.sizes[label]++);
    labels.forEach((_, row) => this.count(row, +1));
  }

  /** Put a row in, or with -1 take it out. Class sizes stay those of the whole table. */
  count(row, sign) {
    this.rows[this.pointOf[row]] += sign;
    this.totals[this.pointOf[row]] += sign * this.targets[row];
  }

  /**
   * The k nearest points and any that tie with the last: enough for every vote of up to k rows.
   * An insertion sort, which starts from the last answer and so is quick for a place beside it.
   */
  search(x, y, k) {
    const { xs, ys, rows, order, squares } = this;
    let size = 0, reach = Infinity;
    for (let i = 0; i < order.length; i++) {
      const point = order[i], dx = xs[point] - x, dy = ys[point] - y, square = dx * dx + dy * dy;
      if (square > reach || !rows[point]) continue;
      order[i] = order[size];
      let at = size++;
      for (; at > 0 && squares[at - 1] > square; at--) {
        order[at] = order[at - 1];
        squares[at] = squares[at - 1];
      }
      order[at] = point;
      squares[at] = square;
      if (size >= k) reach = squares[k - 1] * TIE * TIE;
      while (squares[size - 1] > reach) size--;
    }
    const distances = squares.slice(0, size);
    for (let i = 0; i < size; i++) distances[i] = Math.sqrt(distances[i]);
    return { points: order.slice(0, size), distances };
  }

  /** Fill `votes` with each neighbouring point's vote, and return how many of them have a say. */
  apportion({ points, distances }, { k, byDistance, balanced }) {
    const { rows, votes, sizes, labels } = this;
    let kth = 0;
    for (let filled = rows[points[0]]; filled < k; filled += rows[points[kth]]) kth++;
    let end = 0, left = k, tied = 0;
    for (; distances[end] * TIE < distances[kth]; end++) left -= rows[points[end]];
    const inside = end;
    for (; end < points.length && distances[end] <= distances[kth] * TIE; end++) tied += rows[points[end]];
    for (let i = 0; i < end; i++) {
      votes[i] = rows[points[i]] * (i < inside ? 1 : left / tied);
      if (byDistance && distances[i] > distances[0]) votes[i] *= distances[0] / distances[i];
      if (balanced) votes[i] /= sizes[labels[points[i]]];
    }
    return end;
  }

  /** {value}, a mean; or {value, classes, shares}, the winner and the classes that got a vote. */
  vote(near, rules) {
    const { votes, labels, sums, totals, rows } = this, { points, distances } = near;
    const voters = this.apportion(near, rules), classes = [];
    let total = 0, weighted = 0;
    for (let i = 0; i < voters; i++) {
      const point = points[i];
      total += votes[i];
      if (!this.nClasses) weighted += (votes[i] * totals[point]) / rows[point];
      else if (votes[i]) {
        if (!sums[labels[point]]) classes.push(labels[point]);
        sums[labels[point]] += votes[i];
      }
    }
    if (!this.nClasses) return { value: weighted / total };

    let running = leaders(classes, (label) => sums[label]);
    if (running.length > 1) {
      running = leaders(running, (label) => {
        let closeness = 0;
        for (let i = 0; i < voters; i++) {
          if (labels[points[i]] === label) closeness += votes[i] / Math.max(distances[i], 1e-280);
        }
        return closeness;
      });
      running = leaders(running, (label) => this.sizes[label]).sort((a, b) => a - b);
    }
    const shares = classes.map((label) => sums[label] / total);
    for (const label of classes) sums[label] = 0;
    return { value: running[0], classes, shares };
  }

  /** The rows that have a say, nearest first, as {row, share}. */
  neighbours(near, rules) {
    const votes = this.votes.slice(0, this.apportion(near, rules)), total = sum(votes);
    return [...votes].flatMap((vote, i) => {
      const rows = this.members[near.points[i]];
      return vote ? rows.map((row) => ({ row, share: vote / rows.length / total })) : [];
    });
  }

  /** The probability of one class. Under softmax, a class with no vote has some too. */
  probability(label, { classes, shares }, { beta }) {
    const share = shares[classes.indexOf(label)] ?? 0;
    if (!beta) return share;
    return Math.exp(beta * share) / shares.reduce((total, each) => total + Math.exp(beta * each), this.nClasses - shares.length);
  }

  /** Call `visit(row)` for each row of `groups`, while its whole group is taken out. */
  leavingOut(groups, visit) {
    for (const group of groups) {
      group.forEach((row) => this.count(row, -1));
      group.forEach(visit);
      group.forEach((row) => this.count(row, +1));
    }
  }

  /** A function from rules, with a k of up to `most`, to the left-out error rate or RMSE. */
  scorer(groups, most, byClass) {
    const { targets, sizes, nClasses, pointOf } = this, near = [];
    this.leavingOut(groups, (row) => (near[row] = this.search(this.xs[pointOf[row]], this.ys[pointOf[row]], most)));
    return (rules) => {
      let loss = 0, total = 0;
      this.leavingOut(groups, (row) => {
        const weight = byClass ? 1 / sizes[targets[row]] : 1, error = this.vote(near[row], rules).value - targets[row];
        loss += weight * (nClasses ? +(error !== 0) : error * error);
        total += weight;
      });
      return nClasses ? loss / total : Math.sqrt(loss / total);
    };
  }
}

/** The classes whose score ties with the best. */
function leaders(classes, score) {
  if (classes.length === 1) return classes;
  const scores = classes.map(score), best = Math.max(...scores);
  return classes.filter((_, i) => scores[i] * TIE >= best);
}

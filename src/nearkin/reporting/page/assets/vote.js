// The library's vote, cut down to what a map needs: two columns and straight-line distance.
// Rows tied at the k-th distance share the votes that are left. A split vote goes to the class with
// more vote/distance, then to the larger class, then to the first. A test holds the two equal.

const TIE = 1 + 1e-9;

/**
 * Training rows in a plane. Rows of one class at one point form a *bloc*, which is met once however
 * many they are. With no classes, `targets` are numbers and all rows at a point form one.
 *
 * The `rules` of a vote are {k, byDistance, balanced, beta}, where beta is 0 for no softmax.
 */
class Electorate {
  constructor(xs, ys, targets, nClasses) {
    const labels = nClasses ? targets : targets.map(() => 0), blocs = new Map();
    this.firstRows = [];
    this.blocOf = labels.map((label, row) => {
      const key = `${xs[row]} ${ys[row]} ${label}`;
      if (!blocs.has(key)) blocs.set(key, this.firstRows.push(row) - 1);
      return blocs.get(key);
    });
    const byBloc = (Kind, values) => Kind.from(this.firstRows, (row) => values[row]);
    Object.assign(this, {
      targets,
      nClasses,
      xs: byBloc(Float64Array, xs),
      ys: byBloc(Float64Array, ys),
      labels: byBloc(Int32Array, labels),
      rows: new Int32Array(blocs.size),
      totals: new Float64Array(blocs.size),
      sizes: new Int32Array(nClasses || 1),
      order: Uint16Array.from(blocs.values()),
      squares: new Float64Array(blocs.size),
      votes: new Float64Array(blocs.size),
      sums: new Float64Array(nClasses),
    });
    labels.forEach((label) => this.sizes[label]++);
    labels.forEach((_, row) => this.enrol(row, +1));
  }

  /** Put a row in, or with -1 take it out. Class sizes stay those of the whole table. */
  enrol(row, sign) {
    this.rows[this.blocOf[row]] += sign;
    this.totals[this.blocOf[row]] += sign * this.targets[row];
  }

  /**
   * The k nearest blocs and any that tie with the last: enough for every vote of up to k rows.
   * An insertion sort, which starts from the last answer and so is quick for a place beside it.
   */
  search(x, y, k) {
    const { xs, ys, rows, order, squares } = this;
    let size = 0, reach = Infinity;
    for (let i = 0; i < order.length; i++) {
      const bloc = order[i], dx = xs[bloc] - x, dy = ys[bloc] - y, square = dx * dx + dy * dy;
      if (square > reach || !rows[bloc]) continue;
      order[i] = order[size];
      let at = size++;
      for (; at > 0 && squares[at - 1] > square; at--) {
        order[at] = order[at - 1];
        squares[at] = squares[at - 1];
      }
      order[at] = bloc;
      squares[at] = square;
      if (size >= k) reach = squares[k - 1] * TIE * TIE;
      while (squares[size - 1] > reach) size--;
    }
    const distances = squares.slice(0, size);
    for (let i = 0; i < size; i++) distances[i] = Math.sqrt(distances[i]);
    return { blocs: order.slice(0, size), distances };
  }

  /** Fill `votes` with each neighbouring bloc's vote, and return how many of them have a say. */
  apportion({ blocs, distances }, { k, byDistance, balanced }) {
    const { rows, votes, sizes, labels } = this;
    let kth = 0;
    for (let filled = rows[blocs[0]]; filled < k; filled += rows[blocs[kth]]) kth++;
    let end = 0, left = k, tied = 0;
    for (; distances[end] * TIE < distances[kth]; end++) left -= rows[blocs[end]];
    const inside = end;
    for (; end < blocs.length && distances[end] <= distances[kth] * TIE; end++) tied += rows[blocs[end]];
    for (let i = 0; i < end; i++) {
      votes[i] = rows[blocs[i]] * (i < inside ? 1 : left / tied);
      if (byDistance && distances[i] > distances[0]) votes[i] *= distances[0] / distances[i];
      if (balanced) votes[i] /= sizes[labels[blocs[i]]];
    }
    return end;
  }

  /** {value}, a mean; or {value, classes, shares}, the winner and the classes that got a vote. */
  vote(near, rules) {
    const { votes, labels, sums, totals, rows } = this, { blocs, distances } = near;
    const voters = this.apportion(near, rules), classes = [];
    let total = 0, weighted = 0;
    for (let i = 0; i < voters; i++) {
      const bloc = blocs[i];
      total += votes[i];
      if (!this.nClasses) weighted += (votes[i] * totals[bloc]) / rows[bloc];
      else if (votes[i]) {
        if (!sums[labels[bloc]]) classes.push(labels[bloc]);
        sums[labels[bloc]] += votes[i];
      }
    }
    if (!this.nClasses) return { value: weighted / total };

    let running = leaders(classes, (label) => sums[label]);
    if (running.length > 1) {
      running = leaders(running, (label) => {
        let closeness = 0;
        for (let i = 0; i < voters; i++) {
          if (labels[blocs[i]] === label) closeness += votes[i] / Math.max(distances[i], 1e-280);
        }
        return closeness;
      });
      running = leaders(running, (label) => this.sizes[label]).sort((a, b) => a - b);
    }
    const shares = classes.map((label) => sums[label] / total);
    for (const label of classes) sums[label] = 0;
    return { value: running[0], classes, shares };
  }

  /** The probabilities of a vote's classes. Under softmax, the other classes share what is left. */
  probabilities({ shares }, { beta }) {
    if (!beta) return shares;
    const odds = shares.map((share) => Math.exp(beta * share));
    const total = odds.reduce((sum, odd) => sum + odd, this.nClasses - odds.length);
    return odds.map((odd) => odd / total);
  }

  /** The probability of a vote's winner. */
  sureness(vote, rules) {
    return this.probabilities(vote, rules)[vote.classes.indexOf(vote.value)];
  }

  /** Call `visit(row)` for each row of `groups`, while its whole group is taken out. */
  leavingOut(groups, visit) {
    for (const group of groups) {
      group.forEach((row) => this.enrol(row, -1));
      group.forEach(visit);
      group.forEach((row) => this.enrol(row, +1));
    }
  }

  /** A function from rules, with a k of up to `most`, to the left-out error rate or RMSE. */
  examiner(groups, most, byClass) {
    const { targets, sizes, nClasses, blocOf } = this, near = [];
    this.leavingOut(groups, (row) => (near[row] = this.search(this.xs[blocOf[row]], this.ys[blocOf[row]], most)));
    return (rules) => {
      let sum = 0, total = 0;
      this.leavingOut(groups, (row) => {
        const weight = byClass ? 1 / sizes[targets[row]] : 1, error = this.vote(near[row], rules).value - targets[row];
        sum += weight * (nClasses ? +(error !== 0) : error * error);
        total += weight;
      });
      return nClasses ? sum / total : Math.sqrt(sum / total);
    };
  }
}

/** The classes whose merit ties with the best. */
function leaders(classes, merit) {
  if (classes.length === 1) return classes;
  const merits = classes.map(merit), best = Math.max(...merits);
  return classes.filter((_, i) => merits[i] * TIE >= best);
}

// Mocha runs one test at a time, and these either compute or wait for the cluster. So their work starts before the first
// test, in two lanes, and each test only awaits its own. Any other test runs once all that work has ended.

/** Runs at most `width` functions at once, in the order of their arrival. */
function lane(width) {
  const queue = [];
  return async (work) => {
    if (width-- <= 0) await new Promise((resolve) => queue.push(resolve));
    try {
      return await work();
    } finally {
      width++;
      queue.shift()?.();
    }
  };
}

/** For installs and compilers, which run at a low priority. */
export const computing = lane(2);
/** For runners. More at once would make two cores count as overloaded. */
export const waiting = lane(3);

const TIMEOUT = 900_000;
const starters = new Map();
const started = [];
let options;

/** `start` is called early if a test of `owner`, a suite or a test, is selected. Returns the way to its result. */
export function startEarly(owner, start) {
  let result;
  const once = () => (result ??= start());
  starters.set(owner.timeout(TIMEOUT), once);
  return once;
}

/** An `it` that waits for `prepare()`, and then runs `fn` with its result in that lane. */
export function sideBySide(title, inLane, prepare, fn) {
  const test = it(title, () => result());
  const result = startEarly(test, () => prepare().then((prepared) => inLane(() => fn(prepared))));
}

const startersOf = (node) =>
  node ? [...startersOf(node.parent), ...(starters.has(node) ? [starters.get(node)] : [])] : [];

function allEnded(context) {
  context.timeout(TIMEOUT);
  return Promise.all(started);
}

describe('', function () {
  this.parent.on('post-require', (_context, _file, mocha) => (options = mocha.options));
});

before('start the work', function () {
  const isSelected = (test) => !options.grep || (test.fullTitle().search(options.grep) !== -1) !== !!options.invert;
  this.test.parent.eachTest((test) => {
    // A failure is reported by the test that awaits it.
    if (isSelected(test)) started.push(...startersOf(test).map((start) => start().catch(() => undefined)));
  });
});

beforeEach('wait for the work of others', function () {
  return startersOf(this.currentTest).length === 0 ? allEnded(this) : undefined;
});

after('wait for the work', function () {
  return allEnded(this);
});

import { parseShard, type Shard, shareOf } from '../harness/index.js';

interface RunOptions {
  grep?: RegExp | string;
  invert?: boolean;
  isWorker?: boolean;
}

function drop(test: Mocha.Test): void {
  test.parent?.tests.splice(test.parent.tests.indexOf(test), 1);
}

/** Knows which tests mocha is going to run, and removes those of other shards as each file is loaded. */
export class Selection {
  private options: RunOptions | undefined;
  private readonly dealt = new WeakSet<Mocha.Test>();

  constructor(private readonly root: Mocha.Suite) {
    const shard = parseShard(process.env.KUBEPROOF_SHARD);
    root.on('post-require', (_context, _file, mocha) => {
      this.options = mocha.options;
      if (shard) this.deal(shard);
    });
  }

  /** Whether this process is a worker of --parallel. */
  get inWorker(): boolean {
    return this.options?.isWorker === true;
  }

  /** False also when mocha's options are unknown, as for tests that are defined late under --delay. */
  includes(test: Mocha.Test): boolean {
    if (!this.options) return false;
    const { grep, invert = false } = this.options;
    return !grep || (test.fullTitle().search(grep) !== -1) !== invert;
  }

  private deal(shard: Shard): void {
    const byFile = new Map<string | undefined, Mocha.Test[]>();
    this.root.eachTest((test) => {
      if (this.dealt.has(test) || !this.includes(test)) return;
      this.dealt.add(test);
      byFile.set(test.file, [...(byFile.get(test.file) ?? []), test]);
    });
    for (const tests of byFile.values()) {
      const ours = new Set(shareOf(tests, shard));
      tests.filter((test) => !ours.has(test)).forEach(drop);
    }
  }
}

import type { Runnable, Runner } from 'mocha';
import { attendRun } from '../harness/index.js';
import { applyReporterOptions, type Ending, RunReporter } from '../report/index.js';
import { asError } from '../text/index.js';

interface ReporterOptions {
  color?: boolean;
  reporterOption?: { artifacts?: string };
}

/** As much of a test or hook as reaches the main process under --parallel. */
type Reported = Pick<Runnable, 'title' | 'titlePath' | 'duration' | 'file'> & {
  type?: string;
  currentRetry?: () => number;
  kubeproof?: Ending['facts'];
  __mocha_id__?: string;
};

/** Prints each result as it comes, and writes junit.xml, results.json and index.html into the artifacts folder. */
class KubeproofReporter {
  readonly #run: RunReporter;
  readonly #endRun = attendRun();

  constructor(runner: Runner, { color, reporterOption }: ReporterOptions = {}) {
    applyReporterOptions(reporterOption);
    this.#run = new RunReporter(color);
    runner.on('pass', (test: object) => this.#add(test as Reported, 'passed'));
    runner.on('pending', (test: object) => this.#add(test as Reported, 'skipped'));
    runner.on('fail', (test: object, error) => this.#add(test as Reported, 'failed', error));
  }

  /** Mocha calls this last, and exits with the number that `exit` is given. */
  done(failures: number, exit: (failures: number) => void): void {
    void this.#endRun()
      .catch(asError)
      .then((undoError) => {
        const isReported = this.#run.finish(undoError);
        exit(failures || (isReported ? 0 : 2));
      });
  }

  #add(test: Reported, state: Ending['state'], error?: unknown): void {
    const { type, file, duration: durationMs, kubeproof: facts } = test;
    const inSetup = type === 'hook' && test.title.startsWith('"before ');
    const ending = { title: test.titlePath(), state, error, inSetup, file, durationMs, retries: test.currentRetry?.() };
    // One hook can fail for each test, and mocha renames it each time.
    if (type === 'test') this.#run.add(test.__mocha_id__ ?? test, () => ({ ...ending, facts: test.kubeproof }));
    else this.#run.add(Symbol(), () => ({ ...ending, facts }));
  }
}

// Mocha 10 loads a reporter with require() and takes the result for the class.
export { KubeproofReporter as default, KubeproofReporter as 'module.exports' };

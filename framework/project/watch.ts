// `kubeproof test --watch`: run, wait for a change, run again. The cluster and the setup stay, and each run has a new
// runner, so no module is ever stale. That runner is started while nothing happens, and waits at a gate (harness/gate.ts).
// It has read its config and listed its files by then, so it serves only if nothing but existing tests was saved.
import { createGate, type KeptSetup } from '../harness/index.js';
import type { CommandRunner } from '../launch/index.js';
import { fingerprintOf, inspectorPortIn, isTestFile, packageFolder, packagePath, shownPath } from '../os/index.js';
import { clearReports } from '../report/index.js';
import { firstOf, progress, SetupError } from '../text/index.js';
import type { TestCommand } from './runner.js';
import { Saves } from './saves.js';

export interface Session {
  cluster: CommandRunner;
  setup: KeptSetup;
  command: TestCommand;
  artifacts: string;
  keep?: boolean;
  /** Runs all rounds on that cluster, and resolves with the exit status. */
  run(cluster: CommandRunner, argv: string[]): Promise<number>;
}

interface NextRunner {
  /** Resolves with the status of the run, or with none if the runner has ended before its time. */
  go(): Promise<number | undefined>;
  dismiss(): Promise<void>;
}

/** The setup's files and images are looked at this often, or so that it takes a twentieth of the time. */
const [LEAST_PAUSE, PAUSE_FACTOR] = [1_000, 20];
/** After so many runs that each changed the same files, those are taken for the runs' own output. */
const MOST_ECHOES = 3;
const CODE = /\.([cm]?[jt]sx?|go|py|rs|java)$/;

async function startAhead({ cluster, command, ...session }: Session): Promise<NextRunner> {
  const gate = await createGate();
  const [node = '', script = '', ...args] = command.argv;
  // Our reporter does the same for vitest.
  const warmUp = command.runner === 'mocha' ? ['--require', packagePath('dist/framework/mocha/warm-up.js')] : [];
  let [isDismissed, hasExited] = [false, false];
  const run: CommandRunner['run'] = async (argv, env) =>
    isDismissed ? 0 : cluster.run(argv, { ...env, ...gate.env }).finally(() => (hasExited = true));
  const ended = session.run({ ...cluster, run }, [node, script, ...warmUp, ...args]);
  ended.catch(() => undefined);
  const dismiss = async (): Promise<void> => {
    isDismissed = true;
    await gate.close();
    await ended;
  };
  return {
    dismiss,
    async go() {
      if (hasExited) return dismiss().then(() => undefined);
      gate.open();
      return ended.finally(() => gate.close());
    },
  };
}

/** It ends only by an interrupt, or with an error that no save can mend. */
export async function watchTests(session: Session): Promise<never> {
  const { setup, command, artifacts } = session;
  const saves = new Saves(packageFolder(), artifacts);
  let clusterOptions: string | undefined;
  let [echo, echoes] = ['', 0];
  let next: NextRunner | undefined;

  async function runOnce(): Promise<void> {
    clearReports(artifacts);
    const { record, release } = await setup.prepare();
    clusterOptions ??= record?.clusterOptions;
    if (clusterOptions !== (record?.clusterOptions ?? clusterOptions)) {
      throw new SetupError("the cluster's options in the config file have changed", 'run the command again');
    }
    const status = (await next?.go()) ?? (await session.run(session.cluster, command.argv));
    setup.leavesObjects = !!session.keep && status !== 0;
    next = undefined;
    await release.close();
  }

  /** `known` are changes to the setup's inputs that are no reason to run. */
  async function findChanges(patience: number, known: string[]): Promise<{ names: string[]; pause: number }> {
    const saved = await saves.next(patience);
    const started = performance.now();
    const names = saved.length > 0 ? saved.map(({ path }) => shownPath(path)) : await setup.findChanges();
    const pause = Math.max(LEAST_PAUSE, PAUSE_FACTOR * (performance.now() - started));
    if (saved.length === 0) return { names: names.filter((name) => !known.includes(name)), pause };
    if (!saved.every(({ path, isEdit }) => isEdit && (isTestFile(path) || command.files.includes(path)))) {
      await next?.dismiss();
      next = undefined;
    }
    return { names, pause };
  }

  async function awaitChanges(): Promise<string[]> {
    let { names, pause } = await findChanges(0, []);
    // Code that is different each time is being edited, and not generated.
    const state = names.map((name) => name + (CODE.test(name) ? fingerprintOf(name) : '')).join();
    [echo, echoes] = [state, state === echo ? echoes + 1 : 1];
    if (names.length > 0 && echoes < MOST_ECHOES) return names;
    if (names.length > 0)
      progress(
        `${names[0]} changes during every run: save it again to run, or add it to .gitignore if the run writes it`,
      );
    const known = names.length > 0 ? await setup.findChanges() : [];
    // One that waits for a debugger would never reach the gate.
    if (inspectorPortIn(command.argv) === undefined) next = await startAhead(session);
    progress('waiting for a change; end with Ctrl-C');
    do ({ names, pause } = await findChanges(pause, known));
    while (names.length === 0);
    echoes = 0;
    return names;
  }

  try {
    for (;;) {
      await runOnce();
      const names = await awaitChanges();
      progress(`running again for ${firstOf(names, 3).join(', ')}`);
    }
  } finally {
    await next?.dismiss();
  }
}

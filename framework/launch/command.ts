// Runs a program against a cluster, for `kubeproof exec` and `run`. The cluster is held until this process ends, and the
// program learns of it through its environment: KUBECONFIG for any tool, and KUBEPROOF_CLUSTER for `startCluster()`.
import { spawn } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { type Engine, findOnPath, type Launch, toolNames, toolsOf } from '../host/index.js';
import { acquireCluster, type ClusterRecord, kubeconfigOf, projectFolder, readRecord } from '../kind/index.js';
import { makeTempFolder, variables } from '../os/index.js';
import { runScope } from '../scope/index.js';
import { progress, SetupError } from '../text/index.js';
import { checkUsageFlags, type ClusterOptions, type ConnectOptions, loadConfig } from './config.js';
import { mergeClusterOptions, namesExistingCluster, usageFields } from './config.js';
import { identifyCluster } from './connect.js';
import { readPullSecret } from './images.js';
import { inheritanceEnv, inheritedCluster } from './inherited.js';

export interface CommandOptions extends ClusterOptions {
  artifacts?: string;
  keep?: boolean;
}

interface Target {
  engine?: Engine;
  /** Whether the cluster runs on that engine. */
  isKind: boolean;
  env: Record<string, string>;
}

/** A cluster, held until the command ends, and a way to run programs against it. */
export interface CommandRunner extends Omit<Target, 'env'> {
  run(argv: string[], env?: Record<string, string>): Promise<number>;
  /** How `run` would start it, for a program that is to run in the background. */
  launch(argv: string[], env?: Record<string, string>): Launch;
}

function kindTarget({ name, engine }: ClusterRecord): Target {
  const env = { KUBECONFIG: kubeconfigOf(name), ...variables({ BASE_IMAGE: engine.images.base() }) };
  return { engine, isKind: true, env: { ...env, ...inheritanceEnv({ name }) } };
}

/** The command gets a copy with only the chosen context, so it can neither reach another nor change the original. */
async function existingTarget(options: ConnectOptions, hookFolder?: string): Promise<Target> {
  const pullSecret = options.pullSecret && resolve(options.pullSecret);
  if (pullSecret) await readPullSecret(pullSecret);
  const {
    kubeconfig: { context, alone },
    engine,
    kind,
  } = await identifyCluster(options);
  const folder = makeTempFolder();
  runScope().defer('remove the copy of the kubeconfig', () => rm(folder, { recursive: true, force: true }));
  const kubeconfig = join(folder, 'kubeconfig');
  await writeFile(kubeconfig, JSON.stringify(alone), { mode: 0o600 });
  const env = {
    KUBECONFIG: kubeconfig,
    ...inheritanceEnv({ ...options, kubeconfig, context, pullSecret, hookFolder }),
  };
  return { engine, isKind: kind !== undefined, env };
}

/** A nested command with no cluster flag gets the outer one's cluster, which has taken the config file into account. */
async function inheritedTarget(flags: ClusterOptions): Promise<Target | undefined> {
  const inherited = inheritedCluster();
  const given = mergeClusterOptions({}, flags);
  if (!inherited || Object.keys(given).some((key) => !(key in usageFields))) return undefined;
  if ('context' in inherited) return existingTarget({ ...inherited, ...given }, inherited.hookFolder);
  checkUsageFlags(given);
  const record = await readRecord(inherited.name);
  return record?.project === projectFolder() ? kindTarget(record) : undefined;
}

async function ownTarget(flags: ClusterOptions): Promise<Target> {
  const { cluster = {}, images, path } = await loadConfig();
  const options = mergeClusterOptions(cluster, flags);
  checkUsageFlags(options);
  if (namesExistingCluster(options)) return existingTarget(options, images && path && dirname(path));
  return kindTarget((await acquireCluster(options)).record);
}

export async function openCommandRunner(flags: CommandOptions): Promise<CommandRunner> {
  const { engine, isKind, env } = (await inheritedTarget(flags)) ?? (await ownTarget(flags));
  const [ARTIFACTS, KEEP] = [flags.artifacts && resolve(flags.artifacts), flags.keep ? '1' : undefined];
  const shared = { ...env, ...variables({ ARTIFACTS, KEEP, PROJECT: projectFolder() }) };
  const launch: CommandRunner['launch'] = ([file = '', ...args], extra) => {
    const start = engine && isKind ? engine.withinReach([file, ...args]) : { file, args, env: {} };
    return { ...start, env: { ...start.env, ...shared, ...extra } };
  };
  return {
    engine,
    isKind,
    launch,
    run(argv, extra) {
      const start = launch(argv, extra);
      return runInForeground(start.file, start.args, start.env);
    },
  };
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Runs a program on this process's own streams. Resolves with its status, as a shell would give it. */
export async function runInForeground(
  file: string,
  args: string[],
  env: Record<string, string>,
  cwd?: string,
): Promise<number> {
  runScope().signal.throwIfAborted();
  const child = spawn(file, args, { cwd, stdio: 'inherit', env: { ...process.env, ...env } });
  const status = new Promise<number>((resolve, reject) => {
    child.on('error', (cause) =>
      reject(new SetupError(`${file} cannot be run: ${cause.message}`, undefined, { cause })),
    );
    child.on('exit', (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 2)));
  });
  const forward = (signal: NodeJS.Signals): void => void child.kill(signal);
  for (const signal of SIGNALS) process.on(signal, forward);
  // On Ctrl-C the cluster must stay until the program has cleaned up in it.
  const ended = runScope().defer(`wait for ${file}`, () => Promise.allSettled([status]));
  try {
    return await status;
  } finally {
    for (const signal of SIGNALS) process.off(signal, forward);
    await ended.close();
  }
}

/**
 * The same, for programs that find kind, kubectl and helm on their PATH. `afterExit` waits for what one left to be
 * undone, while the cluster is still held, and a failure that it gives makes the run red.
 */
export async function withTools(
  runner: CommandRunner,
  afterExit: () => Promise<Error | undefined>,
  needed?: string,
): Promise<CommandRunner> {
  const folders = new Set<string>();
  for (const name of toolNames.filter((tool) => runner.isKind || tool !== 'kind')) {
    const tool = await toolsOf(runner.engine)
      .ensure(name)
      .catch((error: unknown) => {
        if (!(error instanceof SetupError) || name === needed) throw error;
        // The program may well not need it.
        progress(`going on without ${name}: ${error.problem}`);
        return undefined;
      });
    if (tool && findOnPath(name) !== tool) folders.add(dirname(tool));
  }
  const PATH = [...folders, process.env.PATH].join(delimiter);
  return {
    ...runner,
    launch: (argv, env) => runner.launch(argv, { PATH, ...env }),
    async run(argv, env) {
      let failure: Error | undefined;
      // As an undo, so that it also happens after Ctrl-C.
      const finished = runScope().defer('wait for the setup to be undone', async () => {
        failure = await afterExit();
        if (failure) progress(failure.message);
      });
      const status = await runner.run(argv, { PATH, ...env });
      await finished.close();
      return status || (failure ? 1 : 0);
    },
  };
}

/** Resolves with the exit status of the program. */
export async function execCommand(
  argv: string[],
  flags: CommandOptions,
  afterExit: () => Promise<Error | undefined>,
): Promise<number> {
  const [program = ''] = argv;
  // On a machine with no engine, docker too is installed only by the set-up.
  if (![...toolNames, 'docker'].includes(program) && !findOnPath(program)) {
    throw new SetupError(`"${program}" is not a program on PATH`, "check its name; for a package's, put npx before it");
  }
  return (await withTools(await openCommandRunner(flags), afterExit, program)).run(argv);
}

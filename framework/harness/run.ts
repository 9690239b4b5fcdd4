// Opens each cluster once for a process, and sees to `setup`: here if this process is the whole run, and otherwise
// through workers.ts.
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { isTransient } from '../api/index.js';
import { holdCluster, keepUntilExitOf } from '../cleanup/index.js';
import { awaitNamespaceDeletions, type Cluster, ClusterDownError, collectKept, watchHealth } from '../cluster/index.js';
import { type ClusterOptions, connectCluster, insideExec, type KubeproofConfig } from '../launch/index.js';
import { loadConfig, namesExistingCluster, startCluster } from '../launch/index.js';
import { aPath } from '../manifests/index.js';
import { isSwitchedOn, noteFiles, processOf, reachOwnInspector, variable } from '../os/index.js';
import { clockStopper, runScope, type Scope } from '../scope/index.js';
import { asError, checkArguments, messageOf, progress, SetupError } from '../text/index.js';
import { Attempt } from './attempt.js';
import { clusterContext } from './context.js';
import { notingOverload } from './health.js';
import { displaceKeptSetup, keptRecordPath, keptSetupFolder } from './kept-setup.js';
import { finishRuns, joinKeptSetup, joinSetup, leaveMark, thisRun } from './workers.js';

type Config = KubeproofConfig & { path?: string };

const SETUP_TIMEOUT = 600_000;

const stopClock = clockStopper();

/** `setup`'s `t.dependsOn`. */
export function dependsOn(path: string | URL): void {
  checkArguments('t.dependsOn', arguments, { path: aPath });
  const file = path instanceof URL ? fileURLToPath(path) : path;
  if (!existsSync(file))
    throw new SetupError(`t.dependsOn(): there is no ${file}`, `relative paths start at ${process.cwd()}`);
  noteFiles(file);
}

let current: TestRun | undefined;

/** What the tests of one process share. The scopes nest so that suites end first, then namespaces, `setup`, clusters. */
export class TestRun {
  private readonly clustersScope: Scope = runScope().child('the test run');
  readonly scope: Scope = this.clustersScope.child('setup');

  /** Whether this process is the one that keeps `setup` between runs. */
  isKeeper = false;

  private readonly byOptions = new Map<string, Promise<Cluster>>();
  private readonly byStateDir = new Map<string, { cluster: Cluster; ready: Promise<void> }>();
  private loading: Promise<Config> | undefined;

  static current(): TestRun {
    if (!current || current.scope.closed) current = new TestRun();
    return current;
  }

  /** The cluster with `setup` installed. With no options, it is the command line's or the config file's. */
  cluster(options: ClusterOptions = {}): Promise<Cluster> {
    const key = JSON.stringify(options, Object.keys(options).sort());
    const cluster = this.byOptions.get(key) ?? this.open(key === '{}' ? undefined : options);
    this.byOptions.set(key, cluster);
    return cluster;
  }

  config(): Promise<Config> {
    return (this.loading ??= loadConfig());
  }

  /** Those that are open, also if `setup` has failed. */
  get clusters(): Cluster[] {
    return [...this.byStateDir.values()].map(({ cluster }) => cluster);
  }

  /** For a worker that may be given another file, and so keeps its clusters. */
  async endFile(): Promise<void> {
    for (const { cluster } of this.byStateDir.values()) await notingOverload(() => awaitNamespaceDeletions(cluster));
  }

  close(): Promise<void> {
    return notingOverload(() => this.clustersScope.close());
  }

  /** Tells the setup process of a failure under --keep. */
  shareKept(): void {
    if (this.scope.kept && thisRun.runner) leaveMark(thisRun.runner, 'kept');
  }

  private async open(given: ClusterOptions | undefined): Promise<Cluster> {
    reachOwnInspector();
    // Compiling the config file is a good part of a rerun, and a kept setup leaves no use for it.
    const config = !given && variable('SETUP') ? {} : await this.config();
    const options = given ?? (insideExec() ? {} : (config.cluster ?? {}));
    const opened = await this.clustersScope
      .run(() =>
        namesExistingCluster(options) ? connectCluster({ ...options, images: config.images }) : startCluster(options),
      )
      .catch((cause: unknown) => {
        if (!isTransient(cause)) throw cause;
        throw new ClusterDownError(`the cluster does not answer: ${messageOf(cause)}`, 'check that it is running', {
          cause,
        });
      });
    this.clustersScope.defer(`release ${opened.name}`, () => opened.close());
    const entry = this.byStateDir.get(opened.stateDir) ?? {
      cluster: opened,
      ready: this.setUp(opened, options),
    };
    this.byStateDir.set(opened.stateDir, entry);
    // Only now, so that a cluster that cannot start still says so.
    if (isSwitchedOn('DEBUG')) stopClock(true);
    await entry.ready;
    return entry.cluster;
  }

  private async setUp(cluster: Cluster, options: ClusterOptions): Promise<void> {
    const { server } = cluster.client.login;
    const kept = variable('SETUP') && keptSetupFolder(server);
    const isKept = kept !== undefined && kept === variable('SETUP');
    const { path, setup, setupTimeout = SETUP_TIMEOUT } = isKept ? {} : await this.config();
    const health = watchHealth(cluster);
    this.clustersScope.defer('stop measuring', () => health.close());
    const { runner } = thisRun;
    // Or the next worker would take what this one keeps for an earlier run's.
    if (runner) keepUntilExitOf(processOf(runner));
    // An earlier run's setup may still be ending, and what it keeps cannot be collected until it has.
    const earlier = runner && (await finishRuns());
    if (earlier) progress(`in an earlier run, ${earlier.message}`);
    await collectKept(cluster);
    const awaitDeletions = (): Promise<void> => awaitNamespaceDeletions(cluster);
    // Undos run newest first: the tests' namespaces go, then what setup made, then its own namespaces.
    this.scope.defer("wait for setup's namespaces to go", awaitDeletions);
    // In CI a cluster goes with its last user, so one that no command holds needs a holder between two files.
    const needsHolder = !namesExistingCluster(options) && !(insideExec() && Object.keys(options).length === 0);
    if (isKept || (runner && !options.fresh && (setup || needsHolder))) {
      const join = () =>
        isKept
          ? joinKeptSetup(keptRecordPath(kept))
          : joinSetup(runner as number, `${cluster.stateDir} ${path}`, options);
      for (const name of await this.clustersScope.run(join)) this.scope.emit({ type: 'namespace', name, cluster });
    } else {
      if (!this.isKeeper) await this.clustersScope.run(() => displaceKeptSetup(server, setup !== undefined));
      if (setup) await this.install(cluster, setup, setupTimeout);
    }
    this.scope.defer("wait for the tests' namespaces to go", awaitDeletions);
  }

  private async install(cluster: Cluster, setup: NonNullable<Config['setup']>, timeout: number): Promise<void> {
    const lock = await this.scope.run(() => holdCluster(cluster, 'shared'));
    const attempt = new Attempt(this.scope, ['setup'], [cluster]);
    attempt.isReported = false;
    this.scope.deadlineName = 'setupTimeout';
    const fix = '  fix: if it needs longer, raise setupTimeout in the config file';
    const t = Object.assign(clusterContext({ cluster: () => cluster }), { dependsOn });
    const thrown = await attempt.run('setup', timeout, () => setup(cluster, t), fix).then(() => undefined, asError);
    const verdict = await attempt.judge(thrown);
    await attempt.detach();
    await lock.close();
    if (verdict) throw verdict;
  }
}

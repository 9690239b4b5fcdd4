import { holdCluster, keepUntilExitOf } from '../cleanup/index.js';
import { awaitNamespaceDeletions, type Cluster, collectKept } from '../cluster/index.js';
import { type ClusterOptions, connectCluster, insideExec, type KubeproofConfig } from '../launch/index.js';
import { loadConfig, namesExistingCluster, startCluster } from '../launch/index.js';
import { processOf } from '../os/index.js';
import { runnerPid, runScope, type Scope } from '../scope/index.js';
import { asError } from '../text/index.js';
import { Attempt } from './attempt.js';
import { joinSetup, leaveMark } from './workers.js';

let current: TestRun | undefined;

/** What the tests of one process share. The scopes nest so that suites end first, then namespaces, `setup`, clusters. */
export class TestRun {
  /** The runner's main process, if this is only one of its workers. */
  static runner = runnerPid;

  private readonly clustersScope: Scope = runScope().child('the test run');
  readonly scope: Scope = this.clustersScope.child('setup');

  private readonly byOptions = new Map<string, Promise<Cluster>>();
  private readonly byStateDir = new Map<string, { cluster: Cluster; ready: Promise<void> }>();
  private config: Promise<KubeproofConfig> | undefined;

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

  /** For a worker that may be given another file, and so keeps its clusters. */
  async endFile(): Promise<void> {
    for (const { cluster } of this.byStateDir.values()) await awaitNamespaceDeletions(cluster);
  }

  close(): Promise<void> {
    return this.clustersScope.close();
  }

  /** Tells the setup process of a failure under --keep. */
  shareKept(): void {
    if (this.scope.kept && TestRun.runner) leaveMark(TestRun.runner, 'kept');
  }

  private async open(given: ClusterOptions | undefined): Promise<Cluster> {
    const config = await (this.config ??= loadConfig());
    const options = given ?? (insideExec() ? {} : (config.cluster ?? {}));
    const opened = await this.clustersScope.run(() =>
      namesExistingCluster(options) ? connectCluster(options) : startCluster(options),
    );
    this.clustersScope.defer(`release ${opened.name}`, () => opened.close());
    const entry = this.byStateDir.get(opened.stateDir) ?? {
      cluster: opened,
      ready: this.setUp(opened, options, config),
    };
    this.byStateDir.set(opened.stateDir, entry);
    await entry.ready;
    return entry.cluster;
  }

  private async setUp(cluster: Cluster, options: ClusterOptions, { setup }: KubeproofConfig): Promise<void> {
    const { runner } = TestRun;
    // Or the next worker would take what this one keeps for an earlier run's.
    if (runner) keepUntilExitOf(processOf(runner));
    await collectKept(cluster);
    const awaitDeletions = (): Promise<void> => awaitNamespaceDeletions(cluster);
    // Undos run newest first: the tests' namespaces go, then what setup made, then its own namespaces.
    this.scope.defer("wait for setup's namespaces to go", awaitDeletions);
    // In CI a cluster goes with its last user, so one that no command holds needs a holder between two files.
    const needsHolder = !insideExec() && !namesExistingCluster(options);
    if (runner && !options.fresh && (setup || needsHolder)) {
      const namespaces = await this.clustersScope.run(() => joinSetup(runner, cluster, options));
      for (const name of namespaces) this.scope.emit({ type: 'namespace', name, cluster });
    } else if (setup) {
      await this.install(cluster, setup);
    }
    this.scope.defer("wait for the tests' namespaces to go", awaitDeletions);
  }

  private async install(cluster: Cluster, setup: (cluster: Cluster) => unknown): Promise<void> {
    const lock = await this.scope.run(() => holdCluster(cluster, 'shared'));
    const attempt = new Attempt(this.scope, ['setup'], [cluster]);
    const thrown = await this.scope.run(async () => void (await setup(cluster))).catch(asError);
    const verdict = await attempt.judge(thrown);
    await attempt.detach();
    await lock.close();
    if (verdict) throw verdict;
  }
}

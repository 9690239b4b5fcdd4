import { holdCluster } from '../cleanup/index.js';
import { awaitNamespaceDeletions, type Cluster, collectKept } from '../cluster/index.js';
import {
  type ClusterOptions,
  connectCluster,
  insideExec,
  type KubeproofConfig,
  loadConfig,
  namesExistingCluster,
  startCluster,
} from '../launch/index.js';
import { runScope, type Scope } from '../scope/index.js';
import { asError } from '../text/index.js';
import { Attempt } from './attempt.js';
import { askToKeepSetup, installOnceAmongWorkers } from './shared-setup.js';

let current: TestRun | undefined;

/** What the tests of one process share. The scopes nest so that suites end first, then namespaces, `setup`, clusters. */
export class TestRun {
  private readonly clustersScope: Scope = runScope().child('the test run');
  readonly scope: Scope = this.clustersScope.child('setup');

  private readonly byOptions = new Map<string, Promise<Cluster>>();
  private readonly byStateDir = new Map<string, { cluster: Cluster; ready: Promise<void> }>();
  private config: Promise<KubeproofConfig> | undefined;

  static inWorker = false;

  static current(): TestRun {
    return (current ??= new TestRun());
  }

  /** Ends mocha's root suite. A worker may get more files, so it keeps its clusters and `setup`. */
  static async finish(): Promise<void> {
    const run = current;
    if (!run || !TestRun.inWorker) {
      current = undefined;
      return run?.clustersScope.close();
    }
    for (const { cluster } of run.byStateDir.values()) {
      if (run.scope.kept) await askToKeepSetup(cluster);
      await awaitNamespaceDeletions(cluster);
    }
  }

  /** The cluster with `setup` installed. With no options, it is the command line's or the config file's. */
  cluster(options: ClusterOptions = {}): Promise<Cluster> {
    const key = JSON.stringify(options, Object.keys(options).sort());
    const cluster = this.byOptions.get(key) ?? this.open(key === '{}' ? undefined : options);
    this.byOptions.set(key, cluster);
    return cluster;
  }

  private async open(given: ClusterOptions | undefined): Promise<Cluster> {
    const config = await (this.config ??= loadConfig());
    const options = given ?? (insideExec() ? {} : (config.cluster ?? {}));
    const opened = await this.clustersScope.run(() =>
      namesExistingCluster(options) ? connectCluster(options) : startCluster(options),
    );
    this.clustersScope.defer(`release ${opened.name}`, () => opened.close());
    const entry = this.byStateDir.get(opened.stateDir) ?? { cluster: opened, ready: this.setUp(opened, config) };
    this.byStateDir.set(opened.stateDir, entry);
    await entry.ready;
    return entry.cluster;
  }

  private async setUp(cluster: Cluster, { setup }: KubeproofConfig): Promise<void> {
    await collectKept(cluster);
    const awaitDeletions = (): Promise<void> => awaitNamespaceDeletions(cluster);
    // Undos run newest first: the tests' namespaces go, then what setup made, then its own namespaces.
    this.scope.defer("wait for setup's namespaces to go", awaitDeletions);
    if (!setup) return;
    const install = (): Promise<void> => this.install(cluster, setup);
    await this.scope.run(() => (TestRun.inWorker ? installOnceAmongWorkers(cluster, install) : install()));
    this.scope.defer("wait for the tests' namespaces to go", awaitDeletions);
  }

  private async install(cluster: Cluster, setup: (cluster: Cluster) => unknown): Promise<void> {
    const lock = await holdCluster(cluster, 'shared');
    const attempt = new Attempt(this.scope, ['setup'], [cluster]);
    const thrown = await (async () => void (await setup(cluster)))().catch(asError);
    const verdict = await attempt.judge(thrown);
    await attempt.detach();
    await lock.close();
    if (verdict) throw verdict;
  }
}

import { holdCluster } from '../cleanup/index.js';
import type { Cluster } from '../cluster/index.js';
import type { LockMode } from '../os/index.js';
import type { Resource, Scope } from '../scope/index.js';
import { Selection } from './selection.js';
import { Session } from './session.js';
import { lineageOf } from './suite-tree.js';

/** One call of `useCluster` or `useNamespace`. It has its cluster once its `before` hook has run. */
export interface Use {
  cluster?: Cluster;
}

/** What is known about the suites under one root: which use a cluster, and their scopes. */
export class TestTree {
  readonly selection: Selection;
  /** The functions of tests that hold the cluster alone. A retried test is a copy with the same function. */
  readonly disruptive = new WeakSet<object>();
  /** The suites made by `concurrently`, whose tests bring their own scopes. */
  readonly concurrent = new WeakSet<Mocha.Suite>();

  private readonly uses = new Map<Mocha.Suite, Use[]>();
  private readonly scopes = new Map<Mocha.Suite, Scope>();

  constructor(readonly root: Mocha.Suite) {
    this.selection = new Selection(root);
  }

  get session(): Session {
    return Session.get(this.selection.inWorker);
  }

  addUse(suite: Mocha.Suite, use: Use): void {
    this.uses.set(suite, [...(this.uses.get(suite) ?? []), use]);
  }

  /** Those of `suite` and of the suites around it, outermost first. */
  usesAt(suite: Mocha.Suite): Use[] {
    return lineageOf(suite).flatMap((each) => this.uses.get(each) ?? []);
  }

  /** Those that have been started so far. */
  clustersAt(suite: Mocha.Suite): Cluster[] {
    return [...new Set(this.usesAt(suite).flatMap(({ cluster }) => cluster ?? []))];
  }

  scopeOf(suite: Mocha.Suite): Scope {
    const scope =
      this.scopes.get(suite) ??
      (suite.parent ? this.scopeOf(suite.parent) : this.session.scope).child(suite.fullTitle() || 'the root suite');
    this.scopes.set(suite, scope);
    return scope;
  }

  async closeScopeOf(suite: Mocha.Suite): Promise<void> {
    const scope = this.scopes.get(suite);
    this.scopes.delete(suite);
    await scope?.close();
  }

  /** Holds the suite's clusters for the current scope, in one order everywhere so that two runs cannot deadlock. */
  async holdClusters(suite: Mocha.Suite, mode: LockMode): Promise<Resource[]> {
    const locks: Resource[] = [];
    for (const cluster of this.clustersAt(suite).sort((a, b) => (a.stateDir < b.stateDir ? -1 : 1))) {
      locks.push(await holdCluster(cluster, mode));
    }
    return locks;
  }
}

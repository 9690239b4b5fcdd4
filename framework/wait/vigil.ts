import type { KubernetesObject } from '@kubernetes/client-node';
import type { KindRef } from '../api/index.js';
import { asError } from '../text/index.js';
import { Fetch, type Observation, observe } from '../watch/index.js';
import type { Rule, Verdict } from './rules/verdict.js';

/** Applies a rule to every state of a fetch, and of whichever other kinds the rule asks about. */
export class Vigil<T extends KubernetesObject> {
  verdict: Verdict<T> | undefined;
  objects: T[] | undefined;
  private readonly observations: Observation<KubernetesObject>[] = [];
  private readonly others = new Map<string, KubernetesObject[] | undefined>();
  private closed = false;

  constructor(
    private readonly fetch: Fetch<T>,
    private readonly rule: Rule<T>,
    private readonly crashLoopRestarts: () => number,
    private readonly listener: { onVerdict(verdict: Verdict<T>): void; onError(error: Error): void },
  ) {}

  /** Why it may be behind the cluster. */
  get trouble(): unknown {
    return this.observations.find(({ trouble }) => trouble)?.trouble;
  }

  start(): void {
    this.follow(this.fetch, (objects) => (this.objects = objects));
  }

  judge(): void {
    if (!this.objects || this.closed) return;
    try {
      const related = <R>(kind: KindRef): R[] | undefined => this.related(kind) as R[] | undefined;
      this.verdict = this.rule([...this.objects], { related, crashLoopRestarts: this.crashLoopRestarts() });
      this.listener.onVerdict(this.verdict);
    } catch (error) {
      this.listener.onError(asError(error));
    }
  }

  close(): void {
    this.closed = true;
    for (const observation of this.observations) observation.close();
  }

  private related({ apiVersion, kind }: KindRef): KubernetesObject[] | undefined {
    if (!this.others.has(kind)) {
      this.others.set(kind, undefined);
      const { api, query } = this.fetch;
      this.follow(new Fetch(api, { apiVersion, kind, namespace: query.namespace }), (objects) =>
        this.others.set(kind, objects),
      );
    }
    return this.others.get(kind);
  }

  private follow<R extends KubernetesObject>(fetch: Fetch<R>, keep: (objects: R[]) => void): void {
    const onState = (objects: R[]): void => {
      keep(objects);
      this.judge();
    };
    this.observations.push(observe(fetch, { onState, onError: (error) => this.listener.onError(error) }));
  }
}

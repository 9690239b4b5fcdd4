import { followProcesses } from '../../os/index.js';
import type { Scope, ScopeEvent } from '../../scope/index.js';
import { messageOf, progress, rememberName } from '../../text/index.js';
import type { Step } from '../trace/model.js';
import type { TracedTraffic } from '../trace/traffic-lanes.js';
import type { Evidence } from './collect.js';
import { Gaps, limits } from './limits.js';
import { ClusterRecorder, type WatchedCluster } from './recorder.js';

export interface TestWatcher {
  /** Writes the evidence of a failure. Call it before clean-up. It never throws: the test's error is what counts. */
  collect(error: unknown): Promise<Evidence | undefined>;
  close(): Promise<void>;
}

interface WatchOptions {
  title: string[];
  /** Their nodes and system logs are evidence even if the test uses no namespace. */
  clusters?: readonly WatchedCluster[];
}

/** Records a test's steps and what happens in its namespaces, in case it fails. */
export function watchTest(scope: Scope, { title, clusters = [] }: WatchOptions): TestWatcher {
  // Messages quote it. A title of one word is left out, or that word would be spared in every log.
  if (title.join(' ').includes(' ')) rememberName(title.join(' '));
  const start = Date.now();
  const gaps = new Gaps();
  const life = new AbortController();
  const steps = new Map<number, Step>();
  const traffic: TracedTraffic[] = [];
  const recorders = new Map<string, ClusterRecorder>();

  function recorderOf(cluster: WatchedCluster): ClusterRecorder {
    const recorder = recorders.get(cluster.name) ?? new ClusterRecorder(cluster, scope, life.signal, gaps);
    recorders.set(cluster.name, recorder);
    return recorder;
  }

  function hear(event: ScopeEvent): void {
    if (event.type === 'namespace') {
      recorderOf(event.cluster as WatchedCluster).follow(event.name);
    } else if (event.type === 'interception') {
      traffic.push(event.traffic as TracedTraffic);
    } else if (event.type === 'step-start') {
      steps.set(event.id, { type: event.kind, title: event.title, from: Math.max(start, event.time) });
      for (const recorder of recorders.values()) {
        recorder.begin();
        if (event.kind === 'fault') recorder.followNodes();
      }
      if (steps.size > limits.steps) {
        steps.delete(steps.keys().next().value ?? event.id);
        gaps.add(`only the last ${limits.steps} steps are in the trace`);
      }
    } else if (event.type === 'step-end') {
      const step = steps.get(event.id);
      if (step)
        Object.assign(step, { to: event.time, error: event.error === undefined ? undefined : messageOf(event.error) });
    }
  }

  clusters.forEach(recorderOf);
  scope.namespaces().forEach(hear);
  scope.interceptions().forEach(hear);
  // A fault made in a `before` hook is part of this test's story too.
  scope.parent?.openSteps.filter(({ kind }) => kind === 'fault').forEach(hear);
  const processes = followProcesses(scope);
  const stopHearing = scope.on(hear);

  return {
    async collect(error) {
      const failedAt = Date.now();
      stopHearing();
      try {
        const { collectEvidence } = await import('./collect.js');
        return await collectEvidence({
          title,
          error,
          start,
          failedAt,
          gaps,
          processes,
          traffic,
          steps: [...steps.values()],
          recorders: [...recorders.values()],
        });
      } catch (problem) {
        progress(`the evidence of "${title.join(' ')}" could not be saved: ${messageOf(problem)}`);
        return undefined;
      }
    },
    close() {
      stopHearing();
      processes.stop();
      for (const recorder of recorders.values()) recorder.stop();
      life.abort(new Error('the test has ended'));
      return Promise.resolve();
    },
  };
}

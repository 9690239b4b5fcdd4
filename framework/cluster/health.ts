// Measures the control plane while tests run, so that a slow or dead one is named, and not the code under test.
// What a fault of this process does to it is meant, and does not count.
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1PodList } from '@kubernetes/client-node';
import { isApiError, isTransient, type ApiClient } from '../api/index.js';
import { containerStatusesOf } from '../objects/index.js';
import { noteStrain, overloadDuring, resourceOf, runScope, watchMachine, type Resource } from '../scope/index.js';
import { formatDuration, messageOf, SetupError } from '../text/index.js';

interface Target {
  name: string;
  client: ApiClient;
}

/** The API server has stopped answering, so no further test can run. */
export class ClusterDownError extends SetupError {}

const INTERVAL = 1_000;
const SLOWEST_ANSWER = 1_000;
const PING_TIMEOUT = 10_000;
const PINGS_PER_RESTART_CHECK = 5;
/** Longer than an API server takes to restart. */
const LONGEST_OUTAGE = 60_000;

const isFaultInForce = (): boolean => runScope().openSteps.some(({ kind }) => kind === 'fault');

/** Resolves with the error if the server cannot serve a read from etcd. A refusal is an answer. */
function ping({ client }: Target, timeout: number, signal: AbortSignal): Promise<unknown> {
  return client.text({ path: '/api/v1/namespaces/default', timeout, signal }).then(
    () => undefined,
    (error: unknown) => (isTransient(error) ? error : undefined),
  );
}

/** Notes the crashes after `since`. A managed cluster shows none of these pods. */
async function noteRestarts({ client }: Target, since: number, signal: AbortSignal): Promise<void> {
  const path = '/api/v1/namespaces/kube-system/pods';
  const { items } = await client.request<V1PodList>({ path, query: { labelSelector: 'tier=control-plane' }, signal });
  for (const { name, state, lastState } of items.flatMap(containerStatusesOf)) {
    const from = Date.parse(String((state?.terminated ?? lastState?.terminated)?.finishedAt));
    const to = state?.running ? Date.parse(String(state.running.startedAt)) : Date.now();
    if (from > since) noteStrain({ from, to, measure: name, severity: 0, description: `${name} restarted` });
  }
}

async function sample(target: Target, signal: AbortSignal): Promise<void> {
  let undisturbedSince = Date.now();
  let lateSince: number | undefined;
  for (let pings = 1; ; pings++) {
    await sleep(INTERVAL, undefined, { signal, ref: false });
    const [asked, wasDisturbed] = [Date.now(), isFaultInForce()];
    const failure = await ping(target, PING_TIMEOUT, signal);
    const to = Date.now();
    if (wasDisturbed || isFaultInForce()) {
      [undisturbedSince, lateSince] = [to, undefined];
      continue;
    }
    const from = lateSince ?? asked;
    lateSince = failure ? from : undefined;
    if (failure || to - from >= SLOWEST_ANSWER) {
      const description = `the API server gave no answer for ${formatDuration(to - from)}`;
      noteStrain({ from, to, measure: 'API latency', severity: to - from, description });
    }
    if (failure || pings % PINGS_PER_RESTART_CHECK > 0) continue;
    await noteRestarts(target, undisturbedSince, signal).catch((error: unknown) => {
      if (!isApiError(error) && !isTransient(error)) throw error;
    });
  }
}

/** Measures the machine and the cluster's control plane for `overloadDuring`, until it is closed. */
export function watchHealth(target: Target): Resource {
  const machine = watchMachine();
  const stop = new AbortController();
  const sampling = Promise.allSettled([runScope().run(() => sample(target, stop.signal))]);
  return resourceOf(async () => {
    stop.abort();
    await machine.close();
    const [ended] = await sampling;
    if (ended.status === 'rejected' && (ended.reason as Error).name !== 'AbortError') throw ended.reason;
  });
}

async function outlastOutage(target: Target, limit: number): Promise<void> {
  const { signal } = runScope();
  const started = Date.now();
  for (let failure; (failure = await ping(target, Math.min(limit, PING_TIMEOUT), signal));) {
    if (Date.now() - started >= limit) {
      const overload = overloadDuring(started - LONGEST_OUTAGE, Date.now());
      throw new ClusterDownError(
        `the cluster ${target.name} has been down for ${formatDuration(limit)}: ${messageOf(failure)}` +
          (overload ? `\n  ${overload}` : ''),
        'give the machine less to do, or check the cluster with `kubeproof doctor`, and run again',
        { cause: failure },
      );
    }
    await sleep(Math.min(INTERVAL, limit / 4), undefined, { signal });
  }
}

const verdicts = new WeakMap<ApiClient, Promise<void>>();

/** Waits out an outage, and rejects if it lasts. All who ask during or after a lasting one get the same error. */
export function assertAlive(target: Target, limit = LONGEST_OUTAGE): Promise<void> {
  if (isFaultInForce()) return Promise.resolve();
  const { client } = target;
  const verdict = verdicts.get(client) ?? outlastOutage(target, limit).then(() => void verdicts.delete(client));
  verdicts.set(client, verdict);
  return verdict;
}

// Blames the machine or the cluster where that is due. A cluster that has died is one error for the whole run: the
// first test to meet it fails with it, and all the others, in any worker, are skipped.
import { abandonCluster, assertAlive, type Cluster, ClusterDownError } from '../cluster/index.js';
import { overloadDuring } from '../scope/index.js';
import { asError, indent, safeError } from '../text/index.js';
import { hasMark, leaveMark, thisRun } from './workers.js';

/** Milliseconds. Our own tests shorten them. */
export const timing = {
  /** How long the machine must have been calm for one more test to start beside others. */
  calm: 3_000,
  /** How long an outage may last; by default as long as an API server can take to restart. */
  outage: undefined as number | undefined,
};

const outages = new WeakMap<Cluster, ClusterDownError>();
const reporters = new WeakMap<ClusterDownError, string>();

/** Reporters print the head of the stack, so the text goes there too. */
export function appendToMessage(error: Error, text: string): void {
  const { name, message, stack = '' } = error;
  const longer = `${message.trimEnd()}\n\n${indent(text)}`;
  const isInStack = message !== '' && stack.includes(message);
  const longerStack = isInStack ? stack.replace(message, () => longer) : `${name}: ${longer}\n${stack}`;
  // A DOMException's message has no setter.
  Reflect.defineProperty(error, 'message', { value: longer, writable: true, configurable: true });
  Reflect.defineProperty(error, 'stack', { value: longerStack, writable: true, configurable: true });
}

/** Adds the measurements of an overload since then, unless a wait has put some there already. */
export function noteOverload(error: Error, since: number): void {
  const sentence = overloadDuring(since, Date.now());
  if (sentence && !error.message.includes(sentence.split(':')[0] ?? '')) appendToMessage(error, sentence);
}

/** For clean-up that belongs to no test. What it rejects with is ready to be printed. */
export async function notingOverload(work: () => Promise<unknown>): Promise<void> {
  const started = Date.now();
  try {
    await work();
  } catch (error) {
    noteOverload(asError(error), started);
    throw safeError(error);
  }
}

export const knownOutage = (clusters: Cluster[]): ClusterDownError | undefined =>
  clusters.map((cluster) => outages.get(cluster)).find(Boolean);

/** To be asked after a failure. It waits out an outage that ends. */
export async function findOutage(clusters: Cluster[]): Promise<ClusterDownError | undefined> {
  // Another worker has waited already.
  const limit = thisRun.runner && hasMark(thisRun.runner, 'down') ? 1_000 : timing.outage;
  for (const cluster of clusters) {
    const [answer] = await Promise.allSettled([assertAlive(cluster, limit)]);
    if (answer.status === 'fulfilled' || !(answer.reason instanceof ClusterDownError)) continue;
    outages.set(cluster, answer.reason);
    abandonCluster(cluster);
  }
  return knownOutage(clusters);
}

/** Why to skip this test, unless it is the one to fail with the outage. So is its retry, or the run would be green. */
export function skipReasonFor(outage: ClusterDownError, title: string[]): string | undefined {
  const name = title.join(' › ');
  const first = reporters.get(outage) ?? (thisRun.runner ? leaveMark(thisRun.runner, 'down', name) : name);
  reporters.set(outage, first);
  return first === name ? undefined : `the cluster is down; see "${first}"`;
}

/** The same for whatever was thrown before a test could begin. It rethrows what is no reason to skip. */
export function skipOrThrow(error: unknown, title: string[]): string {
  const reason = error instanceof ClusterDownError && skipReasonFor(error, title);
  if (reason) return reason;
  throw error;
}

import { holdCluster, logFault, type UndoAction } from '../cleanup/index.js';
import type { Cluster } from '../cluster/index.js';
import {
  captureCallSite,
  currentScope,
  type Resource,
  startDeadline,
  startStep,
  step,
  TIME_TO_EXPLAIN,
  type WaitOptions,
} from '../scope/index.js';
import { asError, formatDuration, messageOf, SetupError } from '../text/index.js';

export interface Plan {
  undo: UndoAction[];
  /** Does the damage, and resolves once it is seen to have taken effect. */
  act(): Promise<void>;
  /** Waits, after the undo, for what only this process cares to see again. */
  recovered?(): Promise<unknown>;
}

export interface Fault extends WaitOptions {
  title: string;
  /** Faults on one target lie on top of each other, so undoing one undoes the later ones first. */
  target: string;
  /** Whether other processes' tests may go on meanwhile. */
  shared?: boolean;
  /** Looks at the cluster, changing nothing. */
  plan(): Plan | Promise<Plan>;
}

export const FAULT_TIMEOUT = 180_000;

const stacks = new Map<string, Resource[]>();

/** Runs `work` under the fault's own time limit and signal, which the waits inside it obey. */
async function withinLimit<T>(fault: Fault, work: () => Promise<T>): Promise<T> {
  const deadline = startDeadline(fault, FAULT_TIMEOUT);
  const scope = currentScope().child(fault.title);
  // The waits end at the limit and explain themselves; the abort that follows is for a command that hangs.
  const grace = Math.min(TIME_TO_EXPLAIN, deadline.limit);
  if (!deadline.shortenedBy) {
    scope.deadline = Date.now() + deadline.limit + grace;
    scope.deadlineName = "the fault's timeout";
  }
  const giveUp = (): void => scope.abort(new Error(`could not ${fault.title} in ${formatDuration(deadline.limit)}`));
  let timer: NodeJS.Timeout | undefined;
  const onAbort = (): void => {
    if (deadline.expired) timer = setTimeout(giveUp, grace / 2);
    else scope.abort(deadline.signal.reason);
  };
  if (deadline.signal.aborted) onAbort();
  deadline.signal.addEventListener('abort', onAbort);
  try {
    return await scope.run(work);
  } finally {
    deadline.cancel();
    clearTimeout(timer);
    await scope.close();
  }
}

function stackOf(cluster: Cluster, target: string): Resource[] {
  const key = `${cluster.stateDir} ${target}`;
  const stack = stacks.get(key) ?? [];
  stacks.set(key, stack);
  return stack;
}

async function begin(cluster: Cluster, fault: Fault): Promise<Resource> {
  const lock = await holdCluster(cluster, fault.shared ? 'shared' : 'exclusive');
  let applying: Promise<void> | undefined = undefined;
  let undoFault: (() => Promise<void>) | undefined;
  const stack = stackOf(cluster, fault.target);
  const end = startStep(fault.title, 'fault');
  const self = currentScope().defer(fault.title, async () => {
    try {
      // An undo that overtook the act would be overwritten by it.
      await Promise.allSettled([applying]);
      const [, ...later] = stack.includes(self) ? stack.splice(stack.indexOf(self)) : [];
      if (undoFault) for (const other of later.reverse()) await other.close();
      else stack.push(...later);
      await undoFault?.();
    } finally {
      end();
      await lock.close();
    }
  });
  stack.push(self);
  applying = withinLimit(fault, async () => {
    const plan = await fault.plan();
    const undo = await logFault(cluster, fault.title, plan.undo);
    undoFault = async () => {
      await undo();
      await plan.recovered?.();
    };
    await plan.act();
  });
  try {
    await applying;
    return self;
  } catch (error) {
    // The caller gets no handle, and may well go on.
    await self.close().catch((failure: unknown) => {
      throw new AggregateError([error, failure], `${messageOf(error)}\nand undoing it failed: ${messageOf(failure)}`);
    });
    throw error;
  }
}

/** Takes the lock, writes the undo to disk, and only then acts. The fault ends at `close()` or with the current scope. */
export async function inject(cluster: Cluster, fault: Fault): Promise<Resource> {
  const atCallSite = captureCallSite();
  const { signal } = currentScope();
  try {
    return await step(`starting to ${fault.title}`, () => begin(cluster, fault));
  } catch (error) {
    throw signal.aborted || fault.signal?.aborted ? error : atCallSite(asError(error));
  }
}

export async function checkNode(cluster: Cluster, node: string): Promise<'control-plane' | 'worker'> {
  const nodes = await cluster.nodeProvider().nodes();
  const found = nodes.find(({ name }) => name === node);
  if (found) return found.role;
  throw new SetupError(`${cluster.name} has no node "${node}"`, `use ${nodes.map(({ name }) => name).join(' or ')}`);
}

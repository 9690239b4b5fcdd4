// Every fault goes through `inject`: it takes the cluster's lock, lets the fault look at the cluster and make a plan,
// writes the plan's undo to the undo log, and only then acts. The waits inside a plan have no timeouts of their own
// (`UNTIL_DEADLINE`), so the fault's timeout both shortens and lengthens them.
import { FAULT_TIMEOUT, type NodeAccess } from '../nodes/index.js';
import {
  captureCallSite,
  currentScope,
  type Resource,
  startStep,
  step,
  type WaitOptions,
  withDeadline,
} from '../scope/index.js';
import { asError, messageOf } from '../text/index.js';
import { holdCluster } from './cluster-lock.js';
import type { UndoAction } from './undo-log.js';
import { logFault } from './undo.js';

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

const deadlineName = "the fault's timeout";
const stacks = new Map<string, Resource[]>();

function stackOf(cluster: NodeAccess, target: string): Resource[] {
  const key = `${cluster.stateDir} ${target}`;
  const stack = stacks.get(key) ?? [];
  stacks.set(key, stack);
  return stack;
}

async function begin(cluster: NodeAccess, fault: Fault): Promise<Resource> {
  const { title, timeout = FAULT_TIMEOUT, signal } = fault;
  // A timeout that is short is no reason to leave the cluster broken.
  const undoTimeout = Math.max(timeout, FAULT_TIMEOUT);
  const lock = await holdCluster(cluster, fault.shared ? 'shared' : 'exclusive');
  let applying: Promise<void> | undefined = undefined;
  let undoFault: (() => Promise<void>) | undefined;
  const stack = stackOf(cluster, fault.target);
  const end = startStep(title, 'fault');
  const undo = async () => {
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
  };
  // Each part of it has a limit, and explains itself there. This one is for a part that ignores its signal.
  const self: Resource = currentScope().defer(title, undo, { timeout: 5 * undoTimeout });
  stack.push(self);
  applying = withDeadline({ title, deadlineName }, { timeout, signal }, async () => {
    const plan = await fault.plan();
    const performActions = await logFault(cluster, { title, actions: plan.undo, timeout: undoTimeout });
    undoFault = async () => {
      await performActions();
      const limit = { title: `see the cluster recover from "${title}"`, deadlineName };
      await withDeadline(limit, { timeout: undoTimeout }, async () => plan.recovered?.());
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
export async function inject(cluster: NodeAccess, fault: Fault): Promise<Resource> {
  const atCallSite = captureCallSite();
  const { signal } = currentScope();
  try {
    return await step(`starting to ${fault.title}`, () => begin(cluster, fault));
  } catch (error) {
    throw signal.aborted || fault.signal?.aborted ? error : atCallSite(asError(error));
  }
}

// The undo of a fault is a list of actions in plain data, so that a process which knows nothing of the fault, and has
// no working API server, can perform it from the undo log.
import type { KubernetesObject, V1Deployment, V1Node } from '@kubernetes/client-node';
import { isApiError, unlessStatus } from '../api/index.js';
import {
  FAULT_TIMEOUT,
  isRunning,
  UNTIL_DEADLINE,
  type NodeAccess,
  nodePath,
  onNode,
  providerOf,
  runComponent,
  waitUntilControlPlaneServes,
} from '../nodes/index.js';
import { retry } from '../retry/index.js';
import { withDeadline } from '../scope/index.js';
import { INTERCEPTED_ANNOTATION, type Ref } from './stored-object.js';
import { type FaultUndo, passEditsOn, type UndoAction, withObjectLock } from './undo-log.js';

type Action<T> = Extract<UndoAction, { type: T }>;

const LOST_NODE_TAINTS = ['node.kubernetes.io/unreachable', 'node.kubernetes.io/not-ready'];

function persist(title: string, fn: () => Promise<void>): Promise<void> {
  return retry.untilSuccess(fn, { title, ...UNTIL_DEADLINE, delay: 250 });
}

/** The Node's status may be from before the fault, so its kubelet must answer too. */
async function checkNodeServes({ client }: NodeAccess, node: string): Promise<void> {
  await client.text({ path: `${nodePath(node)}/proxy/healthz`, timeout: 3_000 });
  const { status, spec } = await client.request<V1Node>({ path: nodePath(node), timeout: 3_000 });
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  if (ready?.status !== 'True') throw new Error(`${node} is not Ready: ${ready?.message}`);
  const taint = spec?.taints?.find(({ key }) => LOST_NODE_TAINTS.includes(key));
  if (taint) throw new Error(`${node} still has the taint ${taint.key}`);
}

export function waitUntilNodeServes(access: NodeAccess, node: string): Promise<void> {
  return persist(`waiting for ${node} to serve`, () => checkNodeServes(access, node));
}

async function recreate({ client, stateDir }: NodeAccess, { collection, object, uid }: Action<'recreate'>) {
  let present: KubernetesObject;
  try {
    present = await client.request({ method: 'POST', path: collection, body: object });
  } catch (error) {
    if (!isApiError(error)) throw error;
    const namespaceIsGoing = error.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating');
    if (error.code === 404 || namespaceIsGoing) return;
    if (error.code !== 409) throw error;
    present = await client.request({ path: `${collection}/${object.metadata?.name}` });
    if (present.metadata?.deletionTimestamp) throw error;
  }
  // It is back with the patches that it had, which are still to be undone.
  const ref = { ...object, ...object.metadata } as Ref;
  if (uid) await withObjectLock(stateDir, ref, () => passEditsOn(stateDir, uid, present));
}

/** A workload whose template lacks the mark was never changed, or has been given a new one by its owner. */
async function restoreTemplate({ client }: NodeAccess, { path, mark, template }: Action<'restore-template'>) {
  const workload = await client.request<V1Deployment>({ path }).catch(unlessStatus(404));
  if (workload?.spec?.template.metadata?.annotations?.[INTERCEPTED_ANNOTATION] !== mark) return;
  const body = [
    { op: 'test', path: '/metadata/generation', value: workload.metadata?.generation },
    { op: 'replace', path: '/spec/template', value: template },
  ];
  await client.text({ method: 'PATCH', path, contentType: 'application/json-patch+json', body });
}

/** Gives a node this taint, or takes it away, and leaves its other taints alone. */
export async function setTaint(
  { client }: NodeAccess,
  node: string,
  { key, effect, value }: { key: string; effect: string; value?: string },
  present: boolean,
): Promise<void> {
  const { metadata, spec } = await client.request<V1Node>({ path: nodePath(node) });
  const others = (spec?.taints ?? []).filter((taint) => taint.key !== key || taint.effect !== effect);
  const taints = present ? [...others, { key, effect, value }] : others;
  const body = { metadata: { resourceVersion: metadata?.resourceVersion }, spec: { taints } };
  await client.request({ method: 'PATCH', path: nodePath(node), contentType: 'application/merge-patch+json', body });
}

export async function setSchedulable({ client }: NodeAccess, node: string, schedulable: boolean): Promise<void> {
  const body = { spec: { unschedulable: schedulable ? null : true } };
  await client.request({ method: 'PATCH', path: nodePath(node), contentType: 'application/merge-patch+json', body });
}

/** A controller would take the cordon's taint off too, but only after the next test may have looked. */
async function uncordon(access: NodeAccess, node: string): Promise<void> {
  await setSchedulable(access, node, true);
  await setTaint(access, node, { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }, false);
}

export async function performActions(access: NodeAccess, { title, actions, timeout }: FaultUndo): Promise<void> {
  const limit = { title: `undo "${title}"`, deadlineName: "the fault's timeout" };
  for (const action of actions)
    await withDeadline(limit, { timeout: timeout ?? FAULT_TIMEOUT }, () => performAction(access, action));
}

async function performAction(access: NodeAccess, action: UndoAction): Promise<void> {
  switch (action.type) {
    case 'exec':
      return void (await onNode(access, action.node, action.argv));
    case 'unpause':
      if (!(await isRunning(access, action.node))) await providerOf(access).control(action.node, 'unpause');
      return;
    case 'uncordon':
      // An autoscaler may have removed the empty node.
      return persist(`uncordoning ${action.node}`, () => uncordon(access, action.node).catch(unlessStatus(404)));
    case 'await-node':
      return waitUntilNodeServes(access, action.node);
    case 'await-control-plane':
      return waitUntilControlPlaneServes(access);
    case 'run-component':
      return runComponent(access, action.node, action.component, action.manifest);
    case 'restore-template':
      return persist(`restoring the template of ${action.path}`, () => restoreTemplate(access, action));
    case 'recreate':
      return persist(`recreating ${action.object.metadata?.name}`, () => recreate(access, action));
    case 'restore-taint':
      return persist(`restoring the taints of ${action.node}`, () =>
        setTaint(access, action.node, action, action.wasThere),
      );
    default:
      throw new Error(`unknown undo action ${JSON.stringify(action)}`);
  }
}

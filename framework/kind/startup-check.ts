// A cluster counts as started once a real pod has run in it, written to a new volume and reached a Service by name.
// Ready nodes alone prove none of that. The check uses the control plane's own kubectl and needs no image of ours.
import { randomBytes } from 'node:crypto';
import type { V1PersistentVolumeClaim, V1Pod, V1Volume } from '@kubernetes/client-node';
import { ProgramError } from '../os/index.js';
import { overloadDuring } from '../scope/index.js';
import { indent, messageOf, progress, SetupError } from '../text/index.js';
import { AWAITING_CLOUD, ownTaints, PROVISIONER, PROVISIONER_NAMESPACE } from './add-ons.js';
import { type ClusterAddress, containerdSetting, kubectlOn, type NodeContainer } from './nodes.js';
import type { ClusterPlan } from './plan.js';

const LIMIT = '--timeout=180s';
const LABEL = 'kubeproof.test/probe';
const SCRIPT = 'echo ok >/data/probe && until : 3<>/dev/tcp/kubernetes.default/443; do sleep 0.1; done';

// The sandbox image is the only one that every node has, and it holds no programs. So the pod borrows the node's.
const BORROWED = ['usr', 'lib', 'lib64'];

export const sandboxImage = ({ engine, name }: ClusterAddress): Promise<string> =>
  containerdSetting(engine, `${name}-control-plane`, /sandbox_image|sandbox/);

function startupClaim(name: string): V1PersistentVolumeClaim {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } };
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, labels: { [LABEL]: '' } }, spec };
}

/** Succeeds once it has written to `data` and connected to a Service by name. */
export function startupPod(name: string, image: string, taints: string[], data: Omit<V1Volume, 'name'>): V1Pod {
  const container = {
    name: 'probe',
    image,
    imagePullPolicy: 'IfNotPresent',
    command: ['/usr/bin/bash', '-c', SCRIPT],
    securityContext: { runAsUser: 0 },
    volumeMounts: [
      { name: 'data', mountPath: '/data' },
      ...BORROWED.map((folder) => ({ name: folder, mountPath: `/${folder}`, readOnly: true })),
    ],
  };
  const volumes = [
    { name: 'data', ...data },
    ...BORROWED.map((folder) => ({ name: folder, hostPath: { path: `/${folder}`, type: 'DirectoryOrCreate' } })),
  ];
  const spec = {
    restartPolicy: 'Never',
    serviceAccountName: 'coredns',
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 1,
    dnsConfig: { options: [{ name: 'timeout', value: '1' }] },
    tolerations: taints.map((key) => ({ key, operator: 'Exists' })),
    containers: [container],
    volumes,
  };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels: { [LABEL]: '' } }, spec };
}

/** Creates the objects, and waits for the pod's container to end, which shows a second before the pod's phase does. */
export async function runToSuccess(cluster: ClusterAddress, pod: string, items: object[]): Promise<void> {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  await kubectlOn(cluster, ['create', '--validate=false', '--filename=-'], { input });
  const reason = 'jsonpath={.status.containerStatuses[0].state.terminated.reason}';
  const result = await kubectlOn(cluster, ['wait', LIMIT, `--for=${reason}`, `--output=${reason}`, `pod/${pod}`]);
  const ending = result.stdout.trim();
  if (ending !== 'Completed') throw new ProgramError(`the pod ${pod}`, 'ended with', result);
}

async function describeTrouble(cluster: ClusterAddress, pod: string): Promise<string> {
  const questions = [
    ['get', 'nodes'],
    ['get', 'pods', '--all-namespaces'],
    ['get', 'persistentvolumeclaims'],
    ['get', 'events', '--all-namespaces', '--field-selector=type=Warning'],
    ['logs', pod, '--tail=3', '--prefix'],
    ['logs', `--namespace=${PROVISIONER_NAMESPACE}`, `deployment/${PROVISIONER}`, '--tail=5', '--prefix'],
  ];
  const answers = await Promise.all(
    questions.map((args) => kubectlOn(cluster, [...args, '--request-timeout=10s'], { check: false })),
  );
  return answers
    .map(({ stdout }) => stdout.trim().split('\n').slice(-20).join('\n'))
    .filter(Boolean)
    .join('\n\n');
}

/** kind, kubeadm and kubectl exit 1 whatever went wrong, so only their words tell. */
export const isTimeout = (output: string): boolean =>
  /timed out|deadline exceeded|not healthy after|could not find a log line|Client\.Timeout|handshake timeout|i\/o timeout/i.test(
    output,
  );

/** `advice` is for a machine that was not overloaded. */
export function startTimeoutError(problem: string, details: string, since: number, advice: string): SetupError {
  const overload = overloadDuring(since, Date.now());
  return new SetupError(
    [`${problem}:`, indent(details), ...(overload ? [overload] : [])].join('\n'),
    overload
      ? 'run it again when the machine is less busy, or give it more cores'
      : `run it again, then \`kubeproof doctor\`; ${advice}`,
  );
}

/** Proves that a pod can run, write to a new volume, resolve a Service's name and connect to it. */
export async function checkStartup(
  cluster: ClusterAddress,
  nodes: NodeContainer[],
  knownTaints?: string[],
): Promise<void> {
  const name = `kubeproof-probe-${randomBytes(3).toString('hex')}`;
  const since = Date.now();
  progress('checking that a pod can run, get a volume and reach a Service by name');
  const [image, taints] = await Promise.all([sandboxImage(cluster), knownTaints ?? ownTaints(cluster)]);
  const items = [startupClaim(name), startupPod(name, image, taints, { persistentVolumeClaim: { claimName: name } })];
  try {
    await runToSuccess(cluster, name, items);
    await Promise.all([
      kubectlOn(cluster, ['rollout', 'status', LIMIT, 'deployment/coredns']),
      kubectlOn(cluster, ['wait', LIMIT, '--for=condition=Ready', ...nodes.map((node) => `node/${node.name}`)]),
      kubectlOn(cluster, ['delete', 'pods,persistentvolumeclaims', `--selector=${LABEL}`, '--wait=false']),
    ]);
  } catch (error) {
    if (!(error instanceof ProgramError)) throw error;
    const details = `${error.result.stderr.trim() || messageOf(error)}\n\n${await describeTrouble(cluster, name)}`;
    const what = `in ${cluster.name} a pod could not run, get a volume and reach a Service by name`;
    const optOut = 'if no pod can run before your setup, give --skip-startup-check';
    if (isTimeout(error.result.stderr)) throw startTimeoutError(`${what} in time`, details.trim(), since, optOut);
    throw new SetupError(`${what}:\n${indent(details.trim())}`, `run \`kubeproof doctor\`; ${optOut}`);
  }
}

/** The same for a new cluster, unless no pod can run in it yet. Then it says why. */
export async function checkStartupIfPossible(
  plan: ClusterPlan,
  nodes: NodeContainer[],
  taints: string[],
): Promise<string | undefined> {
  if (plan.skipStartupCheck) return 'with no start-up check';
  if (plan.config.networking?.disableDefaultCNI) return 'with no pod network (disableDefaultCNI)';
  if (taints.includes(AWAITING_CLOUD)) return 'with nodes that wait for a cloud provider';
  await checkStartup(plan, nodes, taints);
  return undefined;
}

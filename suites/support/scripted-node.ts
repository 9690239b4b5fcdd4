import type { V1ContainerPort, V1Pod } from '@kubernetes/client-node';
import type { Namespace } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import { restricted } from './restricted.js';

export const scriptedZone = 'scripted-zone';

const renewEvery = 5_000;

// A Lease's time must have six decimals.
const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

/**
 * A Node object with no kubelet, whose pods' statuses the test writes. Resolves with its name.
 * It has no address, which the pod network would try to route to, and no OS label, which would draw DaemonSets.
 * Autoscalers and cloud controllers still see it, so the test is skipped on a cluster that may not be disturbed.
 */
export async function addScriptedNode(t: TestContext): Promise<string> {
  t.skipUnless({ disruption: true });
  const name = `scripted-${t.ns.name}`;
  const labels = { 'kubeproof.test/scripted': 'true', 'topology.kubernetes.io/zone': scriptedZone };
  const taints = [{ key: 'kubeproof.test/scripted', effect: 'NoSchedule' }];
  await t.cluster.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name, labels }, spec: { taints } });
  const conditions = [{ type: 'Ready', status: 'True', reason: 'Scripted' }];
  await t.cluster.get('Node', name).patch({ status: { conditions } }, { subresource: 'status' });
  await keepLease(t, name);
  return name;
}

/** Without a fresh Lease, the node controller marks the node's pods as not ready. */
async function keepLease(t: TestContext, name: string): Promise<void> {
  const kind = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
  const metadata = { name, namespace: 'kube-node-lease' };
  await t.cluster.apply([{ ...kind, metadata, spec: { holderIdentity: name, renewTime: microTime() } }]);

  const { signal } = t;
  const lease = t.cluster.fetch({ ...kind, ...metadata });
  let failure: Error | undefined;
  const timer = setInterval(() => {
    lease.patch({ spec: { renewTime: microTime() } }).catch((cause: unknown) => {
      if (!signal.aborted) failure ??= new Error(`could not renew the Lease of ${name}`, { cause });
    });
  }, renewEvery);
  t.defer(function stopRenewing() {
    clearInterval(timer);
    if (failure) throw failure;
  });
}

/** Keeps kube-proxy off a Service, so that nothing is ever sent to a scripted pod's address. */
export const withoutKubeProxy = { 'service.kubernetes.io/service-proxy-name': 'kubeproof-none' };

export interface ScriptedPod {
  labels?: Record<string, string>;
  ports?: V1ContainerPort[];
  /** Ports of a native sidecar. */
  sidecarPorts?: V1ContainerPort[];
  /** The default is the pod's name. Empty leaves it unset. */
  hostname?: string;
  subdomain?: string;
  ready?: boolean;
  phase?: string;
  /** The default is the cluster's. */
  families?: readonly string[];
}

const createdAtOnce = 16;

/** Pods that no kubelet runs. The test plays its part, and the controllers that react are the real ones. */
export class ScriptedPods {
  private readonly ns: Namespace;
  private made = 0;

  constructor(
    t: TestContext,
    private readonly nodeName: string,
  ) {
    this.ns = t.ns;
    // No kubelet would ever confirm a graceful deletion.
    t.defer(() => this.ns.pods().delete({ gracePeriodSeconds: 0 }));
  }

  async create(name: string, pod: ScriptedPod = {}): Promise<void> {
    const { labels = { app: 'web' }, ports, sidecarPorts, hostname = name, subdomain } = pod;
    const { families = this.ns.cluster.ipFamilies } = pod;
    const { client } = this.ns.cluster;
    const spec = restricted({
      nodeName: this.nodeName,
      hostname,
      subdomain,
      automountServiceAccountToken: false,
      initContainers: sidecarPorts && [
        { name: 'side', image: 'never-run', restartPolicy: 'Always', ports: sidecarPorts },
      ],
      containers: [{ name: 'main', image: 'never-run', ports }],
    });
    const path = await client.pathOf({ apiVersion: 'v1', kind: 'Pod', namespace: this.ns.name });
    await client.request({ method: 'POST', path, body: { metadata: { name, labels }, spec } });
    const number = ++this.made;
    const podIPs = families.map((family) => ({ ip: unroutedAddress(family, number) }));
    await this.write(name, { podIP: podIPs[0]?.ip, podIPs, ...statusOf(pod) });
  }

  async createMany(names: string[], pod: ScriptedPod = {}): Promise<void> {
    const queue = names.values();
    const work = async () => {
      for (const name of queue) await this.create(name, pod);
    };
    await Promise.all(Array.from({ length: createdAtOnce }, work));
  }

  async report(name: string, status: Pick<ScriptedPod, 'ready' | 'phase'>): Promise<void> {
    await this.write(name, statusOf(status));
  }

  private async write(name: string, status: V1Pod['status']): Promise<void> {
    const { client } = this.ns.cluster;
    const path = await client.pathOf({
      apiVersion: 'v1',
      kind: 'Pod',
      namespace: this.ns.name,
      name,
      subresource: 'status',
    });
    await client.request({ method: 'PATCH', path, contentType: 'application/merge-patch+json', body: { status } });
  }
}

function statusOf({ ready = true, phase = 'Running' }: ScriptedPod) {
  return { phase, conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] };
}

// From the ranges reserved for benchmarks and documentation.
function unroutedAddress(family: string, number: number): string {
  return family === 'IPv4' ? `198.18.${number >> 8}.${number & 255}` : `2001:db8::${number.toString(16)}`;
}

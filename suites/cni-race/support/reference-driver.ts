// kubeproof's own repair system, whose programs are in the fixture image. The plugin redirects port 8080 to 15006 with
// iptables, in pods whose annotation names this copy. The validation exits 126 unless a connection to port 15002 is
// redirected to it; it checks the primary family only. The agent installs the plugin, and runs the controller, which
// acts only on this copy's pods.
//
// The delete-only variant is shaped like Linkerd's repair controller, and shows that such a system fits the driver.
import type { V1DaemonSet, V1EnvVar, V1PodTemplateSpec } from '@kubernetes/client-node';
import { fixtureContainer, waitUntilDeleted, type Namespace } from 'kubeproof';
import { editNodeFile } from 'kubeproof/faults';
import type { TestContext } from 'kubeproof/mocha';
import { checkArguments, oneOf, optionsOf } from '#arguments';
import { REPAIR_MODES, type BaseRepairContract, type RepairSettings } from '../oracle/observation.js';
import { controllerRules, grant, rule, type CniRaceDriver, type RepairSystem } from './driver.js';
import { placementOn } from './workloads.js';

const AGENT = 'cni-agent';
const AGENT_PORT = 15014;
const OPT_IN = 'kubeproof.test/cni-race';
const TAINT = 'kubeproof.test/cni-not-ready';
const MARK = 'kubeproof.test/meshed';
const INBOUND_PORT = 15006;

const fromField = (name: string, fieldPath: string): V1EnvVar => ({ name, valueFrom: { fieldRef: { fieldPath } } });

/** The fixture stands in for a sidecar too: it also listens on the port to which 8080 is redirected. */
function meshedPod(image: string, instance: string, { deleteOnly }: Variant): V1PodTemplateSpec {
  const app = fixtureContainer(image);
  const env = [
    ...(app.env ?? []).filter(({ name }) => name !== 'HTTP_PORTS'),
    { name: 'HTTP_PORTS', value: `8080,${INBOUND_PORT}` },
  ];
  const validation = {
    name: 'validation',
    image,
    command: ['node', '/app/cni-validation.cjs'],
    env: [fromField('POD_IP', 'status.podIP')],
  };
  return {
    metadata: { annotations: { [OPT_IN]: instance }, ...(deleteOnly && { labels: { [MARK]: 'true' } }) },
    spec: { automountServiceAccountToken: false, initContainers: [validation], containers: [{ ...app, env }] },
  };
}

function agentDaemonSet(
  image: string,
  node: string,
  settings: RepairSettings,
  { defect, deleteOnly, acrossNamespaces }: Variant,
): V1DaemonSet {
  const labels = { app: AGENT };
  const agent = {
    name: 'agent',
    image,
    command: ['node', '/app/cni-agent.cjs'],
    env: [
      fromField('POD_NAME', 'metadata.name'),
      fromField('POD_NAMESPACE', 'metadata.namespace'),
      fromField('NODE_NAME', 'spec.nodeName'),
      { name: 'MODES', value: settings.modes.join(',') },
      { name: 'TERMINATION_MESSAGE', value: settings.message ?? '' },
      { name: 'REMOVE_TAINT', value: settings.untaint ? TAINT : '' },
      { name: 'DEFECT', value: defect ?? '' },
      { name: 'ACROSS_NAMESPACES', value: acrossNamespaces ? 'true' : '' },
      { name: 'DELETE_ONLY', value: deleteOnly ? 'true' : '' },
    ],
    securityContext: { privileged: true },
    readinessProbe: { httpGet: { path: '/readyz', port: AGENT_PORT }, periodSeconds: 1, timeoutSeconds: 5 },
  };
  const spec = {
    ...placementOn(node),
    tolerations: [{ operator: 'Exists' }],
    serviceAccountName: AGENT,
    hostPID: true,
    containers: [agent],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: AGENT },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

const DEFECTS = [
  'repair-does-nothing',
  'repair-one-family',
  'deletes-healthy-pods',
  'repairs-only-once',
  'announces-too-late',
] as const;

/** The options of `referenceDriver`. */
export interface ReferenceDriverOptions {
  /** A deliberate bug in the controller, to see the suite fail. */
  defect?: (typeof DEFECTS)[number];
}

type Variant = ReferenceDriverOptions & { deleteOnly?: boolean; acrossNamespaces?: boolean };

const DELETE_ONLY_RULES = [
  rule('pods', 'get', 'list', 'watch', 'delete'),
  { ...rule('events', 'create'), apiGroups: ['events.k8s.io'] },
];

/** The agent takes its entry out when it is stopped gracefully, which a namespace's removal does not promise. */
async function uninstall(ns: Namespace, node: string): Promise<void> {
  await ns.get('DaemonSet', AGENT).delete();
  await waitUntilDeleted(ns.pods({ app: AGENT }));
  if (!ns.cluster.provider) return;
  const search = ['grep', '-rlF', '--include=*.conflist', `"${ns.name}"`, '/etc/cni/net.d'];
  const { stdout } = await ns.cluster.execOnNode(node, search);
  if (stdout) throw new Error(`the agent left its entry in ${stdout.trim()} on ${node}\n  fix: kubeproof down`);
}

async function open(t: TestContext, node: string, variant: Variant): Promise<RepairSystem> {
  const { ns } = t;
  const image = await ns.cluster.fixtureImage();
  const account = { name: AGENT, namespace: ns.name };
  async function start(settings: RepairSettings, acrossNamespaces: boolean): Promise<void> {
    const rules = variant.deleteOnly ? DELETE_ONLY_RULES : controllerRules(settings);
    const clusterWide = [
      ...(settings.untaint ? [{ ...rule('nodes', 'get', 'patch'), resourceNames: [node] }] : []),
      ...(acrossNamespaces ? rules : []),
    ];
    if (clusterWide.length > 0)
      await ns.cluster.apply(grant('ClusterRole', `${AGENT}-${ns.name}`, account, clusterWide));
    await ns.apply([
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: AGENT } },
      ...grant('Role', AGENT, account, rules),
      agentDaemonSet(image, node, settings, { ...variant, acrossNamespaces }),
    ]);
    t.defer(() => uninstall(ns, node));
  }
  return {
    agents: ns.pods({ app: AGENT }),
    workload: ns.get('DaemonSet', AGENT),
    podTemplate: () => meshedPod(image, ns.name, variant),
    loseRace(pod) {
      const annotations = { ...pod.metadata?.annotations, 'kubeproof.test/cni-miss': 'true' };
      return Promise.resolve({ ...pod, metadata: { ...pod.metadata, annotations } });
    },
    start: (settings) => start(settings, false),
    // The delete-only variant's counter has no labels.
    startAcrossNamespaces: variant.deleteOnly ? undefined : (settings) => start(settings, true),
    breakPlugin: () =>
      editNodeFile(ns.cluster, node, `/run/kubeproof-cni-${ns.name}.rules`, 'not iptables rules\n', { shared: true }),
    isRedirected: ({ body = '{}' }) => (JSON.parse(body) as { port?: number }).port === INBOUND_PORT,
  };
}

/** kubeproof's own repair system. Each test installs one, which acts only on the pods of that test that opt in. */
export function referenceDriver(options: ReferenceDriverOptions = {}): CniRaceDriver {
  checkArguments('referenceDriver', arguments, { options: optionsOf({ defect: oneOf(...DEFECTS) }) });
  return {
    name: 'the reference system',
    contract: {
      annotation: OPT_IN,
      validation: { container: 'validation', exitCode: 126 },
      label: { key: 'kubeproof.test/uninitialized', value: 'true' },
      events: { repair: 'RepairBrokenPod', delete: 'DeleteBrokenPod', label: 'LabelBrokenPod' },
    },
    counter: { name: 'kubeproof_cni_pods_repaired_total', port: AGENT_PORT },
    sideBySide: true,
    ownAccess: REPAIR_MODES,
    taint: TAINT,
    open: (t, node) => open(t, node, options),
  };
}

/** It only deletes, knows its pods by a label, has no message filter, counts without labels, and writes newer events. */
export function deleteOnlyDriver(): CniRaceDriver<BaseRepairContract> {
  return {
    name: 'the delete-only reference system',
    contract: {
      markLabel: MARK,
      validation: { container: 'validation', exitCode: 126 },
      events: { delete: 'PluginNotConfigured' },
      permissions: { always: ['get pods', 'list pods', 'watch pods', 'create events.events.k8s.io'] },
    },
    modes: ['delete'],
    filtersByMessage: false,
    counter: { name: 'kubeproof_cni_pods_deleted_total', port: AGENT_PORT, successesOf: 'delete' },
    sideBySide: true,
    ownAccess: ['delete'],
    open: (t, node) => open(t, node, { deleteOnly: true }),
  };
}

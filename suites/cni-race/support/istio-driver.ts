// For each test the installed DaemonSet is taken away, and a copy with the test's settings runs on one node. The undo
// stops the copy, puts the node's CNI chain back as it was without the plugin, and only then brings the original back:
// an agent that could not take its entry out would otherwise keep every pod, its successor too, from getting a sandbox.
//
// Follows the source of istio/istio at commit 86c9f01.
import type { V1Container, V1DaemonSet, V1Pod, V1PodTemplateSpec } from '@kubernetes/client-node';
import {
  fixtureContainer,
  SetupError,
  waitUntil,
  waitUntilDeleted,
  type Cluster,
  type IpFamily,
  type Namespace,
} from 'kubeproof';
import { editNodeFile, removeDaemonSet } from 'kubeproof/faults';
import type { TestContext } from 'kubeproof/mocha';
import { checkArguments, fields, is, satisfying } from '#arguments';
import validVersion from 'semver/functions/valid.js';
import * as v from 'valibot';
import { istioKnownBugs } from '../known-bugs.js';
import {
  modeSchema,
  REPAIR_MODES,
  type RepairContract,
  type RepairMode,
  type RepairSettings,
} from '../oracle/observation.js';
import { controllerRules, grant, type CniRaceDriver, type RepairSystem } from './driver.js';
import { placementOn } from './workloads.js';

const ISTIO_AGENT = 'istio-cni-node';
const TEST_AGENT = 'kubeproof.test/cni-agent';

const ISTIO_CONTRACT: RepairContract = {
  annotation: 'sidecar.istio.io/status',
  validation: { container: 'istio-validation', exitCode: 126 },
  label: { key: 'cni.istio.io/uninitialized', value: 'true' },
  events: { delete: 'DeleteBrokenPod', label: 'LabelBrokenPod' },
};

function environmentFor({ modes, message = '' }: RepairSettings, namespace: string): Record<string, string> {
  return {
    REPAIR_ENABLED: String(modes.length > 0),
    REPAIR_REPAIR_PODS: String(modes.includes('repair')),
    REPAIR_DELETE_PODS: String(modes.includes('delete')),
    REPAIR_LABEL_PODS: String(modes.includes('label')),
    REPAIR_INIT_CONTAINER_TERMINATION_MESSAGE: message,
    REPAIR_BROKEN_POD_LABEL_KEY: ISTIO_CONTRACT.label.key,
    REPAIR_BROKEN_POD_LABEL_VALUE: ISTIO_CONTRACT.label.value,
    // A test's mode must not be applied to anybody else's pods.
    REPAIR_FIELD_SELECTORS: `metadata.namespace=${namespace}`,
  };
}

/** A copy of the installed DaemonSet for one node, with a test's settings. It keeps the label that istiod looks for. */
export function istioAgentFor(
  installed: V1DaemonSet,
  { namespace, node }: { namespace: string; node: string },
  settings: RepairSettings,
): V1DaemonSet {
  const { metadata, spec } = structuredClone(installed.spec?.template ?? {});
  const agent = spec?.containers.find(({ name }) => name === 'install-cni');
  if (!spec || !agent) {
    throw new SetupError(`${ISTIO_AGENT} has no container install-cni`, "install it from Istio's istio-cni chart");
  }
  // These win over the chart's ConfigMap, which the container reads through envFrom.
  const environment = environmentFor(settings, namespace);
  agent.env = [
    ...(agent.env ?? []).filter(({ name }) => !(name in environment)),
    ...Object.entries(environment).map(([name, value]) => ({ name, value })),
  ];
  // The chart mounts the node's processes only if it was installed in repair mode.
  if (!agent.volumeMounts?.some(({ mountPath }) => mountPath === '/host/proc')) {
    (agent.volumeMounts ??= []).push({ name: 'cni-host-procfs', mountPath: '/host/proc', readOnly: true });
    (spec.volumes ??= []).push({ name: 'cni-host-procfs', hostPath: { path: '/proc', type: 'Directory' } });
  }
  const own = { [TEST_AGENT]: namespace };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    // The plugin knows its own agent by this prefix.
    metadata: { name: `${ISTIO_AGENT}-kubeproof`, namespace: installed.metadata?.namespace },
    spec: {
      selector: { matchLabels: own },
      template: {
        metadata: { ...metadata, labels: { ...metadata?.labels, ...own } },
        spec: { ...spec, affinity: placementOn(node).affinity },
      },
    },
  };
}

/** The options of `istioDriver`. */
export interface IstioDriverOptions {
  /** Where `istio-cni-node` is installed. The default is `istio-system`. */
  namespace?: string;
  /** The mode that the chart was installed in, which decides its RBAC. The default is `repair`, as is the chart's. */
  installedMode?: RepairMode;
  /** Whether istiod runs its untaint controller (`taint.enabled`). */
  untaint?: boolean;
  /** Istio's version, for the known bugs. The default is the tag of the agent's image, or else the chart's version. */
  version?: string;
}

const INJECT = 'sidecar.istio.io/inject';
const REVISION = 'istio.io/rev';
// Envoy connects to the application from these addresses.
const SIDECAR_SOURCES = ['127.0.0.6', '::6'];

async function checkInstallation(home: Namespace, installedMode: RepairMode): Promise<void> {
  const [config] = await home.get('ConfigMap', 'istio-cni-config').list();
  if (!config) {
    const fix = 'install Istio with its CNI component, or name its namespace: istioDriver({ namespace })';
    throw new SetupError(`Istio's CNI agent is not installed in ${home.name}`, fix);
  }
  const isOn = (key: string) => config.data?.[key] === 'true';
  if (isOn('AMBIENT_ENABLED')) {
    throw new SetupError('Istio is in ambient mode, where the plugin outlives its agent', 'use a sidecar installation');
  }
  const mode = REPAIR_MODES.find((name) => isOn('REPAIR_ENABLED') && isOn(`REPAIR_${name.toUpperCase()}_PODS`));
  if (mode !== installedMode) {
    const fix = mode ? `pass istioDriver({ installedMode: '${mode}' })` : 'install it with repair.enabled=true';
    throw new SetupError(`Istio's repair mode is ${mode ?? 'off'}, not ${installedMode}`, fix);
  }
}

function meshedPod(image: string): V1PodTemplateSpec {
  // A sidecar requests 100m by default, and then twenty pods do not fit on a small node.
  const annotations = { 'sidecar.istio.io/proxyCPU': '1m', 'sidecar.istio.io/proxyMemory': '16Mi' };
  return { metadata: { labels: { [INJECT]: 'true' }, annotations }, spec: { containers: [fixtureContainer(image)] } };
}

/** By the spellings of Go's ParseBool. */
const isDualStack = ({ env = [] }: V1Container): boolean =>
  env.some(({ name, value = '' }) => name === 'ISTIO_DUAL_STACK' && /^(1|t|true)$/i.test(value));

/** Has a pod injected without creating it, and reads from the result which families the plugin will redirect. */
async function familiesOf(ns: Namespace, template: V1PodTemplateSpec): Promise<readonly IpFamily[]> {
  const { cluster } = ns;
  // The test before may have restarted the injector's node. There is none here if the control plane is elsewhere.
  const istiods = await waitUntil(
    cluster.all('Deployment', 'app=istiod'),
    (all) => all.every(({ spec, status }) => spec?.replicas === 0 || status?.readyReplicas),
    { description: 'istiod has a ready pod', allowEmpty: true, timeout: 120_000 },
  );
  const pod = { apiVersion: 'v1', kind: 'Pod', ...template, metadata: { ...template.metadata, name: 'sample' } };
  const [{ metadata, spec } = {}] = (await ns.apply([pod], { dryRun: true })) as V1Pod[];
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  const sidecar = containers.find(({ name }) => name === 'istio-proxy');
  if (!sidecar) {
    throw new SetupError(
      `Istio gives no sidecar to a pod with ${INJECT}=true`,
      'install istiod as the default revision',
    );
  }
  if (!containers.some(({ name }) => name === ISTIO_CONTRACT.validation.container)) {
    throw new SetupError("Istio's pods do not rely on its CNI plugin", 'install istiod with cni.enabled=true');
  }
  // It then goes by the first address of the pod's interface, and Linux lists IPv4 first.
  if (!isDualStack(sidecar)) return cluster.ipFamilies.includes('IPv4') ? ['IPv4'] : ['IPv6'];

  const revision = metadata?.annotations?.[REVISION] ?? 'default';
  const istiod = istiods.find((each) => (each.metadata?.labels?.[REVISION] ?? 'default') === revision);
  const discovery = istiod?.spec?.template.spec?.containers.find(({ name }) => name === 'discovery');
  if (cluster.ipFamilies.length > 1 && discovery && !discovery.envFrom && !isDualStack(discovery)) {
    throw new SetupError(
      "Istio's sidecars are dual-stack, but istiod is not, so they listen in one family only",
      "set ISTIO_DUAL_STACK=true in istiod's env as well as in meshConfig.defaultConfig.proxyMetadata",
    );
  }
  return cluster.ipFamilies;
}

function versionOf({ metadata, spec }: V1DaemonSet): string | undefined {
  const image = spec?.template.spec?.containers.find(({ name }) => name === 'install-cni')?.image ?? '';
  return /:v?(\d+\.\d+\.\d+)[^/]*$/.exec(image)?.[1] ?? metadata?.labels?.['app.kubernetes.io/version'];
}

/** An agent that was killed before the test has left its entry. */
function withoutPlugin(text: string): string {
  if (!text.includes('"istio-cni"')) return text;
  const config = JSON.parse(text) as { plugins?: { type?: string }[] };
  return JSON.stringify({ ...config, plugins: config.plugins?.filter(({ type }) => type !== 'istio-cni') }, null, 2);
}

/** Writing the chain as a fault puts its restoration in the undo log, so that it follows a killed run as well. */
async function restoreChainLater(cluster: Cluster, node: string, installed: V1DaemonSet): Promise<void> {
  const volume = installed.spec?.template.spec?.volumes?.find(({ name }) => name === 'cni-net-dir');
  const folder = volume?.hostPath?.path ?? '/etc/cni/net.d';
  const outputOf = async (...argv: string[]) => {
    const { stdout, stderr, exitCode } = await cluster.execOnNode(node, argv);
    if (exitCode === 0) return stdout;
    throw new SetupError(`cannot read ${node}'s CNI chain: ${stderr.trim()}`, "check the chart's cniConfDir");
  };
  for (const name of (await outputOf('ls', folder)).split('\n').filter((each) => each.endsWith('.conflist'))) {
    const path = `${folder}/${name}`;
    await editNodeFile(cluster, node, path, withoutPlugin(await outputOf('cat', path)));
  }
}

type Installation = { home: Namespace; installedMode: RepairMode; version?: string };

async function open(
  t: TestContext,
  node: string,
  { home, installedMode, version }: Installation,
): Promise<RepairSystem> {
  const { ns } = t;
  await checkInstallation(home, installedMode);
  const image = await ns.cluster.fixtureImage();
  const families = await familiesOf(ns, meshedPod(image));
  const daemonSet = home.get('DaemonSet', ISTIO_AGENT);
  const installed = await daemonSet.get();
  const agents = home.pods({ [TEST_AGENT]: ns.name });
  await removeDaemonSet(daemonSet);
  await restoreChainLater(ns.cluster, node, installed);

  return {
    agents,
    version: version ?? versionOf(installed),
    families,
    podTemplate: () => meshedPod(image),
    // The plugin skips a pod with this label, though it has a sidecar; the repair controller does not.
    async loseRace(pod) {
      const [{ metadata, spec } = pod] = (await ns.apply([pod], { dryRun: true })) as V1Pod[];
      const labels = { ...metadata?.labels, [INJECT]: 'false' };
      return { ...pod, metadata: { ...pod.metadata, annotations: metadata?.annotations, labels }, spec };
    },
    async start(settings) {
      const account = { name: installed.spec?.template.spec?.serviceAccountName ?? 'default', namespace: home.name };
      if (settings.modes.some((mode) => mode !== installedMode)) {
        await ns.apply(grant('Role', 'istio-cni-repair', account, controllerRules(settings)));
      }
      const copy = istioAgentFor(installed, { namespace: ns.name, node }, settings);
      await home.apply([copy]);
      // It takes the plugin out as it stops, so it needs its whole grace period, and must end before the original is back.
      t.defer(async () => {
        await home.ref(copy).delete();
        await waitUntilDeleted(agents);
      });
    },
    breakPlugin: () => editNodeFile(ns.cluster, node, '/var/run/istio-cni/istio-cni-kubeconfig', 'not a kubeconfig\n'),
    isRedirected: ({ body = '{}' }) => SIDECAR_SOURCES.includes((JSON.parse(body) as { client?: string }).client ?? ''),
  };
}

/** An installed Istio in sidecar mode. */
export function istioDriver(options: IstioDriverOptions = {}): CniRaceDriver {
  checkArguments('istioDriver', arguments, {
    options: v.optional(
      fields({
        namespace: v.exactOptional(is.name),
        installedMode: v.optional(modeSchema),
        untaint: v.optional(is.flag),
        version: v.optional(
          satisfying((value) => typeof value === 'string' && !!validVersion(value), "a version, such as '1.30.3'"),
        ),
      }),
    ),
  });
  const { namespace = 'istio-system', installedMode = 'repair', untaint = false, version } = options;
  return {
    name: 'Istio',
    contract: ISTIO_CONTRACT,
    counter: { name: 'istio_cni_repair_pods_repaired_total', port: 15014 },
    knownBugs: istioKnownBugs,
    sideBySide: false,
    ownAccess: [installedMode],
    taint: untaint ? 'cni.istio.io/not-ready' : undefined,
    open: (t, node) => open(t, node, { home: t.cluster.namespace(namespace), installedMode, version }),
  };
}

// Istio on the fake cluster, as far as its driver can tell: the injector, and an agent that puts its entry in the CNI
// chain of the one node. That node's files are a folder, in which its commands really run.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from '#framework/cluster/index';

export const HOME = 'istio-system';
export const CHAIN = '{"name":"pods","plugins":[{"type":"ptp"}]}';
export const CHAIN_WITH_PLUGIN = '{"name":"pods","plugins":[{"type":"ptp"},{"type":"istio-cni"}]}';

const READY = { type: 'Ready', status: 'True' };
const dualStackIf = (isOn) => (isOn ? [{ name: 'ISTIO_DUAL_STACK', value: 'true' }] : []);

export async function installFakeIstio(fake, settings = {}) {
  const { tag = '1.30.3', injected = ['istio-validation', 'istio-proxy'], dualSidecars, dualIstiod } = settings;
  const root = join(fake.folder, 'node');
  const conflist = join(root, 'etc/cni/mesh.d/10-pods.conflist');
  const istio = {
    /** Whether an agent that is stopped gets to take its entry out. */
    cleansUp: true,
    chain: () => readFileSync(conflist, 'utf8'),
    /** The chain as each agent found it when its DaemonSet was made. */
    found: [],
  };
  mkdirSync(join(conflist, '..'), { recursive: true });
  writeFileSync(conflist, CHAIN_WITH_PLUGIN);

  const put = (kind, name, { labels, ...rest }) =>
    fake.put({ kind, metadata: { name, namespace: HOME, labels }, ...rest });
  fake.put({ ...fake.get('Node', 'node'), spec: { podCIDRs: ['10.1.0.0/24', 'fd00::/64'] } });
  fake.put({ kind: 'Namespace', metadata: { name: HOME } });
  put('ConfigMap', 'istio-cni-config', { data: { REPAIR_ENABLED: 'true', REPAIR_REPAIR_PODS: 'true' } });
  put('Deployment', 'istiod', {
    labels: { app: 'istiod' },
    spec: { replicas: 1, template: { spec: { containers: [{ name: 'discovery', env: dualStackIf(dualIstiod) }] } } },
    status: { readyReplicas: 1 },
  });
  const containers = [{ name: 'install-cni', image: `localhost:5000/install-cni:${tag}` }];
  const volumes = [{ name: 'cni-net-dir', hostPath: { path: '/etc/cni/mesh.d' } }];
  put('DaemonSet', 'istio-cni-node', {
    labels: { 'app.kubernetes.io/version': '1.29.0' },
    spec: { template: { spec: { containers, volumes } } },
  });

  fake.intercept = ({ method, path, query, body }) => {
    if (query.dryRun && body.kind === 'Pod') {
      body.spec.initContainers = injected.map((name) => ({ name, env: dualStackIf(dualSidecars) }));
    }
    if (!path.includes('/daemonsets') || method === 'GET' || query.dryRun) return;
    if (method === 'DELETE') {
      if (istio.cleansUp) writeFileSync(conflist, CHAIN);
      fake.remove('Pod', 'agent', HOME);
    } else {
      istio.found.push(istio.chain());
      writeFileSync(conflist, CHAIN_WITH_PLUGIN);
      const status = { phase: 'Running', conditions: [READY], containerStatuses: [{ state: { running: {} } }] };
      put('Pod', 'agent', { labels: body.spec.template.metadata?.labels, spec: { containers }, status });
    }
  };

  const provider = {
    stateDir: join(fake.folder, 'state'),
    nodes: async () => [{ name: 'node', role: 'worker' }],
    fixtureImage: async () => 'fixture',
    async exec(_node, [program, ...args], { stdin } = {}) {
      const inRoot = args.map((word) => (word.startsWith('/') ? join(root, word) : word));
      const { stdout, stderr, status } = spawnSync(program, inRoot, { input: stdin, encoding: 'utf8' });
      return { stdout, stderr, exitCode: status };
    },
  };
  istio.cluster = await openCluster({ name: 'fake', kubeconfigPath: fake.kubeconfig, provider });
  return istio;
}

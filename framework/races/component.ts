// The driver of the controller manager. Its image has no shell, and the kubelet would answer a row of crashes with
// back-off. So while it is intercepted its static pod has the fixture's image, in which the relay runs a copy of the
// very same program, with the same flags, mounts and login, and kills and starts it on order. A script of the program's
// name is first on the PATH, so the manifest's command reads as before and other faults can edit it.
// A static pod and a port-forward need no controller, so nothing that is done to this one can cut its route.
import type { V1Pod } from '@kubernetes/client-node';
import { parse, stringify } from 'yaml';
import { inject, type Plan, type UndoAction } from '../cleanup/index.js';
import { type Cluster, dialPod, openTunnel, RELAY_COMMAND, selfSigned, type Tunnel } from '../cluster/index.js';
import {
  controlPlaneNodes,
  FAULT_TIMEOUT,
  healthOf,
  killComponent,
  manifestPath,
  onNode,
  runComponent,
  script,
  UNTIL_DEADLINE,
} from '../nodes/index.js';
import { podTarget } from '../pods/index.js';
import { retry } from '../retry/index.js';
import { abortable, currentScope, resourceOf, within } from '../scope/index.js';
import { rememberSecret, SetupError } from '../text/index.js';
import type { Driver, ListeningProxy } from './driver.js';
import { assertNoBypass, atWork, relayTo, SERVER_NAME } from './relayed.js';
import type { ComponentTarget } from './types.js';

const MANAGER = 'kube-controller-manager';
const KUBECONFIG = '/etc/kubernetes/controller-manager.conf';
const [ON_NODE, IN_POD] = ['/var/lib/kubeproof-intercept', '/kubeproof'];

const LAUNCHER = `#!/bin/sh\nexec ${RELAY_COMMAND.join(' ')} ${IN_POD}/${MANAGER} "$@"\n`;
const INSTALL = `
umask 077; rm -rf "$1"; mkdir -p "$1/bin"
cat >"$1/kubeconfig"
printf %s "$3" >"$1/bin/$2"
pid=$(pgrep -ox "$(printf %.15s "$2")") || { echo "$2 is not running" >&2; exit 1; }
cp "/proc/$pid/exe" "$1/$2"
chmod 700 "$1/$2" "$1/bin/$2"`;

interface Kubeconfig {
  clusters: [{ cluster: Record<string, string> }];
  users: [{ user: Record<string, string> }];
}

/** Its informers start only once all its controllers have been made. */
const watchesPods = ({ verb, resource }: { verb: string; resource: string }) => verb === 'watch' && resource === 'pods';

function withRelay(manifest: string, image: string, env: { name: string; value: string }): string {
  const pod = parse(manifest) as V1Pod;
  const { containers: [container] = [], volumes = [] } = pod.spec ?? {};
  const mounted = volumes.find(({ hostPath }) => hostPath?.path === KUBECONFIG);
  if (container?.command?.[0] !== MANAGER || !mounted?.hostPath || !pod.spec?.hostNetwork) {
    const fix = "take out the kubeadm patches that change its command, its network or its kubeconfig's volume";
    throw new SetupError(`${manifestPath(MANAGER)} is not as kubeadm writes it, or is being intercepted already`, fix);
  }
  mounted.hostPath.path = `${ON_NODE}/kubeconfig`;
  volumes.push({ name: 'kubeproof', hostPath: { path: ON_NODE } });
  container.volumeMounts?.push({ name: 'kubeproof', mountPath: IN_POD, readOnly: true });
  const path = { name: 'PATH', value: `${IN_POD}/bin:/usr/local/bin:/usr/bin:/bin` };
  // It is the only one, and after a crash it would wait 15 s for its own lease.
  const command = [...container.command.filter((flag) => !/^--leader-elect(=|$)/.test(flag)), '--leader-elect=false'];
  Object.assign(container, { image, command, env: [...(container.env ?? []), path, env] });
  return stringify(pod, { version: '1.1', lineWidth: 0 });
}

/** Gives the proxy the controller manager's login, and resolves with the relay and the kubeconfig that leads to it. */
async function route(cluster: Cluster, node: string, proxy: ListeningProxy) {
  const kubeconfig = parse(await onNode(cluster, node, ['cat', KUBECONFIG])) as Kubeconfig;
  const [{ cluster: server }] = kubeconfig.clusters;
  const [{ user }] = kubeconfig.users;
  const [cert, key] = [atob(user['client-certificate-data'] ?? ''), atob(user['client-key-data'] ?? '')];
  rememberSecret(key);
  const certificate = await selfSigned([SERVER_NAME]);
  proxy.route({ certificate, clientCertificate: { cert, key } });

  const { hostname, port } = new URL(server.server ?? '');
  const relay = relayTo({ host: hostname.replace(/^\[|\]$/g, ''), port: port || '443' });
  server.server = `https://127.0.0.1:${relay.port}`;
  server['tls-server-name'] = SERVER_NAME;
  server['certificate-authority-data'] = btoa(
    `${atob(server['certificate-authority-data'] ?? '')}\n${certificate.cert}`,
  );
  return { relay, kubeconfig: stringify(kubeconfig) };
}

export const driveComponent: Driver<ComponentTarget> = async (cluster, _target, proxy, options) => {
  cluster.nodeProvider();
  const image = await cluster.fixtureImage();
  let tunnel: Tunnel | undefined;
  const detach = currentScope().defer(`close the tunnel to ${MANAGER}`, () => tunnel?.close());
  const explain = () => tunnel?.explain() || proxy.explain();

  async function plan(): Promise<Plan> {
    const nodes = await controlPlaneNodes(cluster);
    const manifests = await Promise.all(nodes.map((each) => onNode(cluster, each, ['cat', manifestPath(MANAGER)])));
    const [[node = '', ...others], [original = '']] = [nodes, manifests];
    const { relay, kubeconfig } = await route(cluster, node, proxy);
    const edited = withRelay(original, image, relay.env);
    const restores = nodes.map((each, index): UndoAction => ({
      type: 'run-component',
      node: each,
      component: MANAGER,
      manifest: manifests[index] ?? '',
    }));
    const pod = podTarget(cluster.client, 'kube-system', `${MANAGER}-${node}`);
    const hasControllers = async () => {
      const answers = await Promise.all(nodes.map((each) => healthOf(cluster, each, MANAGER)));
      return answers.some((text) => text.includes('-controller ok'));
    };
    return {
      undo: [...restores, { type: 'exec', node, argv: ['rm', '-rf', ON_NODE] }],
      async act() {
        await onNode(cluster, node, script(INSTALL, ON_NODE, MANAGER, LAUNCHER), kubeconfig);
        for (const other of others) await killComponent(cluster, other, MANAGER);
        const working = atWork(proxy, currentScope().signal, watchesPods);
        const dial = (signal: AbortSignal) => dialPod(pod, relay.controlPort, signal);
        await runComponent(cluster, node, MANAGER, edited, async () => {
          tunnel = openTunnel({ key: relay.key, dial, port: () => proxy.port });
          await within(`wait for ${MANAGER} to sync`, UNTIL_DEADLINE, (until) => abortable(working, until), explain);
        });
        // Until now nobody relied on the proxy, and attaching has ended whatever went round it.
        if (tunnel) tunnel.bypassed = 0;
      },
      recovered: () =>
        retry.until(hasControllers, { title: 'starting the controllers', ...UNTIL_DEADLINE, delay: 250 }),
    };
  }

  const fault = await inject(cluster, { ...options, title: `intercept ${MANAGER}`, target: MANAGER, plan }).catch(
    (error: unknown) => detach.close().then(() => Promise.reject(error as Error)),
  );
  const limit = { timeout: options.timeout ?? FAULT_TIMEOUT };
  const order = async (verb: string, signal: AbortSignal) => void (await tunnel?.order({ verb }, signal));
  return {
    ...resourceOf(async () => {
      await fault.close().finally(() => detach.close());
      assertNoBypass(MANAGER, tunnel ? [tunnel] : []);
    }),
    kill: () => within(`kill ${MANAGER}`, limit, (signal) => order('kill', signal), explain),
    async restart() {
      const start = (signal: AbortSignal) => Promise.all([atWork(proxy, signal, watchesPods), order('start', signal)]);
      await within(`wait for ${MANAGER} to sync`, limit, start, explain);
    },
  };
};

// How a pod template is changed so that one container's in-cluster configuration leads to a relay beside it.
import type {
  V1Container,
  V1Pod,
  V1PodTemplateSpec,
  V1ResourceRequirements,
  V1VolumeProjection,
} from '@kubernetes/client-node';
import { INTERCEPTED_ANNOTATION } from '../cleanup/index.js';
import { type Relay, RELAY_COMMAND } from '../cluster/index.js';
import { SetupError } from '../text/index.js';
import { SERVER_NAME } from './relayed.js';

export const RELAY = 'kubeproof-relay';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const TRUST_ANNOTATION = 'kubeproof.test/ca';
// The controller starts once this has ended, and might exit if its first connection were refused.
const AWAIT_RELAY = `
const dial = () => net.connect(process.argv[1], '127.0.0.1', () => process.exit()).on('error', () => setTimeout(dial, 20));
dial();`;

export interface Rerouting {
  /** Tells this interception's pods from others. */
  mark: string;
  container: string;
  /** One that runs now. It has what admission adds to the template. */
  pod: V1Pod;
  relay: Relay & { port: number };
  image: string;
  /** The certificates to trust, in PEM. */
  trust: string;
  /** The relay's. It may signal only its own user's processes, unless that is root. */
  user: number;
  pullSecret?: string;
}

export function chooseContainer({ spec }: V1PodTemplateSpec, workload: string, asked?: string): string {
  const names = spec?.containers.map(({ name }) => name) ?? [];
  const chosen = asked ?? (names.length === 1 ? names[0] : undefined);
  if (chosen && names.includes(chosen)) return chosen;
  const problem = asked ? `${workload} has no container "${asked}"` : `${workload} has several containers`;
  throw new SetupError(problem, `give the controller's as \`container\`: ${names.join(' or ')}`);
}

const containerIn = ({ spec }: V1PodTemplateSpec, container: string) =>
  spec?.containers.find(({ name }) => name === container) as V1Container;

/** Undefined if it must not be root, and only its image knows its user. */
export function userForRelay(pod: V1Pod, container: string): number | undefined {
  const { runAsUser, runAsNonRoot } = { ...pod.spec?.securityContext, ...containerIn(pod, container).securityContext };
  return runAsUser ?? (runAsNonRoot ? undefined : 0);
}

/** The container's own token, and all else that it finds next to it but for ca.crt. */
function accountOf(pod: V1Pod, container: string): { sources: V1VolumeProjection[]; defaultMode?: number } {
  const mount = containerIn(pod, container).volumeMounts?.find(
    ({ mountPath }) => mountPath.replace(/\/$/, '') === ACCOUNT,
  );
  const { projected } = pod.spec?.volumes?.find(({ name }) => name === mount?.name) ?? {};
  if (!projected?.sources?.some(({ serviceAccountToken }) => serviceAccountToken)) {
    const fix = 'only a client with the in-cluster configuration can be intercepted; run any other as a { command }';
    throw new SetupError(`container ${container} of pod ${pod.metadata?.name} has no token at ${ACCOUNT}`, fix);
  }
  const isCa = ({ configMap, secret }: V1VolumeProjection) =>
    (configMap ?? secret)?.items?.some(({ path }) => path === 'ca.crt');
  return { ...projected, sources: projected.sources.filter((source) => !isCa(source)) };
}

/** A quota that makes the controller state a request or a limit demands the same of the relay. */
function resourcesBeside({ resources }: V1Container): V1ResourceRequirements {
  const like = (stated: object = {}, amounts: Record<string, string>) =>
    Object.fromEntries(Object.entries(amounts).filter(([name]) => name in stated));
  return {
    requests: like(resources?.requests, { cpu: '10m', memory: '64Mi' }),
    limits: like(resources?.limits, { cpu: '500m', memory: '128Mi' }),
  };
}

export function rerouted(original: V1PodTemplateSpec, how: Rerouting): V1PodTemplateSpec {
  const { relay, user, pod } = how;
  const { metadata = {}, spec = { containers: [] } } = structuredClone(original);
  const controller = containerIn({ spec }, how.container);
  metadata.annotations = { ...metadata.annotations, [INTERCEPTED_ANNOTATION]: how.mark, [TRUST_ANNOTATION]: how.trust };

  const account = accountOf(pod, how.container);
  const fieldRef = { fieldPath: `metadata.annotations['${TRUST_ANNOTATION}']` };
  account.sources.push({ downwardAPI: { items: [{ path: 'ca.crt', fieldRef }] } });
  (spec.volumes ??= []).push({ name: RELAY, projected: account });
  controller.volumeMounts = [
    ...(controller.volumeMounts ?? []).filter(({ mountPath }) => mountPath.replace(/\/$/, '') !== ACCOUNT),
    { name: RELAY, mountPath: ACCOUNT, readOnly: true },
  ];

  // First, so that the container's other variables can refer to them.
  const address = { KUBERNETES_SERVICE_HOST: SERVER_NAME, KUBERNETES_SERVICE_PORT: String(relay.port) };
  controller.env = [
    ...Object.entries(address).map(([name, value]) => ({ name, value })),
    ...(controller.env ?? []).filter(({ name }) => !Object.hasOwn(address, name)),
  ];
  const alias = spec.hostAliases?.find(({ ip }) => ip === '127.0.0.1');
  if (alias) (alias.hostnames ??= []).push(SERVER_NAME);
  else (spec.hostAliases ??= []).push({ ip: '127.0.0.1', hostnames: [SERVER_NAME] });
  // So that the scheduler keeps a pod away from a node while another's relay has the port.
  if (spec.hostNetwork) (controller.ports ??= []).push({ containerPort: relay.port });
  if (!spec.hostPID) spec.shareProcessNamespace = true;
  if (how.pullSecret) spec.imagePullSecrets = [...(pod.spec?.imagePullSecrets ?? []), { name: how.pullSecret }];

  (spec.initContainers ??= []).push({
    name: RELAY,
    image: how.image,
    imagePullPolicy: 'IfNotPresent',
    command: RELAY_COMMAND,
    env: [relay.env],
    restartPolicy: 'Always',
    resources: resourcesBeside(containerIn(pod, how.container)),
    lifecycle: { postStart: { exec: { command: ['node', '-e', AWAIT_RELAY, String(relay.controlPort)] } } },
    // Whatever admits the controller admits this, and AppArmor and SELinux let like signal like.
    securityContext: {
      ...controller.securityContext,
      runAsUser: user,
      capabilities: { drop: ['ALL'], ...(user === 0 && { add: ['KILL'] }) },
    },
  });
  return { metadata, spec };
}

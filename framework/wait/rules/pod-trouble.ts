import type { CoreV1Event, V1Container, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { conditionOf, containerStatusesOf, EVENT, isFinished, uidOf } from '../../objects/index.js';
import { plural } from '../../text/index.js';
import type { Obstacle, RuleContext, Trouble } from './rule.js';

// The registry's own answer. A registry that cannot be reached says none of these, and may come back.
const NO_SUCH_IMAGE = /: not found\b|manifest unknown|name unknown|repository does not exist/i;

const loadIt = (image: string): string => `await cluster.loadImage('${image}')`;

function pullTrouble({ image = '', imagePullPolicy }: V1Container, message: string): Trouble {
  const fix =
    imagePullPolicy === 'Always'
      ? `imagePullPolicy is Always (the default for :latest), so a loaded image is pulled anyway. Use the reference from ${loadIt(image)}, or set IfNotPresent`
      : `if the image is local, ${loadIt(image)}`;
  return { why: message || `image "${image}" cannot be pulled`, fix, hopeless: NO_SUCH_IMAGE.test(message) };
}

/** The runtime adds the registry and the tag that a reference may leave out. */
const withoutDefaults = (image: string): string => image.replace(/^docker\.io\/(library\/)?|:latest$/g, '');

const isSameName = (a = '', b = ''): boolean => withoutDefaults(a) === withoutDefaults(b);

const containersOf = ({ spec }: V1Pod): V1Container[] => [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];

/** Just after a pod's image is corrected, its status still blames the old one. */
function isAbout(image: string, status: V1ContainerStatus): boolean {
  const quoted = Array.from(status.state?.waiting?.message?.matchAll(/"([^"\s]+)"/g) ?? [], ([, name = '']) => name);
  return !status.image || [status.image, ...quoted].some((name) => isSameName(name, image));
}

function containerTrouble(
  container: V1Container,
  status: V1ContainerStatus,
  crashLoopRestarts: number,
): Trouble | undefined {
  const { name, image = '' } = container;
  const { waiting, terminated, running } = status.state ?? {};
  const { reason = '', message = '' } = waiting ?? {};
  const isCurrent = isAbout(image, status);

  if (reason === 'ErrImageNeverPull')
    return { why: `image "${image}" is not on the node`, fix: loadIt(image), hopeless: isCurrent };
  if (reason === 'InvalidImageName') return { why: message, fix: 'correct the image name', hopeless: isCurrent };
  if (reason === 'ErrImagePull' || reason === 'ImagePullBackOff') {
    const trouble = pullTrouble(container, message);
    return { ...trouble, hopeless: trouble.hopeless && isCurrent };
  }
  const exit = terminated ?? status.lastState?.terminated;
  if (exit && !status.ready && (reason === 'CrashLoopBackOff' || (terminated && terminated.exitCode !== 0))) {
    const words = exit.message ? `: ${exit.message.trim()}` : '';
    const restarts = status.restartCount > 0 ? `, after ${plural(status.restartCount, 'restart')}` : '';
    const why = `container ${name} exited ${exit.exitCode} (${exit.reason})${restarts}${words}`;
    return { why, hopeless: status.restartCount >= crashLoopRestarts };
  }
  if (message) return { why: `container ${name}: ${message}` };
  return running && !status.ready ? { why: `container ${name} is running and not ready` } : undefined;
}

/** Why a pod is not ready, as far as its status says. */
export function podObstacle(pod: V1Pod, crashLoopRestarts: number): Obstacle {
  const containers = containersOf(pod);
  const troubles = containerStatusesOf(pod).flatMap((status): Trouble | never[] => {
    const { message = '' } = status.state?.waiting ?? {};
    // Registries give one answer for a missing image and for missing credentials, which may still arrive.
    if (pod.spec?.imagePullSecrets?.length && /authoriz/i.test(message)) {
      return { why: message, fix: 'check the name, and the imagePullSecrets' };
    }
    const container = containers.find(({ name }) => name === status.name);
    return (container && containerTrouble(container, status, isFinished(pod) ? Infinity : crashLoopRestarts)) ?? [];
  });
  const blocked = ['PodScheduled', 'Ready']
    .map((type) => conditionOf(pod, type))
    .find((one) => one?.status === 'False');
  const why = pod.status?.message ?? blocked?.message;
  return { object: pod, why, ...(troubles.find(({ hopeless }) => hopeless) ?? troubles[0]) };
}

/** The image names in the kubelet's last `Pulled` events before a container started. Times are in whole seconds. */
function imagesPulledFor(pod: V1Pod, { name, state }: V1ContainerStatus, events: CoreV1Event[]): string[] {
  const started = Number(state?.running?.startedAt);
  const pulls = events
    .filter(
      ({ reason, involvedObject: { uid, fieldPath } }) =>
        reason === 'Pulled' && uid === uidOf(pod) && fieldPath?.endsWith(`{${name}}`),
    )
    .flatMap(({ firstTimestamp, lastTimestamp, message }) =>
      [firstTimestamp, lastTimestamp].map((time) => ({
        time: Number(time),
        image: /"(\S+)"/.exec(message ?? '')?.[1],
      })),
    )
    .filter(({ time }) => time <= started);
  const last = Math.max(...pulls.map(({ time }) => time));
  return pulls.flatMap(({ time, image }) => (time === last && image ? image : []));
}

/**
 * After a pod's image is changed, the old container stays Ready until it has stopped. The image in its status cannot
 * show that, since runtimes report any of an image's tags, or its ID. The kubelet's events have the name that the spec
 * gave. Without them the container counts as current.
 */
export function outdatedContainer(pod: V1Pod, context: RuleContext): Obstacle | undefined {
  // Pods have generations from Kubernetes 1.33 on.
  const generation = pod.metadata?.generation;
  if (generation === 1) return undefined;
  for (const status of containerStatusesOf(pod)) {
    const image = containersOf(pod).find(({ name }) => name === status.name)?.image;
    if (!status.state?.running || (!generation && isSameName(status.image, image))) continue;
    const events = context.relatedIfAllowed<CoreV1Event>(EVENT);
    if (!events) return { object: pod, why: 'its events have not been listed yet' };
    const pulled = imagesPulledFor(pod, status, events);
    if (pulled.length > 0 && !pulled.some((name) => isSameName(name, image)))
      return { object: pod, why: `container ${status.name} still runs "${pulled[0]}", and its spec has "${image}"` };
  }
  return undefined;
}

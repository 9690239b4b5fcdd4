import { types } from 'node:util';
import * as v from 'valibot';
import {
  asSetupError,
  fields,
  is,
  isRecord,
  matching,
  nonEmptyListOf,
  oneOf,
  optionsOf,
  satisfying,
  type Schema,
  waitOptions,
  wholeNumber,
} from '../text/index.js';
import { Fetch } from '../watch/index.js';

const nameOfPod = (pod: unknown): unknown => (isRecord(pod) && isRecord(pod.metadata) ? pod.metadata.name : pod);

export const aPodRef = asSetupError(
  satisfying(
    (pod) => pod instanceof Fetch || v.is(is.name, nameOfPod(pod)),
    "a pod or its name, a workload such as 'deployment/web', or a Fetch\nfix: await a promise, and take one pod of a list",
  ),
);

export const aCommand = asSetupError(
  satisfying(
    (argv) => v.is(nonEmptyListOf(is.text), argv) && (argv as string[])[0] !== '',
    "a list of strings, the program and its arguments\nfix: write ['ls', '-l'], or ['sh', '-c', script] for a shell",
  ),
);

const pod = aPodRef;
const port = asSetupError(is.port);
const portOrName = asSetupError(v.lazy((given) => (typeof given === 'string' ? is.name : is.port)));
const podPath = asSetupError(is.name);
const component = asSetupError(
  v.lazy((given) =>
    isRecord(given)
      ? fields({ kubelet: is.name })
      : oneOf('kube-apiserver', 'kube-controller-manager', 'kube-scheduler'),
  ),
);
const inContainer = { ...waitOptions, container: is.name };

/** What to look for in a process's output. Empty text would match at once. */
export const aPattern = satisfying(
  (value) => types.isRegExp(value) || (typeof value === 'string' && value !== ''),
  'a regular expression, or a string that is not empty',
);

export const anInput = satisfying(
  (value) => typeof value === 'string' || types.isUint8Array(value),
  'a string or bytes',
);

const aMethod = matching(/^[a-z]+$/i, "a method, such as 'PUT'");

/** What the fixture can call. */
export const aProbeUrl = satisfying((value) => {
  if (typeof value !== 'string' || !URL.canParse(value)) return false;
  const { protocol, port } = new URL(value);
  return protocol === 'http:' || (['tcp:', 'udp:'].includes(protocol) && port !== '');
}, 'http://HOST[:PORT], tcp://HOST:PORT or udp://HOST:PORT');

/** The fixture's range for the timeout of one call, and for the pause between two. */
export const aCallTime = wholeNumber(1, 600_000);

/** The parameters of the methods that reach into a pod, for `checkArguments`. */
export const podParameters = {
  exec: { pod, argv: aCommand, options: optionsOf({ ...inContainer, stdin: anInput }) },
  logs: { pod, options: optionsOf({ ...inContainer, previous: is.flag, tailLines: wholeNumber() }) },
  followLogs: { pod, options: optionsOf({ signal: is.signal, container: is.name }) },
  waitForLog: { pod, pattern: aPattern, options: optionsOf(inContainer) },
  copyTo: { pod, localPath: is.name, podPath, options: optionsOf(inContainer) },
  copyFrom: { pod, podPath, localPath: is.name, options: optionsOf(inContainer) },
  portForward: { target: pod, port: portOrName, options: optionsOf(waitOptions) },
  callPod: { pod, port, path: is.text, options: optionsOf({ ...waitOptions, method: aMethod, body: v.unknown() }) },
  metrics: { pod, port, path: v.optional(is.text), options: optionsOf(waitOptions) },
  componentMetrics: { component, options: optionsOf(waitOptions) },
  fixture: { pod, options: optionsOf({ controlPort: is.port }) },
  probe: { options: optionsOf(waitOptions) },
  traffic: { url: aProbeUrl, options: optionsOf({ ...waitOptions, interval: aCallTime, callTimeout: aCallTime }) },
} satisfies Record<string, Record<string, Schema>>;

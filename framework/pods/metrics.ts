import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import * as v from 'valibot';
import { type ApiClient, ApiError } from '../api/index.js';
import { type WaitOptions, within } from '../scope/index.js';
import { checkArguments, is, mapOf, matching, SetupError, startOf, terminalText } from '../text/index.js';
import { PodError, podTarget } from './pod-target.js';
import { portForward } from './port-forward.js';

/** One line of Prometheus' text format. */
export interface MetricSample {
  /** The metric's name, with any suffix such as `_bucket`. */
  name: string;
  /** Its labels, unescaped. */
  labels: Record<string, string>;
  /** May be `NaN` or infinite. */
  value: number;
}

/** What one scrape gave. */
export interface Metrics {
  /** Every sample, in the order of the answer. */
  samples: MetricSample[];
  /** The total of the samples with this name and these labels; 0 if there are none, as for a counter not yet used. */
  sum(name: string, labels?: Record<string, string>): number;
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const SAMPLE = new RegExp(String.raw`^([a-zA-Z_:][\w:]*)\s*(?:\{((?:[^"}]|${QUOTED})*)\})?\s+(\S+)(?:\s+-?\d+)?$`);
const LABEL = new RegExp(String.raw`(\w+)\s*=\s*(${QUOTED})`, 'g');

// Anything else would match nothing, and so sum to 0.
const aMetricName = matching(
  /^[a-zA-Z_:][\w:]*$/,
  "a metric's name\nfix: give its labels apart, as in sum('requests_total', { code: '200' })",
);

/** Reads Prometheus' text format. */
export function parseMetrics(text: string): Metrics {
  const lines = text.split('\n').map((line) => line.trim());
  const samples = lines.filter((line) => line && !line.startsWith('#')).map(parseSample);
  function sum(name: string, labels: Record<string, string> = {}): number {
    checkArguments('metrics.sum', arguments, { name: aMetricName, labels: v.optional(mapOf(is.text)) });
    return samples
      .filter(
        (sample) => sample.name === name && Object.entries(labels).every(([k, v]) => (sample.labels[k] ?? '') === v),
      )
      .reduce((total, { value }) => total + value, 0);
  }
  return { samples, sum };
}

function parseSample(line: string): MetricSample {
  const [, name, labelText = '', valueText = ''] = SAMPLE.exec(line) ?? [];
  const value = Number(valueText.replace(/inf$/i, 'Infinity'));
  if (name === undefined || (Number.isNaN(value) && !/^nan$/i.test(valueText))) {
    throw new PodError(
      'NotMetrics',
      `the answer is not in Prometheus' text format: ${terminalText(startOf(line, 120))}`,
    );
  }
  const labels = [...labelText.matchAll(LABEL)].map(([, label = '', quoted = '']): [string, string] => [
    label,
    quoted.slice(1, -1).replace(/\\(.)/g, (_, escaped: string) => (escaped === 'n' ? '\n' : escaped)),
  ]);
  return { name, labels: Object.fromEntries(labels), value };
}

/** A part of Kubernetes whose metrics can be read. */
export type Component = 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler' | { kubelet: string };

const SECURE_PORTS = { 'kube-controller-manager': 10257, 'kube-scheduler': 10259 };

export async function componentMetrics(
  api: ApiClient,
  component: Component,
  options: WaitOptions = {},
): Promise<Metrics> {
  const name = typeof component === 'string' ? component : `the kubelet on ${component.kubelet}`;
  return within(`read the metrics of ${name}`, options, async (signal) =>
    parseMetrics(await scrape(api, component, signal)),
  );
}

async function scrape(api: ApiClient, component: Component, signal: AbortSignal): Promise<string> {
  if (component === 'kube-apiserver') return api.text({ path: '/metrics', accept: 'text/plain', signal });
  if (typeof component !== 'string') {
    const path = `/api/v1/nodes/${encodeURIComponent(component.kubelet)}/proxy/metrics`;
    return api.text({ path, accept: 'text/plain', signal });
  }
  const port = SECURE_PORTS[component];
  const query = { labelSelector: `component=${component}` };
  const { items } = await api.request<V1PodList>({ path: '/api/v1/namespaces/kube-system/pods', query, signal });
  if (items.length === 0) throw new SetupError(`${component} does not run as a pod in kube-system on this cluster`);
  return (await Promise.all(items.map((pod) => scrapeLoopback(api, pod, port, signal)))).join('\n');
}

// kubeadm binds these components to the node's loopback, which a port-forward reaches and the pod proxy does not.
async function scrapeLoopback(api: ApiClient, pod: V1Pod, port: number, signal: AbortSignal): Promise<string> {
  const credentials: RequestOptions = {};
  await api.login.applyTo(credentials);
  const { cert, key, headers } = credentials;
  const forward = await portForward(podTarget(api, 'kube-system', pod), port, { signal });
  try {
    // The component signs its own certificate; the tunnel through the API server is what vouches for it.
    const options = { cert, key, headers, signal, agent: false, rejectUnauthorized: false };
    const request = get(`https://127.0.0.1:${forward.port}/metrics`, options);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    const body = await text(response);
    if (response.statusCode === 200) return body;
    throw new ApiError(
      response.statusCode ?? 500,
      response.statusMessage ?? '',
      `${pod.metadata?.name}: ${body.trim()}`,
    );
  } finally {
    await forward.close();
  }
}

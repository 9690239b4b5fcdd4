import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import { type ApiClient, ApiError } from '../api/index.js';
import { type WaitOptions, within } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { type Metrics, parseMetrics } from './metrics.js';
import { portForward } from './port-forward.js';

export type Component = 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler' | { kubelet: string };

const SECURE_PORTS = new Map([
  ['kube-controller-manager', 10257],
  ['kube-scheduler', 10259],
]);

export function componentMetrics(api: ApiClient, component: Component, options: WaitOptions = {}): Promise<Metrics> {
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
  const port = SECURE_PORTS.get(component);
  if (!port) {
    const fix = `use kube-apiserver, ${[...SECURE_PORTS.keys()].join(', ')} or { kubelet: node }`;
    throw new SetupError(`"${component}" is not a control-plane component`, fix);
  }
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
  const forward = await portForward(api, 'kube-system', pod, port, { signal });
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

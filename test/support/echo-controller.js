import { createServiceAccount, waitUntilReady } from 'kubeproof';

// It runs in the pod. It answers each ConfigMap with one called NAME-echo.
async function controller() {
  const [https, { readFileSync }, { createInterface }] = await Promise.all(
    ['node:https', 'node:fs', 'node:readline'].map((name) => import(name)),
  );
  const read = (name) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${name}`, 'utf8');
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_UID: uid } = process.env;
  const path = `/api/v1/namespaces/${read('namespace')}/configmaps`;
  const headers = { authorization: `Bearer ${read('token')}`, 'content-type': 'application/json' };
  const options = { host, port, path, headers, ca: read('ca.crt') };
  function echo(line) {
    const { name, labels } = JSON.parse(line).object.metadata;
    if (!labels?.echo) return;
    const request = https.request({ ...options, method: 'POST' }, (answer) => answer.resume()).on('error', () => {});
    request.end(JSON.stringify({ metadata: { name: `${name}-echo` }, data: { uid } }));
  }
  function watch() {
    const request = https.get({ ...options, path: `${path}?watch=1` }, (input) => {
      createInterface({ input })
        .on('line', echo)
        .on('error', () => {});
    });
    request.on('error', ({ message }) => console.log(message)).on('close', () => setTimeout(watch, 100));
  }
  process.on('SIGTERM', () => process.exit(0));
  watch();
}

export const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: 1234,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

/** Resolves with the fetch of a ready workload called echo. */
export async function startEchoController(ns, kind, { container, pod, spec } = {}) {
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['watch', 'create'] }];
  await createServiceAccount(ns, 'echo', { rules });
  const labels = { app: 'echo' };
  const env = [{ name: 'POD_UID', valueFrom: { fieldRef: { fieldPath: 'metadata.uid' } } }];
  const command = ['node', '-e', `(${controller})()`];
  const containers = [{ name: 'main', image: await ns.cluster.fixtureImage(), command, env, ...container }];
  const template = { metadata: { labels }, spec: { serviceAccountName: 'echo', containers, ...pod } };
  const whole = { selector: { matchLabels: labels }, template, ...spec };
  await waitUntilReady(await ns.apply({ apiVersion: 'apps/v1', kind, metadata: { name: 'echo' }, spec: whole }));
  return ns.get(kind, 'echo');
}

// The driver of a controller that runs on this machine. Its kubeconfig holds no part of the real login, whichever kind
// that is, but a token that is made for it and that only this proxy knows. So certificates, plugins, impersonation and
// proxies all work as they do for the test, and nothing that outlives the test is written to disk.
import { randomBytes } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readKubeconfig, readLogin } from '../api/index.js';
import { selfSigned } from '../cluster/index.js';
import { type HostProcess, makeTempFolder, startProcess } from '../os/index.js';
import { currentScope, Scope, type WaitOptions } from '../scope/index.js';
import { rememberSecret } from '../text/index.js';
import type { Driver, ListeningProxy } from './driver.js';
import type { CommandTarget } from './types.js';

function kubeconfigFor(port: number, ca: string, token: string, original: string): string {
  const name = 'kubeproof';
  const { contexts } = readKubeconfig({ kubeconfig: original }).alone as { contexts: [{ context: object }] };
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority-data': btoa(ca) };
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { ...contexts[0].context, cluster: name, user: name } }],
  });
}

/** A `ready` function that passes once the server has answered the program. */
function firstAnswer(proxy: ListeningProxy, signal: AbortSignal): () => Promise<void> {
  const answered = proxy.nextAnswer(signal).then(
    () => true,
    () => false,
  );
  return async () => {
    if (await Promise.race([answered, sleep(100, false)])) return;
    throw new Error('no request with its KUBECONFIG has been answered; give `ready` if it makes none at first');
  };
}

export const driveCommand: Driver<CommandTarget> = async (cluster, { command, env, cwd, ready }, proxy, options) => {
  const home = currentScope();
  const token = randomBytes(32).toString('hex');
  rememberSecret(token);
  const login = env?.KUBECONFIG ? readLogin({ kubeconfig: env.KUBECONFIG }) : cluster.client.login;
  const certificate = await selfSigned(['127.0.0.1']);
  proxy.route({ certificate, standIn: { token, login } });

  // Each process has a scope of its own, so that one which a crash has started ends no sooner than the first would have.
  let life: Scope | undefined;
  let running: HostProcess | undefined;
  const folder = makeTempFolder();
  const resource = home.defer('stop the intercepted command', async () => {
    try {
      await life?.close();
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  });
  const KUBECONFIG = join(folder, 'kubeconfig');
  const original = env?.KUBECONFIG ?? cluster.kubeconfigPath;

  async function start({ timeout, signal }: WaitOptions): Promise<void> {
    const asking = currentScope();
    const scope = (life = new Scope('the intercepted command', asking));
    const processOptions = {
      // Where the tests themselves run in a pod, a client would prefer that pod's way to the server.
      env: { ...env, KUBECONFIG, KUBERNETES_SERVICE_HOST: undefined, KUBERNETES_SERVICE_PORT: undefined },
      cwd,
      ready: ready ?? firstAnswer(proxy, scope.signal),
      timeout,
      signal: AbortSignal.any([asking.signal, ...(signal ? [signal] : [])]),
    };
    running = await scope.run(() => startProcess(command, processOptions, home));
  }

  try {
    await writeFile(KUBECONFIG, kubeconfigFor(proxy.port, certificate.cert, token, original), { mode: 0o600 });
    await start(options);
  } catch (error) {
    await resource.close();
    throw error;
  }
  return {
    ...resource,
    async kill() {
      await running?.kill();
      await life?.close();
    },
    restart: () => start({ timeout: options.timeout }),
  };
};

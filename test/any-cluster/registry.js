// A real registry that asks for a password. Docker and containerd speak plain HTTP only to their own loopback, so one
// copy runs here and one in each node's network namespace, all on the same port and folder. No node is reconfigured.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { retry } from 'kubeproof';
import { runProgram } from '#framework/os/index';

const PASSWORD = 'only-for-this-test';
const BCRYPT = '$2y$04$abcdefghijklmnopqrstuuksBkI1YOOqxWRoEu7YcL.Xb.fRlWgPa';

export const docker = async (...args) => (await runProgram('docker', args)).stdout.trim();

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function forgetPulledImages(cluster, node, host) {
  const images = ['ctr', '--namespace=k8s.io', 'images'];
  const { stdout } = await cluster.execOnNode(node, [...images, 'list', '--quiet']);
  const pulled = stdout.split('\n').filter((name) => name.startsWith(`${host}/`));
  if (pulled.length > 0) await cluster.execOnNode(node, [...images, 'remove', ...pulled]);
}

/** It lasts until `t`'s suite ends. `dockerConfig` is a folder whose config.json has the login. */
export async function startRegistry(t, folder) {
  const { DOCKER_REGISTRY_PROGRAM: original, KUBEPROOF_BASE_IMAGE: base } = process.env;
  if (!original) throw new Error('there is no registry to run; start these tests with test/any-cluster/run.sh');
  const host = `127.0.0.1:${await freePort()}`;
  const [program, config, users, dockerConfig] = ['registry', 'registry.yaml', 'users', 'docker'].map((name) =>
    join(folder, name),
  );
  copyFileSync(original, program);
  writeFileSync(users, `tester:${BCRYPT}\n`);
  const storage = { filesystem: { rootdirectory: join(folder, 'storage') } };
  const auth = { htpasswd: { realm: 'test', path: users } };
  writeFileSync(config, JSON.stringify({ version: '0.1', http: { addr: host }, storage, auth }));
  mkdirSync(dockerConfig);
  const login = { auth: btoa(`tester:${PASSWORD}`) };
  writeFileSync(join(dockerConfig, 'config.json'), JSON.stringify({ auths: { [host]: login } }));

  const own = spawn(program, ['serve', config], { stdio: 'ignore' });
  t.defer(() => own.kill());
  for (const node of t.cluster.nodeNames) {
    const settings = ['--detach', `--network=container:${node}`, `--volume=${folder}:${folder}:ro`];
    const id = await docker('run', ...settings, base, program, 'serve', config);
    t.defer(() => docker('rm', '--force', id));
    t.defer(() => forgetPulledImages(t.cluster, node, host));
  }
  await retry.until(async () => (await fetch(`http://${host}/v2/`)).status === 401, {
    title: 'the registry asks for a login',
  });
  const read = (path, accept) =>
    fetch(`http://${host}/v2/${path}`, { headers: { authorization: `Basic ${login.auth}`, accept } }).then((answer) =>
      answer.json(),
    );
  return { prefix: `${host}/team`, dockerConfig, read };
}

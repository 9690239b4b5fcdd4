import { randomBytes } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rm } from 'node:fs/promises';
import { execa } from 'execa';
import { requireEngine, ensureNodeImage } from '#framework/host/index';
import { bundledConfig, readConfig } from '#framework/kind/config';
import { startupPod, runToSuccess, sandboxImage } from '#framework/kind/startup-check';
import { runScope } from '#framework/scope/index';
import { kubeproof } from '../../kubeproof-command.js';
import { inTurn, timed } from '../sampling.js';
import { inSpareProject } from '../spare-project.js';

/** kubeproof's own probe also waits for a volume, which the baseline is spared. */
async function reachService(cluster) {
  await runToSuccess(cluster, 'probe', [startupPod('probe', await sandboxImage(cluster), [], { emptyDir: {} })]);
}

async function plainKind(engine, { reference, kubeadmPatch }) {
  const config = { ...(await readConfig(bundledConfig('default'))), kubeadmConfigPatches: [kubeadmPatch ?? []].flat() };
  // Named so that `kubeproof down --all` finds it after a kill.
  const name = `kubeproof-${randomBytes(4).toString('hex')}`;
  const kubeconfig = join(tmpdir(), `${name}.yaml`);
  const kind = (verb, args, options) =>
    execa('kind', [verb, 'cluster', '--name', name, '--kubeconfig', kubeconfig, ...args], options);
  const cluster = runScope().defer(`remove ${name}`, async () => {
    await kind('delete', []);
    await rm(kubeconfig, { force: true });
  });
  try {
    return await timed(async () => {
      await kind('create', ['--image', reference, '--config', '-'], { input: JSON.stringify(config) });
      await reachService({ engine, name });
    });
  } finally {
    await cluster.close();
  }
}

export default async function startUp() {
  const engine = await requireEngine();
  await engine.start();
  const image = await ensureNodeImage(engine, {});
  const figures = await inTurn(3, {
    'kubeproof up (s)': async () => (await inSpareProject((env) => timed(() => kubeproof(['up'], { env })))) / 1_000,
    'kind create cluster, then a pod (s)': async () => (await plainKind(engine, image)) / 1_000,
  });
  const [ours, baseline] = Object.values(figures);
  return { figures, ratio: ours / baseline, met: ours / baseline <= 0.6 };
}

import assert from 'node:assert';
import { build } from 'esbuild';
import { createServingCertificate, type KubeproofConfig, retry, waitUntilReady } from 'kubeproof';
import { onHost, order } from './test/support.js';

export default {
  async setup(cluster, t) {
    t.dependsOn('src');
    await build({
      entryPoints: ['src/main.ts'],
      outfile: 'build/operator.cjs',
      platform: 'node',
      bundle: true,
      // Pepr knows a kind by the name of its class.
      keepNames: true,
      sourcemap: true,
    });
    await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'pepr-system' } });
    const ns = await cluster.createNamespace({ prefix: 'operator' });
    const certificate = await createServingCertificate(ns, 'orders');
    const { caBundle, secretName } = certificate;

    if (process.env.OPERATOR === 'cluster') {
      const args = { BASE: process.env.KUBEPROOF_BASE_IMAGE ?? 'node:22-bookworm-slim' };
      const image = await cluster.buildImage('.', { name: 'example/orders', args });
      await waitUntilReady(await ns.helm('orders', 'chart', { values: { caBundle, secretName, image } }));
    } else {
      await ns.helm('orders', 'chart', { values: { caBundle } });
      const flags = process.env.OPERATOR === 'debug' ? ['--inspect-brk'] : [];
      const env = { PEPR_MODE: 'dev', PEPR_API_PATH: 'orders', PORT: '8443' };
      const { command, ...options } = onHost(certificate, env, flags);
      await Promise.all([t.spawn(command, options), ns.exposeHost('orders', 8443, { port: 443 })]);
    }

    // No object says when the API server has begun to call a webhook, so ask it.
    await retry.untilSuccess(() => assert.rejects(ns.create(order(0), { dryRun: true }), /at least one item/));
  },
} satisfies KubeproofConfig;

import { waitUntilRolledOut } from 'kubeproof';
import type { KubeproofConfig } from 'kubeproof';

export default {
  async setup(cluster) {
    const ns = await cluster.createNamespace({ prefix: 'greeter' });
    // The operator is one script, so any image with Node will do.
    await ns.helm('greeter', new URL('chart', import.meta.url), { values: { image: await cluster.fixtureImage() } });
    await waitUntilRolledOut(ns.get('Deployment', 'greeter'));
  },
} satisfies KubeproofConfig;

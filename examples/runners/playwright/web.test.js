import { expect } from '@playwright/test';
import { fixtureContainer, waitUntilReady } from 'kubeproof';
import { test } from './in-cluster.js';

test('web answers', ({ inCluster }) =>
  inCluster(async (t) => {
    const spec = { containers: [fixtureContainer(await t.cluster.fixtureImage())] };
    await waitUntilReady(await t.ns.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec }));

    expect(await t.ns.callPod('web', 8080, '/')).toContain('"pod":"web"');
  }));

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fixtureContainer, waitUntilReady } from 'kubeproof';
import { inCluster } from './in-cluster.js';

test(
  'web answers',
  inCluster(async (t) => {
    const spec = { containers: [fixtureContainer(await t.cluster.fixtureImage())] };
    await waitUntilReady(await t.ns.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec }));

    assert.match(await t.ns.callPod('web', 8080, '/'), /"pod":"web"/);
  }),
);

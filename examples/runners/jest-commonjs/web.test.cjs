const { expect, test } = require('@jest/globals');
const { inCluster } = require('./in-cluster.cjs');

test(
  'web answers',
  inCluster(async (t, { fixtureContainer, waitUntilPodsAreReady }) => {
    const spec = { containers: [fixtureContainer(await t.cluster.fixtureImage())] };
    await t.ns.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec });

    await waitUntilPodsAreReady(t.ns.pods(), { count: 1 });

    expect(await t.ns.callPod('web', 8080, '/')).toContain('"pod":"web"');
  }),
);

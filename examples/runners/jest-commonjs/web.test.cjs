const { expect, test } = require('@jest/globals');
const { inCluster } = require('./in-cluster.cjs');

test(
  'web answers',
  inCluster(async (t, { fixtureContainer, waitUntilReady }) => {
    const spec = { containers: [fixtureContainer(await t.cluster.fixtureImage())] };
    await waitUntilReady(await t.ns.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec }));

    expect(await t.ns.callPod('web', 8080, '/')).toContain('"pod":"web"');
  }),
);

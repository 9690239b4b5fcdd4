import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { callsInFamilyReach } from '#suites/endpoints/support/data-plane';
import { service } from '../../support/endpoints-objects.js';

async function rulesWhenAnsweredBy(answer) {
  const reported = [];
  const probe = { call: async () => [{ pod: await answer() }] };
  const judged = {
    object: service({ clusterIPs: ['10.96.0.5'] }),
    settings: { lag: 50, clients: { ns: { probe: () => probe } } },
    report: (findings) => reported.push(...findings),
  };
  await callsInFamilyReach(judged, 'IPv4', ['a']);
  return reported.map(({ rule }) => rule);
}

describe("the endpoints suite's check of calls", () => {
  it('waits for a stale route to be replaced', async () => {
    const answers = ['old', 'a'];
    expect(await rulesWhenAnsweredBy(() => answers.shift())).to.deep.equal([]);
  });

  it('reports a route that is still stale after the lag', async () => {
    expect(await rulesWhenAnsweredBy(() => 'old')).to.deep.equal(['traffic/unexpected-pod', 'traffic/unreached-pod']);
  });

  it('judges calls that take longer than the lag', async () => {
    expect(await rulesWhenAnsweredBy(() => sleep(100, 'a'))).to.deep.equal([]);
  });
});

import { expect } from 'chai';
import { expectedBackends, expectedRecords, judgeCalls, judgeDnsAnswer } from '#suites/endpoints/oracle/traffic';
import { pod, service, state } from '../../support/endpoints-objects.js';

const target = { service: service(), family: 'IPv4' };
const draining = pod('draining', { terminating: true });
const unready = pod('unready', { ready: false, ips: ['10.0.0.2'] });

describe('expectedBackends', () => {
  const backends = (pods, rest) => expectedBackends(state({ pods }), { ...target, ...rest });

  it('prefers ready pods, then those that serve while terminating', () => {
    expect(backends([pod('b'), pod('a'), draining, unready])).to.deep.equal(['a', 'b']);
    expect(backends([draining, unready])).to.deep.equal(['draining']);
    expect(backends([pod('stopped', { terminating: true, ready: false }), unready])).to.deep.equal([]);
  });

  it('includes every pod when unready ones are published', () => {
    const publishing = service({ publishNotReadyAddresses: true });
    expect(backends([draining, unready], { service: publishing })).to.deep.equal(['draining', 'unready']);
  });

  it('leaves out pods without the family or the port', () => {
    const twoPorts = service({ ports: [...service().spec.ports, { name: 'admin', port: 81, targetPort: 'admin' }] });
    const admin = pod('admin', { spec: { containers: [{ ports: [{ name: 'admin', containerPort: 9000 }] }] } });
    expect(backends([pod('a'), pod('six', { ips: ['fd00::1'] })], { family: 'IPv6' })).to.deep.equal(['six']);
    expect(backends([pod('a'), admin], { service: twoPorts, port: 'admin' })).to.deep.equal(['admin']);
    expect(backends([pod('a'), admin], { service: twoPorts })).to.deep.equal(['a', 'admin']);
  });
});

describe('judgeCalls', () => {
  const refused = { error: 'connect ECONNREFUSED 10.96.0.5:80' };
  const lost = { error: 'no answer in 2000 ms' };

  for (const [title, backends, calls, rules] of [
    ['accepts calls that reach exactly the backends', ['a', 'b'], [{ pod: 'b' }, { pod: 'a' }], []],
    ['accepts refusals when there are no backends', [], [refused], []],
    ['knows a refusal by its cause', [], [{ error: 'the port is closed', cause: 'refused' }], []],
    ['takes no other cause for one', [], [{ ...refused, cause: 'status' }], ['traffic/not-refused']],
    ['finds a stranger', ['a'], [{ pod: 'a' }, { pod: 'old' }], ['traffic/unexpected-pod']],
    ['finds an answer when there should be none', [], [{ pod: 'old' }], ['traffic/unexpected-pod']],
    ['finds a backend that got no call', ['a', 'b'], [{ pod: 'a' }], ['traffic/unreached-pod']],
    ['finds one failed call', ['a'], [{ pod: 'a' }, refused], ['traffic/failed']],
    ['finds an answer that names no pod', ['a'], [{ pod: 'a' }, {}], ['traffic/failed']],
    ['takes no timeout for a refusal', [], [refused, lost], ['traffic/not-refused']],
    ['never passes without calls', [], [], ['traffic/no-calls']],
  ]) {
    it(title, () => {
      expect(judgeCalls('web', backends, calls).map(({ rule }) => rule)).to.deep.equal(rules);
    });
  }
});

describe('expectedRecords', () => {
  it('gives the ready addresses of the family, or of one hostname', () => {
    const named = pod('named', { ips: ['10.0.0.3'], spec: { hostname: 'one', subdomain: 'web' } });
    const pods = state({ pods: [pod('a', { ips: ['10.0.0.1', 'fd00::1'] }), unready, named] });
    expect(expectedRecords(pods, target)).to.deep.equal(['10.0.0.1', '10.0.0.3']);
    expect(expectedRecords(pods, { ...target, family: 'IPv6' })).to.deep.equal(['fd00::1']);
    expect(expectedRecords(pods, target, 'one')).to.deep.equal(['10.0.0.3']);
  });
});

describe('judgeDnsAnswer', () => {
  it('wants exactly the records, in any order or spelling', () => {
    expect(judgeDnsAnswer('web', ['fd00::1', 'fd00::2'], { answers: ['fd00::2', 'fd00:0::1'] })).to.deep.equal([]);
    expect(judgeDnsAnswer('web', ['10.0.0.1'], { answers: ['10.0.0.2', '10.0.0.1'] })).to.deep.equal([
      { rule: 'dns/answer', message: 'web gives [10.0.0.1, 10.0.0.2], expected [10.0.0.1]' },
    ]);
  });

  it('takes no timeout for an empty answer', () => {
    expect(judgeDnsAnswer('web', [], { answers: [], error: 'ENOTFOUND' })).to.deep.equal([]);
    expect(judgeDnsAnswer('web', ['10.0.0.1'], { answers: [], error: 'ENOTFOUND' })).to.have.length(1);
    expect(judgeDnsAnswer('web', [], { answers: [], error: 'ETIMEOUT' })).to.have.length(1);
  });
});

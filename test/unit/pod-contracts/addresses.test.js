import { expect } from 'chai';
import { judgePodAddresses } from '#suites/pod-contracts/oracle/index';

const DUAL = ['IPv4', 'IPv6'];
const HOST = ['172.18.0.2', 'fc00::2'];
const asList = (ips) => ips.map((ip) => ({ ip }));

function addressed(name, ips, { podIP = ips[0], seen = ips, hostNetwork = false } = {}) {
  const status = { podIP, podIPs: asList(ips), hostIPs: asList(HOST) };
  return { pod: { metadata: { name }, spec: { hostNetwork }, status }, seen };
}

const rulesOf = (pods, families = DUAL) => judgePodAddresses(pods, families).map(({ rule }) => rule);

describe('the rules of pod addresses', () => {
  const ips = ['10.0.0.1', 'fd00::1'];

  it('accept pods with their own addresses beside hostNetwork pods that share', () => {
    const onHost = { hostNetwork: true, seen: ['10.0.0.254', ...HOST] };
    const pods = [addressed('a', ips), addressed('b', ['10.0.0.2', 'fd00::2'], { seen: ['fd00::2', '10.0.0.2'] })];
    expect(rulesOf([...pods, addressed('x', HOST, onHost), addressed('y', HOST, onHost)])).to.deep.equal([]);
  });

  it('accept a single family', () => {
    expect(rulesOf([addressed('a', ['fd00::1'])], ['IPv6'])).to.deep.equal([]);
  });

  const broken = {
    'a podIP that is not the first': [['primary-first'], addressed('a', ips, { podIP: ips[1] })],
    'a missing family': [['one-per-family'], addressed('a', [ips[0]])],
    'two of one family': [['one-per-family'], addressed('a', [...ips, '10.0.0.9'])],
    'no address at all': [['one-per-family'], addressed('a', [])],
    'an address that the container lacks': [['seen-inside'], addressed('a', ips, { seen: [ips[0]] })],
    'an address that the status lacks': [['seen-inside'], addressed('a', ips, { seen: [...ips, '10.0.0.9'] })],
    "a node's address in an ordinary pod": [['not-shared'], addressed('a', [HOST[0], ips[1]])],
    'one address in two pods': [
      ['not-shared', 'not-shared'],
      addressed('a', ips),
      addressed('b', ['10.0.0.2', ips[1]]),
    ],
    'a hostNetwork pod with its own': [['host-shared'], addressed('a', ips, { hostNetwork: true })],
    'a hostNetwork pod outside its node': [['seen-inside'], addressed('a', HOST, { hostNetwork: true, seen: ips })],
  };
  for (const [title, [rules, ...pods]] of Object.entries(broken)) {
    it(`find ${title}`, () => expect(rulesOf(pods)).to.deep.equal(rules));
  }
});

import { expect } from 'chai';
import { judgeEndpoints } from '#suites/endpoints/oracle/index';
import {
  address,
  endpoint,
  endpointsObject,
  http,
  pod,
  service,
  slice,
  state,
} from '../../support/endpoints-objects.js';

const rulesOf = (parts, options) => judgeEndpoints(state(parts), options).map(({ rule }) => rule);
const subsets = (...list) => [endpointsObject(list.map((subset) => ({ ports: [http], ...subset })))];
const nothingListed = { slices: [slice(null, { ports: null })], endpoints: [endpointsObject(undefined)] };
const publishing = [service({ publishNotReadyAddresses: true })];
const named = [service({ ports: [{ name: 'http', port: 80, targetPort: 'web', protocol: 'TCP' }] })];
const serving = (containerPort, protocol) => ({ name: 'c', ports: [{ name: 'web', containerPort, protocol }] });
const sidecar = (port) => ({ ...serving(port), restartPolicy: 'Always' });
const unexpectedInBoth = ['slice/unexpected-pod', 'endpoints/unexpected-pod'];

// Each row: the inputs, the output that is right for them, and the rules that break if the default output stays.
const cases = [
  ...[
    ['in another namespace', { metadata: { namespace: 'other' } }],
    ['with other labels', { metadata: { labels: { app: 'db' } } }],
    ['that succeeded', { phase: 'Succeeded' }],
    ['that failed', { phase: 'Failed' }],
    ['with no IP', { ips: [] }],
    ['without the family', { ips: ['fd00::1'] }],
  ].map(([kind, options]) => [`drops a pod ${kind}`, { pods: [pod('a', options)] }, nothingListed, unexpectedInBoth]),
  ['drops a pod that is gone', { pods: [] }, nothingListed, unexpectedInBoth],
  [
    'keeps a Pending pod that has an IP, as unready',
    { pods: [pod('a', { phase: 'Pending', ready: false })] },
    { slices: [slice([endpoint('a', { ready: false })])], endpoints: subsets({ notReadyAddresses: [address('a')] }) },
    ['slice/conditions', 'slice/conditions', 'endpoints/conditions'],
  ],
  [
    'keeps a terminating pod in slices only',
    { pods: [pod('a', { terminating: true })] },
    { ...nothingListed, slices: [slice([endpoint('a', { ready: false, serving: true, terminating: true })])] },
    ['slice/conditions', 'slice/conditions', 'endpoints/unexpected-pod'],
  ],
  [
    'publishes an unready, terminating pod as ready when told to',
    { services: publishing, pods: [pod('a', { ready: false, terminating: true })] },
    { slices: [slice([endpoint('a', { serving: false, terminating: true })])] },
    ['slice/conditions', 'slice/conditions'],
  ],
  [
    'wants slices for each family, and Endpoints for the first',
    { services: [service({ ipFamilies: ['IPv6', 'IPv4'] })], pods: [pod('a', { ips: ['10.0.0.1', 'FD00:0::1'] })] },
    {
      slices: [slice([endpoint('a')]), slice([endpoint('a', { ip: 'fd00::1' })], { addressType: 'IPv6' })],
      endpoints: subsets({ addresses: [address('a', { ip: 'fd00::1' })] }),
    },
    ['slice/missing-pod', 'endpoints/address'],
  ],
  [
    'follows the pod to a new IP',
    { pods: [pod('a', { ips: ['10.0.0.2'] })] },
    {
      slices: [slice([endpoint('a', { ip: '10.0.0.2' })])],
      endpoints: subsets({ addresses: [address('a', { ip: '10.0.0.2' })] }),
    },
    ['slice/address', 'endpoints/address'],
  ],
  [
    'tells a recreated pod by its UID',
    { pods: [pod('a', { metadata: { uid: 'new' } })] },
    {
      slices: [slice([endpoint('a', { targetRef: { name: 'a', uid: 'new' } })])],
      endpoints: subsets({ addresses: [address('a', { targetRef: { name: 'a', uid: 'new' } })] }),
    },
    ['slice/unexpected-pod', 'slice/missing-pod', 'endpoints/unexpected-pod', 'endpoints/missing-pod'],
  ],
  [
    'lists both of two pods that share an IP',
    { pods: [pod('a'), pod('b')] },
    {
      slices: [slice([endpoint('b')]), slice([endpoint('a')])],
      endpoints: subsets({ addresses: [address('b'), address('a')] }),
    },
    ['slice/missing-pod', 'endpoints/missing-pod'],
  ],
  [
    'resolves a named port in containers before sidecars',
    { services: named, pods: [pod('a', { spec: { containers: [serving(9090)], initContainers: [sidecar(8080)] } })] },
    {
      slices: [slice([endpoint('a')], { ports: [{ ...http, port: 9090 }] })],
      endpoints: subsets({ addresses: [address('a')], ports: [{ ...http, port: 9090 }] }),
    },
    ['slice/ports', 'endpoints/ports'],
  ],
  ...[
    ['has another protocol', { containers: [serving(8080, 'UDP')] }],
    ['is on a plain init container', { initContainers: [serving(8080)] }],
  ].map(([kind, spec]) => [
    `leaves out a named port that ${kind}`,
    { services: named, pods: [pod('a', { spec })] },
    { ...nothingListed, slices: [slice([endpoint('a')], { ports: null })] },
    ['slice/ports', 'endpoints/unexpected-pod'],
  ]),
  [
    'carries appProtocol',
    { services: [service({ ports: [{ ...http, targetPort: 8080, appProtocol: 'h2c' }] })] },
    {
      slices: [slice([endpoint('a')], { ports: [{ ...http, appProtocol: 'h2c' }] })],
      endpoints: subsets({ addresses: [address('a')], ports: [{ ...http, appProtocol: 'h2c' }] }),
    },
    ['slice/ports', 'endpoints/ports'],
  ],
  [
    'lists the pods of a headless Service with no ports',
    { services: [service({ clusterIP: 'None', ports: undefined })] },
    {
      slices: [slice([endpoint('a')], { ports: null })],
      endpoints: [endpointsObject([{ addresses: [address('a')] }])],
    },
    ['slice/ports', 'endpoints/ports'],
  ],
  [
    "sets hostname when the subdomain is the Service's name",
    { pods: [pod('a', { spec: { hostname: 'one', subdomain: 'web' } })] },
    {
      slices: [slice([endpoint('a', { hostname: 'one' })])],
      endpoints: subsets({ addresses: [address('a', { hostname: 'one' })] }),
    },
    ['slice/hostname', 'endpoints/hostname'],
  ],
  [
    'gives the node, and in slices its zone',
    { pods: [pod('a', { spec: { nodeName: 'east' } })] },
    {
      slices: [slice([endpoint('a', { nodeName: 'east', zone: 'east-1' })])],
      endpoints: subsets({ addresses: [address('a', { nodeName: 'east' })] }),
    },
    ['slice/place', 'slice/place', 'endpoints/place'],
  ],
  [
    'drops a pod with no Node from slices only',
    { nodes: [] },
    { slices: nothingListed.slices },
    ['slice/unexpected-pod'],
  ],
];

describe('judgeEndpoints', () => {
  it('accepts a ready pod that both APIs list', () => {
    expect(rulesOf({})).to.deep.equal([]);
  });

  for (const [title, inputs, right, broken] of cases) {
    it(title, () => {
      expect(rulesOf({ ...inputs, ...right })).to.deep.equal([]);
      expect(rulesOf(inputs)).to.deep.equal(broken);
    });
  }

  it('says which Service, which pod and why', () => {
    expect(
      judgeEndpoints(state({ pods: [pod('a', { phase: 'Failed' })] })).map(({ message }) => message),
    ).to.deep.equal([
      'Service shop/web, IPv4 slices: a is listed, but its phase is Failed',
      'Service shop/web, Endpoints: a is listed, but its phase is Failed',
    ]);
  });

  it('keeps a pod with no Node when unready pods are published', () => {
    expect(rulesOf({ services: publishing, nodes: [] })).to.deep.equal([]);
    expect(rulesOf({ services: publishing, nodes: [], slices: nothingListed.slices })).to.deep.equal([
      'slice/missing-pod',
    ]);
  });

  it('wants no hostname under another subdomain', () => {
    const pods = [pod('a', { spec: { hostname: 'one', subdomain: 'db' } })];
    expect(rulesOf({ pods })).to.deep.equal([]);
    expect(rulesOf({ pods, slices: [slice([endpoint('a', { hostname: 'one' })])] })).to.deep.equal(['slice/hostname']);
  });

  it('reads missing conditions as ready, serving and not terminating', () => {
    expect(rulesOf({ slices: [slice([endpoint('a', { conditions: {} })])] })).to.deep.equal([]);
  });

  it('keeps a lost sidecar port apart from other wrong ports', () => {
    const inputs = { services: named, pods: [pod('a', { spec: { initContainers: [sidecar(8080)] } })] };
    const lost = { ...nothingListed, slices: [slice([endpoint('a')], { ports: null })] };
    const wrong = { slices: [slice([endpoint('a')], { ports: [{ ...http, port: 1 }] })] };
    expect(rulesOf(inputs)).to.deep.equal([]);
    expect(rulesOf({ ...inputs, ...lost })).to.deep.equal(['slice/sidecar-port', 'endpoints/sidecar-port']);
    expect(rulesOf({ ...inputs, ...wrong })).to.deep.equal(['slice/ports']);
    expect(rulesOf({ ...inputs, slices: nothingListed.slices })).to.deep.equal(['slice/missing-pod']);
  });

  it('wants one empty slice and no subsets when nothing matches', () => {
    const empty = { pods: [], ...nothingListed };
    expect(rulesOf({ ...empty, slices: [] })).to.deep.equal(['slice/placeholder']);
    expect(rulesOf({ ...empty, slices: [slice([]), slice([])] })).to.deep.equal(['slice/placeholder']);
    expect(rulesOf({ ...empty, endpoints: subsets({}) })).to.deep.equal(['endpoints/placeholder']);
    expect(rulesOf({ ...empty, endpoints: [] })).to.deep.equal(['endpoints/absent']);
  });

  it('finds a pod listed twice', () => {
    expect(rulesOf({ slices: [slice([endpoint('a')]), slice([endpoint('a')])] })).to.deep.equal(['slice/duplicate']);
    const both = subsets({ addresses: [address('a')], notReadyAddresses: [address('a')] });
    expect(rulesOf({ endpoints: both })).to.deep.equal(['endpoints/duplicate']);
  });

  it("finds slices of another owner or family, and ignores other controllers'", () => {
    const withExtra = (options) => rulesOf({ slices: [slice([endpoint('a')]), slice([endpoint('x')], options)] });
    expect(withExtra({ owner: 'uid-earlier-web' })).to.deep.equal(['slice/owner']);
    expect(withExtra({ addressType: 'IPv6' })).to.deep.equal(['slice/family']);
    expect(withExtra({ manager: 'mesh.example.com' })).to.deep.equal([]);
  });

  it('skips Services that the controllers skip, while the pods that they left listed exist', () => {
    for (const spec of [{ selector: undefined }, { selector: {} }, { type: 'ExternalName' }]) {
      const pods = [pod('a', { ready: false }), pod('unlisted')];
      expect(rulesOf({ services: [service(spec)], pods, endpoints: [] })).to.deep.equal([]);
    }
  });

  it('finds a pod that is gone in the slices left from a selector, also if another has its name', () => {
    for (const pods of [[], [pod('a', { metadata: { uid: 'another' } })]]) {
      const left = (spec) => rulesOf({ services: [service(spec)], pods, endpoints: [] });
      expect(left({ selector: undefined })).to.deep.equal(['slice/pod-gone']);
      expect(left({ selector: {} })).to.deep.equal(['slice/pod-gone']);
      expect(left({ type: 'ExternalName' })).to.deep.equal([]);
    }
  });
});

import { expect } from 'chai';
import fc from 'fast-check';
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

const settings = { seed: 20_240_611, numRuns: 150 };
const flags = (...names) => Object.fromEntries(names.map((name) => [name, fc.boolean()]));

const worlds = fc.record({
  publish: fc.boolean(),
  families: fc.shuffledSubarray(['IPv4', 'IPv6'], { minLength: 1 }),
  perSlice: fc.integer({ min: 1, max: 4 }),
  pods: fc.array(
    fc.record({
      ...flags('ready', 'terminating', 'hasPort', 'hostname'),
      kind: fc.constantFrom('live', 'live', 'live', 'live', 'finished', 'unselected'),
      node: fc.constantFrom('plain', 'east', 'gone'),
      families: fc.constantFrom(['IPv4', 'IPv6'], ['IPv4', 'IPv6'], ['IPv4'], ['IPv6'], []),
    }),
    { minLength: 1, maxLength: 10, size: 'max' },
  ),
});

const ipOf = ({ index }, family) => (family === 'IPv4' ? `10.0.0.${index + 1}` : `fd00::${index + 1}`);

function podOf(plan) {
  const ports = plan.hasPort ? [{ name: 'web', containerPort: 8080 }] : [];
  return pod(plan.name, {
    ...plan,
    ips: plan.families.map((family) => ipOf(plan, family)),
    phase: plan.kind === 'finished' ? 'Failed' : 'Running',
    metadata: { labels: { app: plan.kind === 'unselected' ? 'db' : 'web' } },
    spec: {
      nodeName: plan.node,
      containers: [{ ports }],
      hostname: plan.name,
      subdomain: plan.hostname ? 'web' : 'db',
    },
  });
}

// What correct controllers publish, written from the plans and not from the objects that the oracle reads.
function correctState({ publish, families, perSlice, pods }) {
  const plans = pods.map((plan, index) => ({ ...plan, index, name: `p${index}` }));
  const live = (family) => plans.filter((plan) => plan.kind === 'live' && plan.families.includes(family));
  const common = (plan, family) => ({
    ip: ipOf(plan, family),
    nodeName: plan.node,
    hostname: plan.hostname ? plan.name : undefined,
  });
  const endpointOf = (plan, family) =>
    endpoint(plan.name, {
      ...common(plan, family),
      ready: publish || (plan.ready && !plan.terminating),
      serving: plan.ready,
      terminating: plan.terminating,
      zone: plan.node === 'east' ? 'east-1' : undefined,
    });

  const slices = families.flatMap((addressType) => {
    const made = [];
    for (const hasPort of [true, false]) {
      const left = live(addressType).filter((plan) => plan.hasPort === hasPort && (publish || plan.node !== 'gone'));
      while (left.length > 0) {
        const endpoints = left.splice(-perSlice).map((plan) => endpointOf(plan, addressType));
        made.push(slice(endpoints, { addressType, ports: hasPort ? [http] : null }));
      }
    }
    return made.length > 0 ? made : [slice(null, { addressType, ports: null })];
  });
  const subsets = live(families[0])
    .filter((plan) => plan.hasPort && (publish || !plan.terminating))
    .map((plan) => ({
      [publish || plan.ready ? 'addresses' : 'notReadyAddresses']: [address(plan.name, common(plan, families[0]))],
      ports: [http],
    }));

  const ports = [{ name: 'http', port: 80, targetPort: 'web', protocol: 'TCP' }];
  const services = [service({ ports, ipFamilies: families, publishNotReadyAddresses: publish })];
  return state({ services, pods: plans.map(podOf), slices, endpoints: [endpointsObject(subsets)] });
}

const flip = (condition) => (entry) => (entry.conditions[condition] = !entry.conditions[condition]);

// Each damages one listed entry, given the list that holds it and the slice or subset that holds the list.
const damages = [
  ['slice/missing-pod', 'a lost endpoint', (entry, list) => list.splice(list.indexOf(entry), 1)],
  ['slice/duplicate', 'a repeated endpoint', (entry, list) => list.push(entry)],
  ['slice/unexpected-pod', 'an old UID', (entry) => (entry.targetRef.uid = 'old')],
  ['slice/address', 'a wrong address', (entry) => (entry.addresses = ['10.9.9.9'])],
  ...['ready', 'serving', 'terminating'].map((name) => ['slice/conditions', `a flipped ${name}`, flip(name)]),
  ['slice/hostname', 'a wrong hostname', (entry) => (entry.hostname = entry.hostname ? undefined : 'x')],
  ['slice/place', 'a wrong node', (entry) => (entry.nodeName = 'x')],
  ['slice/place', 'a wrong zone', (entry) => (entry.zone = entry.zone ? undefined : 'x')],
  ['slice/ports', 'a wrong port', (entry, list, holder) => (holder.ports = holder.ports ? null : [http])],
  ['slice/owner', 'a lost owner', (entry, list, holder) => (holder.metadata.ownerReferences = [])],
  ['endpoints/missing-pod', 'a lost address', (entry, list) => list.pop()],
  ['endpoints/unexpected-pod', 'an old UID', (entry) => (entry.targetRef.uid = 'old')],
  ['endpoints/address', 'a wrong address', (entry) => (entry.ip = '10.9.9.9')],
  ['endpoints/hostname', 'a wrong hostname', (entry) => (entry.hostname = entry.hostname ? undefined : 'x')],
  ['endpoints/place', 'a wrong node', (entry) => (entry.nodeName = 'x')],
  ['endpoints/ports', 'a wrong protocol', (entry, list, holder) => (holder.ports = [{ ...http, protocol: 'UDP' }])],
  [
    'endpoints/conditions',
    'swapped lists',
    (entry, list, holder) =>
      Object.assign(holder, { addresses: holder.notReadyAddresses, notReadyAddresses: holder.addresses }),
  ],
];

function entriesOf({ slices, endpoints }, rule) {
  return (rule.startsWith('slice/') ? slices : endpoints[0].subsets).flatMap((holder) => {
    const list = holder.endpoints ?? holder.addresses ?? holder.notReadyAddresses ?? [];
    return list.map((entry) => [entry, list, holder]);
  });
}

describe('judgeEndpoints on generated Services', () => {
  it('accepts whatever correct controllers publish, in any layout', () => {
    const accepts = (world) => void expect(judgeEndpoints(correctState(world))).to.deep.equal([]);
    fc.assert(fc.property(worlds, accepts), { ...settings, numRuns: 500 });
  });

  for (const [rule, title, damage] of damages) {
    it(`reports ${rule} for ${title}`, () => {
      const reports = (world, pick) => {
        const damaged = correctState(world);
        const entries = entriesOf(damaged, rule);
        fc.pre(entries.length > 0);
        damage(...entries[pick % entries.length]);
        expect(judgeEndpoints(damaged).map((finding) => finding.rule)).to.include(rule);
      };
      fc.assert(fc.property(worlds, fc.nat(), reports), settings);
    });
  }
});

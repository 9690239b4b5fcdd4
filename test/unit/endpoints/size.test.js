import { expect } from 'chai';
import { judgeEndpoints, judgeRewrites } from '#suites/endpoints/oracle/index';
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

const names = (count, prefix = 'p') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);
const addresses = (list) => list.map((name) => address(name));
const truncated = { annotations: { 'endpoints.kubernetes.io/over-capacity': 'truncated' } };
const rulesOf = (findings) => findings.map(({ rule }) => rule);

function endpointsRules(inputs, subsets, metadata) {
  const findings = judgeEndpoints(state({ ...inputs, endpoints: [endpointsObject(subsets, metadata)] }));
  return rulesOf(findings).filter((rule) => rule.startsWith('endpoints/'));
}

describe('judgeEndpoints on large Services', () => {
  it('allows 100 endpoints a slice, or as many as configured', () => {
    const withPods = (count) =>
      state({
        pods: names(count).map((name) => pod(name)),
        slices: [slice(names(count).map((name) => endpoint(name)))],
        endpoints: [endpointsObject([{ addresses: addresses(names(count)), ports: [http] }])],
      });
    expect(judgeEndpoints(withPods(100))).to.deep.equal([]);
    expect(rulesOf(judgeEndpoints(withPods(101)))).to.deep.equal(['slice/size']);
    expect(judgeEndpoints(withPods(101), { maxEndpointsPerSlice: 101 })).to.deep.equal([]);
  });

  it('wants Endpoints cut to any 1,000 of its pods, and annotated, only past 1,000', () => {
    const rules = (podCount, listed, metadata) =>
      endpointsRules(
        { pods: names(podCount).map((n) => pod(n)) },
        [{ addresses: addresses(listed), ports: [http] }],
        metadata,
      );
    expect(rules(1000, names(1000))).to.deep.equal([]);
    expect(rules(1000, names(1000), truncated)).to.deep.equal(['endpoints/capacity']);
    expect(rules(1001, names(1001).slice(1), truncated)).to.deep.equal([]);
    expect(rules(1001, names(1000))).to.deep.equal(['endpoints/capacity']);
    expect(rules(1001, names(1001), truncated)).to.deep.equal(['endpoints/capacity']);
    expect(rules(1001, names(999), truncated)).to.deep.equal(['endpoints/capacity']);
    expect(rules(1001, [...names(999), 'gone'], truncated)).to.deep.equal(['endpoints/unexpected-pod']);
  });

  it('wants unready pods cut first', () => {
    const pods = [...names(900).map((n) => pod(n)), ...names(200, 'u').map((n) => pod(n, { ready: false }))];
    const rules = (ready, unready) => {
      const listed = { addresses: addresses(names(ready)), notReadyAddresses: addresses(names(unready, 'u')) };
      return endpointsRules({ pods }, [{ ...listed, ports: [http] }], truncated);
    };
    expect(rules(900, 100)).to.deep.equal([]);
    expect(rules(800, 200)).to.deep.equal(['endpoints/capacity']);
  });

  it('counts a pod once for each subset that it is in', () => {
    const admin = { name: 'admin', port: 9000, protocol: 'TCP' };
    const services = [service({ ports: [http, { ...admin, targetPort: 'admin' }] })];
    const spec = { containers: [{ ports: [{ name: 'admin', containerPort: 9000 }] }] };
    const all = names(600).map((name) => pod(name, { spec }));
    const shared = [{ addresses: addresses(names(600)), ports: [http, admin] }];
    const split = [http, admin].map((port) => ({ addresses: addresses(names(500)), ports: [port] }));
    expect(endpointsRules({ services, pods: all }, shared)).to.deep.equal([]);
    expect(endpointsRules({ services, pods: [...all, pod('no-admin')] }, split, truncated)).to.deep.equal([]);
  });
});

describe('judgeRewrites', () => {
  const before = state({ slices: [slice([]), slice([])] });
  const after = (...generations) => ({
    ...before,
    slices: before.slices.map((one, index) => ({
      ...one,
      metadata: { ...one.metadata, generation: generations[index] },
    })),
  });

  it('allows one write for each family', () => {
    expect(judgeRewrites(service(), before, after(2, 1))).to.deep.equal([]);
    expect(rulesOf(judgeRewrites(service(), before, after(2, 2)))).to.deep.equal(['slice/churn']);
    expect(rulesOf(judgeRewrites(service({ ports: [] }), before, after(2, 2)))).to.deep.equal([
      'slice/churn-without-ports',
    ]);
  });
});

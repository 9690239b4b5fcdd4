import { expect } from 'chai';
import { judgeEndpoints } from '#suites/endpoints/oracle/index';
import { endpointsObject, http, service, slice, state } from '../../support/endpoints-objects.js';

const subsets = [{ addresses: [{ ip: '192.0.2.1' }], notReadyAddresses: [{ ip: '2001:db8::1' }], ports: [http] }];
const mirror = (ip, ready, rest) =>
  slice([{ addresses: [ip], conditions: { ready } }], { manager: 'endpointslicemirroring-controller.k8s.io', ...rest });
const mirrors = [mirror('192.0.2.1', true), mirror('2001:db8::1', false, { addressType: 'IPv6' })];
const selectorless = { services: [service({ selector: undefined })], endpoints: [endpointsObject(subsets)] };

const judge = (parts) => judgeEndpoints(state({ ...selectorless, slices: mirrors, ...parts }));
const rulesOf = (parts) => judge(parts).map(({ rule }) => rule);

describe('judgeEndpoints on hand-written Endpoints', () => {
  it('wants each address mirrored with its readiness and ports', () => {
    expect(rulesOf({})).to.deep.equal([]);
    expect(rulesOf({ slices: mirrors.slice(1) })).to.deep.equal(['mirror/missing']);
    for (const wrong of [mirror('192.0.2.1', false), mirror('192.0.2.1', true, { ports: [{ ...http, port: 1 }] })]) {
      expect(rulesOf({ slices: [wrong, mirrors[1]] })).to.deep.equal(['mirror/missing', 'mirror/unexpected']);
    }
  });

  for (const [reason, endpoints] of [
    ['it has no Endpoints', []],
    [
      'labelled skip-mirror',
      [endpointsObject(subsets, { labels: { 'endpointslice.kubernetes.io/skip-mirror': 'true' } })],
    ],
    ['a leader lock', [endpointsObject(subsets, { annotations: { 'control-plane.alpha.kubernetes.io/leader': '' } })]],
  ]) {
    it(`wants no mirrors: ${reason}`, () => {
      expect(judge({ endpoints, slices: [] })).to.deep.equal([]);
      expect(rulesOf({ endpoints })).to.deep.equal(['mirror/unexpected', 'mirror/unexpected']);
      expect(judge({ endpoints })[0].message).to.include(reason);
    });
  }

  it('wants no mirrors once there is a selector', () => {
    const findings = judgeEndpoints(state({ slices: [...state().slices, mirrors[0]] }));
    expect(findings.map(({ message }) => message)).to.deep.equal([
      'Service shop/web: 192.0.2.1 [http:8080/TCP] ready is mirrored, but the Service has a selector',
    ]);
  });

  it('lets a subset of over 1,000 addresses be mirrored in part', () => {
    const addresses = Array.from({ length: 1001 }, (_, index) => ({ ip: `10.0.${index >> 8}.${index & 255}` }));
    const endpoints = [endpointsObject([{ addresses, ports: [http] }])];
    expect(rulesOf({ endpoints, slices: addresses.slice(1).map(({ ip }) => mirror(ip, true)) })).to.deep.equal([]);
  });
});

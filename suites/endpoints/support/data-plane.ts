// Checks with real calls and queries. Each goes by the state that the Service's last check saw.
import { expect } from 'chai';
import { isApiError, type Cluster } from 'kubeproof';
import { pollFindings, type Finding } from '../../support/index.js';
import { expectedBackends, expectedRecords, judgeCalls, judgeDnsAnswer, type ServiceCall } from '../oracle/traffic.js';
import { familyOf, titleOf } from '../oracle/state.js';
import type { JudgedService } from './judged-service.js';

// Chance leaves a given pod out of that many calls less than once in 400 million times.
const callsPerPod = 20;
// Refusals are ICMP packets, which the kernel rations.
const callsToNobody = 2;
// CoreDNS may keep an answer for this long, even one given just before it heard of a change.
const dnsCacheTime = 30_000;

const proxiedAtOnce = 5;

/** The Service's own address in one family, since its name would leave the choice of family to the resolver. */
export function urlOf({ object: { spec } }: JudgedService, family: string, portName?: string): string {
  const ip = spec?.clusterIPs?.find((clusterIP) => familyOf(clusterIP) === family);
  const port = spec?.ports?.find(({ name }) => portName === undefined || name === portName);
  return `${port?.protocol === 'UDP' ? 'udp' : 'http'}://${family === 'IPv6' ? `[${ip}]` : ip}:${port?.port}`;
}

/** In every family, calls from a pod reach exactly `pods`. With none, they are refused. */
export async function callsReach(service: JudgedService, pods: string[], port?: string): Promise<void> {
  for (const family of service.families) {
    const backends = expectedBackends(service.state, { service: service.object, family, port });
    expect(backends, `the pods that should get ${family} calls`).to.have.members(pods);
    await callsInFamilyReach(service, family, pods, port);
  }
}

export async function callsInFamilyReach(
  service: JudgedService,
  family: string,
  backends: string[],
  port?: string,
): Promise<void> {
  const probe = await service.settings.clients.ns.probe();
  const url = urlOf(service, family, port);
  const count = callsPerPod * backends.length || callsToNobody;
  await pollUntilRight(service, `${family} calls reach ${backends.join(', ') || 'nobody'}`, async () => {
    return judgeCalls(
      `${titleOf(service.object)} at ${url}`,
      backends,
      await probe.call([url], { count, timeout: 2_000 }),
    );
  });
}

/** The same for calls through the API server, which picks a pod by itself. */
export async function proxiedCallsReach(service: JudgedService, pods: string[]): Promise<void> {
  const { namespace, name } = service.object.metadata ?? {};
  const path = `/api/v1/namespaces/${namespace}/services/${name}:http/proxy/`;
  const call = () =>
    service.t.cluster.client.request<ServiceCall>({ path }).catch((error: unknown) => {
      if (isApiError(error)) return { error: error.message };
      throw error;
    });
  await pollUntilRight(service, `proxied calls reach ${pods.join(', ')}`, async () => {
    const calls: ServiceCall[] = [];
    while (calls.length < callsPerPod * pods.length) {
      calls.push(...(await Promise.all(Array.from({ length: proxiedAtOnce }, call))));
    }
    return judgeCalls(`${titleOf(service.object)} through the API server`, pods, calls);
  });
}

/** In every family, a headless Service's name, or `hostname` under it, resolves to exactly those of `ips`. */
export async function resolvesTo(service: JudgedService, ips: string[], hostname?: string): Promise<void> {
  const { t, settings, state, object } = service;
  const probe = await settings.clients.ns.probe();
  const name = [hostname ?? [], object.metadata?.name, t.ns.name, 'svc', settings.clusterDomain].flat().join('.');
  for (const family of service.families) {
    const records = expectedRecords(state, { service: object, family }, hostname);
    expect(records, `the ${family} records that ${name} should have`).to.have.members(
      ips.filter((ip) => familyOf(ip) === family),
    );
    const type = family === 'IPv4' ? 'A' : 'AAAA';
    const look = async () => judgeDnsAnswer(`${type} ${name}`, records, await probe.resolve(name, type));
    await pollUntilRight(service, `${type} records of ${name} follow`, look, settings.lag + dnsCacheTime);
  }
}

async function pollUntilRight(
  service: JudgedService,
  title: string,
  look: () => Promise<Finding[]>,
  lag = service.settings.lag,
): Promise<void> {
  service.report(await pollFindings(look, { title, lag }));
}

/** Runs the fixture in a container on the nodes' network, where it answers as `name`. Resolves with its IPs. */
export async function startOutsideBackend(cluster: Cluster, name: string): Promise<string[]> {
  const [{ GenericContainer }, image] = await Promise.all([import('testcontainers'), cluster.fixtureImage()]);
  // No port is published: only pods call it, so the host need not be able to reach it.
  const { ips } = await cluster.attach(new GenericContainer(image).withEnvironment({ POD_NAME: name }));
  return ips;
}

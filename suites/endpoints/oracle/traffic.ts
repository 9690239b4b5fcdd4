import type { V1Service } from '@kubernetes/client-node';
import type { FailureCause } from 'kubeproof';
import { checkArguments, fields, is, listOf } from '#arguments';
import * as v from 'valibot';
import { having, schemas, type Finding } from '../../support/index.js';
import { expectedInSlices } from './expected.js';
import { canonical, stateSchema, type EndpointsState } from './state.js';

/** One call on a fresh connection: who answered, or why nobody did. */
export interface ServiceCall {
  /** The name of the pod that answered. */
  pod?: string;
  /** Why there was no answer. */
  error?: string;
  /** The kind of failure, as `probe.call()` gives it. Without it, a refusal is an `error` with ECONNREFUSED. */
  cause?: FailureCause;
}

/** One way to reach a Service. */
export interface ServiceTarget {
  /** The Service, as the API server has it. */
  service: V1Service;
  /** The IP family of the calls or records. */
  family: 'IPv4' | 'IPv6';
  /** The name of the Service's port. The default is its first. */
  port?: string;
}

const targetSchema = fields({ service: schemas.object, family: schemas.family, port: v.optional(is.name) });
const optionalText = v.optional(is.text);

/** The names of the pods that calls should reach: the ready ones, or failing that the serving, terminating ones. */
export function expectedBackends(state: EndpointsState, target: ServiceTarget): string[] {
  checkArguments('expectedBackends', arguments, { state: stateSchema, target: targetSchema });
  const { service, family, port } = target;
  const portName = port ?? service.spec?.ports?.[0]?.name;
  const members = [...expectedInSlices(service, state, family).members.values()].filter(({ ports }) =>
    ports.some(({ name }) => name === portName),
  );
  const ready = members.filter((member) => member.ready);
  const draining = members.filter((member) => member.serving && member.terminating);
  return (ready.length > 0 ? ready : draining).map(({ name }) => name).sort();
}

/** Calls must reach every backend and nobody else, and none may fail. With no backends, each must be refused. */
export function judgeCalls(where: string, backends: string[], calls: ServiceCall[]): Finding[] {
  checkArguments('judgeCalls', arguments, {
    where: is.name,
    backends: listOf(is.name),
    calls: listOf(having({ pod: optionalText, error: optionalText, cause: optionalText })),
  });
  const findings: Finding[] = [];
  const report = (rule: string, problem: string) => findings.push({ rule, message: `${where}: ${problem}` });
  const share = (some: ServiceCall[]) => `${some.length} of ${calls.length} calls`;
  const answeredBy = new Set(calls.flatMap(({ pod }) => pod ?? []));
  const failed = calls.filter(({ pod }) => pod === undefined);
  const errorsOf = (some: ServiceCall[]) =>
    [...new Set(some.map(({ error }) => error ?? 'the answer names no pod'))].slice(0, 3).join('; ');

  if (calls.length === 0) report('traffic/no-calls', 'no call was made');
  for (const name of answeredBy) {
    if (backends.includes(name)) continue;
    const expected = backends.length > 0 ? `only ${backends.join(', ')}` : 'nobody';
    const reached = share(calls.filter(({ pod }) => pod === name));
    report('traffic/unexpected-pod', `${name} answered ${reached}, but ${expected} should`);
  }
  for (const name of backends) {
    if (!answeredBy.has(name)) report('traffic/unreached-pod', `${name} answered none of ${calls.length} calls`);
  }
  if (backends.length > 0) {
    if (failed.length > 0) report('traffic/failed', `${share(failed)} failed: ${errorsOf(failed)}`);
  } else {
    const lost = failed.filter(({ cause, error }) => (cause ? cause !== 'refused' : !error?.includes('ECONNREFUSED')));
    if (lost.length > 0) report('traffic/not-refused', `${share(lost)} failed without a refusal: ${errorsOf(lost)}`);
  }
  return findings;
}

/** A headless Service's A or AAAA records: its ready addresses, or under `hostname` those of the pods with that name. */
export function expectedRecords(state: EndpointsState, target: ServiceTarget, hostname?: string): string[] {
  checkArguments('expectedRecords', arguments, {
    state: stateSchema,
    target: targetSchema,
    hostname: v.optional(is.name),
  });
  const { service, family } = target;
  return [...expectedInSlices(service, state, family).members.values()]
    .filter((member) => member.ready && (hostname === undefined || member.hostname === hostname))
    .map(({ address }) => address);
}

/** The result of `probe.resolve()` must hold exactly `records`. With none, the name must not resolve. */
export function judgeDnsAnswer(
  name: string,
  records: string[],
  answer: { answers: string[]; error?: string },
): Finding[] {
  checkArguments('judgeDnsAnswer', arguments, {
    name: is.name,
    records: listOf(is.name),
    answer: having({ answers: listOf(is.name), error: optionalText }),
  });
  const list = (ips: string[]) => `[${[...new Set(ips.map(canonical))].sort().join(', ')}]`;
  // Only these two errors say that there is no record. A timeout says nothing.
  const isAnswer = answer.error === undefined || ['ENOTFOUND', 'ENODATA'].includes(answer.error);
  const found = isAnswer ? list(answer.answers) : answer.error;
  return found === list(records)
    ? []
    : [{ rule: 'dns/answer', message: `${name} gives ${found}, expected ${list(records)}` }];
}

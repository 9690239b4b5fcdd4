import type { V1Deployment, V1Job, V1ObjectMeta, V1Pod, V1PodSpec, V1PodTemplateSpec } from '@kubernetes/client-node';
import type { Fetch } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import { marksOf, type BaseRepairContract } from '../oracle/observation.js';
import type { RepairSystem } from './driver.js';

/** Every pod that the suite judges has this label, with its workload's name. */
export const WORKLOAD = 'kubeproof.test/cni-workload';
export const BROKEN_MESSAGE = 'traffic is not redirected';

/** Through the scheduler and not by `nodeName`, so that the not-ready taint is heeded. */
export function placementOn(node: string): Pick<V1PodSpec, 'affinity' | 'tolerations'> {
  const matchFields = [{ key: 'metadata.name', operator: 'In', values: [node] }];
  return {
    affinity: {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] } },
    },
    tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
  };
}

function placed({ metadata, spec }: V1PodTemplateSpec, name: string, node: string): V1PodTemplateSpec {
  return {
    metadata: { ...metadata, labels: { ...metadata?.labels, [WORKLOAD]: name } },
    spec: { containers: [], terminationGracePeriodSeconds: 1, ...spec, ...placementOn(node) },
  };
}

function podOf(name: string, { metadata, spec }: V1PodTemplateSpec): V1Pod {
  return { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name }, spec };
}

function deploymentOf(name: string, template: V1PodTemplateSpec): V1Deployment {
  const selector = { matchLabels: { [WORKLOAD]: name } };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec: { selector, template } };
}

function jobOf(name: string, { metadata, spec }: V1PodTemplateSpec): V1Job {
  const template = { metadata, spec: { containers: [], ...spec, restartPolicy: 'Never' } };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec: { template } };
}

export interface Difference {
  exitCode?: number;
  message?: string;
  marked?: boolean;
  node?: string;
}

/** A pod that fails just as a broken one does, but for the given difference. */
function lookalike(image: string, contract: BaseRepairContract, difference: Difference): V1PodTemplateSpec {
  const { exitCode = contract.validation.exitCode, message = BROKEN_MESSAGE, marked = true } = difference;
  const command = ['sh', '-c', 'printf %s "$1" >/dev/termination-log; exit "$2"', 'sh', message, String(exitCode)];
  const marks = marksOf(contract).map(({ field, key }) => [field, { [key]: field === 'labels' ? 'true' : '{}' }]);
  return {
    metadata: marked ? (Object.fromEntries(marks) as V1ObjectMeta) : {},
    spec: {
      automountServiceAccountToken: false,
      initContainers: [{ name: contract.validation.container, image, command }],
      containers: [{ name: 'app', image }],
    },
  };
}

/** Makes a test's workloads on its node. Each method resolves with the workload's pods, without waiting for them. */
export class WorkloadFactory {
  constructor(
    private readonly t: TestContext,
    private readonly system: RepairSystem,
    private readonly contract: BaseRepairContract,
    private readonly node: string,
  ) {}

  async pod(name: string): Promise<Fetch<V1Pod>> {
    return this.#create(name, podOf(name, this.#template(name)));
  }

  /** A pod that starts without redirection, although the plugin is installed. */
  async unluckyPod(name: string): Promise<Fetch<V1Pod>> {
    return this.#create(name, await this.system.loseRace(podOf(name, this.#template(name))));
  }

  async deployment(name: string): Promise<Fetch<V1Pod>> {
    return this.#create(name, deploymentOf(name, this.#template(name)));
  }

  async job(name: string): Promise<Fetch<V1Pod>> {
    return this.#create(name, jobOf(name, this.#template(name)));
  }

  async lookalike(name: string, difference: Difference = {}): Promise<Fetch<V1Pod>> {
    const template = lookalike(await this.t.cluster.fixtureImage(), this.contract, difference);
    return this.#create(name, podOf(name, placed(template, name, difference.node ?? this.node)));
  }

  #template(name: string) {
    return placed(this.system.podTemplate(), name, this.node);
  }

  async #create(name: string, object: object): Promise<Fetch<V1Pod>> {
    await this.t.ns.apply([object]);
    return this.t.ns.pods({ [WORKLOAD]: name });
  }
}

// A process that nobody reaps stays in its group for ever.
import { setTimeout as sleep } from 'node:timers/promises';
import { docker, listContainers } from '../host/index.js';
import { readText, signalGroup, writeFileAtomically } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import { indent, progress, SetupError } from '../text/index.js';
import { listAddOns, ownTaints, pinAddOns } from './add-ons.js';
import { bundledConfig, findIgnoredPatches, type KindConfig, tuningPatches } from './config.js';
import { type ClusterAddress, KIND_CLUSTER_LABEL, runOnNode } from './nodes.js';
import type { ClusterPlan } from './plan.js';
import { kubeconfigOf } from './record.js';
import { checkConnection, pointAtHost, remoteHostOf } from './remote-engine.js';
import { isTimeout, startTimeoutError } from './startup-check.js';

const DRAIN_LIMIT = 20_000;

/** A `docker run` outlives a kind that was stopped, and would make its node after the clean-up. */
async function drain(group: number, { engine, name }: ClusterAddress): Promise<void> {
  const giveUpAt = performance.now() + DRAIN_LIMIT;
  while (signalGroup(group, 0) && performance.now() < giveUpAt) {
    // This ends the commands that run inside nodes. It may fail on a node that is still being made.
    const nodes = await listContainers(engine, `${KIND_CLUSTER_LABEL}=${name}`);
    if (nodes.length > 0) await docker(engine, ['rm', '--force', '--volumes', ...nodes], { check: false });
    await sleep(100);
  }
}

/** Runs `kind create cluster`, and gives its output if it failed. Nothing that it started is running afterwards. */
async function runKind(program: string, cluster: ClusterAddress, config: KindConfig): Promise<string | undefined> {
  const { engine, name } = cluster;
  const { execa } = await import('execa');
  const scope = currentScope();
  scope.signal.throwIfAborted();
  const kind = execa(
    program,
    ['create', 'cluster', '--name', name, '--kubeconfig', kubeconfigOf(name), '--config', '-'],
    {
      input: JSON.stringify(config),
      env: { ...engine.env, KIND_EXPERIMENTAL_PROVIDER: undefined },
      // Its own process group tells when its children have ended.
      detached: true,
      cancelSignal: scope.signal,
      reject: false,
    },
  );
  const ended = scope.defer('wait for kind', async () => {
    if ((await kind).failed && kind.pid) await drain(kind.pid, cluster);
  });
  // Not inside the undo, whose time limit a slow start would pass.
  const { failed, stderr, shortMessage } = await kind;
  await ended.close();
  scope.signal.throwIfAborted();
  return failed ? stderr || shortMessage : undefined;
}

/** Later patches win: the tuning, then what the image needs, then the user's own. */
export async function completeConfig({ config, nodeImage }: ClusterPlan, version: string): Promise<KindConfig> {
  const patches = [
    await tuningPatches(config, version),
    nodeImage.kubeadmPatch ?? [],
    config.kubeadmConfigPatches ?? [],
  ];
  const nodes = config.nodes.map((node) => ({ ...node, image: node.image ?? nodeImage.reference }));
  return { ...config, nodes, kubeadmConfigPatches: patches.flat() };
}

/** kind's verdict and kubeadm's, without the verbose log and the Go stack around them. */
function explainFailure(output: string): string {
  const noise =
    /^((Command Output: )?[IW]\d{4} |no stack trace|\s[•✓]|Creating cluster|Delet|\t|\S+\/\S+$|runtime\.|main\.|\[(?!ERROR)[\w/-]+\] |\s*$)/;
  // kind was given the config on one line, so its line numbers say nothing about the user's file.
  const lines = output
    .replaceAll('line 1: ', '')
    .split('\n')
    .filter((line) => !noise.test(line));
  return (lines.length > 20 ? [...lines.slice(0, 8), '…', ...lines.slice(-11)] : lines).join('\n');
}

async function lacksIpv6({ engine }: ClusterPlan): Promise<boolean> {
  const network = process.env.KIND_EXPERIMENTAL_DOCKER_NETWORK || 'kind';
  const args = ['network', 'inspect', '--format', '{{.EnableIPv6}}', '--', network];
  return (await docker(engine, args, { check: false })).stdout.trim() === 'false';
}

/** The cluster cannot run pods yet when this resolves. */
export async function createCluster(
  plan: ClusterPlan,
  version: string,
  kind: string,
): Promise<{ addOns: string[]; taints: string[] }> {
  const config = await completeConfig(plan, version);
  progress(`creating the cluster ${plan.name}: Kubernetes ${version}, ${plan.configPath}`);

  // kind makes its network on first use, so a lack of IPv6 may show only once it has failed.
  const mustFallBack = async (): Promise<boolean> =>
    ['default', 'single-node', 'three-node'].map(bundledConfig).includes(plan.configPath) && lacksIpv6(plan);
  const createIpv4 = (): Promise<string | undefined> => {
    progress("Docker's kind network has no IPv6, so this cluster is IPv4 only");
    return runKind(kind, plan, { ...config, networking: { ...config.networking, ipFamily: 'ipv4' } });
  };
  const since = Date.now();
  const isKnownToLackIpv6 = await mustFallBack();
  let failure = await (isKnownToLackIpv6 ? createIpv4() : runKind(kind, plan, config));
  if (failure && !isKnownToLackIpv6 && (await mustFallBack())) failure = await createIpv4();
  if (failure && isTimeout(failure)) {
    const advice = 'if only this config is slow, a flag in its patches may keep a component from starting';
    throw startTimeoutError(
      `the cluster from ${plan.configPath} did not start in time`,
      explainFailure(failure),
      since,
      advice,
    );
  }
  if (failure) {
    throw new SetupError(
      `kind could not create a cluster from ${plan.configPath}:\n${indent(explainFailure(failure))}`,
      'correct the config; if it is sound, run `kubeproof doctor`',
    );
  }
  const [path, host] = [kubeconfigOf(plan.name), await remoteHostOf(plan.engine)];
  const kubeconfig = await readText(path);
  await writeFileAtomically(path, host ? pointAtHost(kubeconfig, host) : kubeconfig, 0o600);
  // An engine that judges this for itself has a network of its own.
  if (!host && !plan.engine.assertReachable) await checkConnection(kubeconfig);
  const [written, addOns, taints] = await Promise.all([
    runOnNode(plan.engine, `${plan.name}-control-plane`, ['cat', '/kind/kubeadm.conf'], { check: false }),
    listAddOns(plan),
    ownTaints(plan),
  ]);
  for (const warning of findIgnoredPatches(config, written.stdout)) progress(`warning: ${warning}`);
  // No sooner: a CoreDNS that starts before kube-proxy's rules takes 10 s to become ready, and this replaces it.
  await pinAddOns(plan, addOns, taints);
  return { addOns, taints };
}

import { existsSync, readFileSync } from 'node:fs';
import { runProgram } from '../os/index.js';
import { messageOf, SetupError } from '../text/index.js';
import { requireEngine } from './choose-engine.js';
import { docker, type Engine, isAnswering } from './engine/docker.js';
import { refusePodman } from './engine/installed.js';
import { doubtPulling, kubernetesVersionOf, type NodeImageOptions } from './images/node-image.js';
import { inspectImage } from './images/store.js';
import { toolsOf } from './tools/downloads.js';
import {
  defaultKubernetes,
  isOlder,
  leastKindFor,
  minorOf,
  type ToolName,
  toolNames,
  toolVersions,
} from './versions.js';

export interface Observation {
  level: 'ok' | 'warn' | 'fail';
  subject: string;
  finding: string;
}

const GIB = 2 ** 30;
const VERSION_ARGS = { kind: ['version'], kubectl: ['version', '--client'], helm: ['version', '--short'] };
// Below these, nodes fail with "too many open files".
const INOTIFY_MINIMA = { max_user_instances: 512, max_user_watches: 65_536 };

async function describeEngine(engine: Engine): Promise<Observation[]> {
  await refusePodman(engine);
  const format =
    '{{.ServerVersion}} {{.NCPU}} {{.MemTotal}} {{.CgroupVersion}} {{and .MemoryLimit .PidsLimit .CPUShares}} {{json .SecurityOptions}}';
  const { stdout } = await docker(engine, ['info', '--format', format]);
  const [version, cpus, bytes, cgroup, hasControllers] = stdout.trim().split(' ');
  if (stdout.includes('name=rootless') && (cgroup !== '2' || hasControllers !== 'true')) {
    throw new SetupError(
      'kind runs on rootless Docker only with cgroup v2, and with its controllers delegated to your user',
      'see https://kind.sigs.k8s.io/docs/user/rootless/',
    );
  }
  const memory = Number(bytes) / GIB;
  const isSmall = Number(cpus) < 2 || memory < 3.5;
  const size = `${cpus} CPUs, ${memory.toFixed(1)} GiB, cgroup v${cgroup}`;
  return [
    { level: 'ok', subject: 'engine', finding: `Docker ${version} at ${engine.endpoint} (${engine.source})` },
    {
      level: isSmall ? 'warn' : 'ok',
      subject: 'size',
      finding: isSmall ? `${size}\n  fix: give Docker at least 2 CPUs and 4 GiB` : size,
    },
    ...(cgroup === '1'
      ? [{ level: 'warn', subject: 'cgroups', finding: 'Kubernetes 1.35 and later do not start on v1' } as const]
      : []),
  ];
}

async function examineEngine(): Promise<{ engine?: Engine; observations: Observation[] }> {
  let engine: Engine | undefined;
  try {
    engine = await requireEngine();
    if (engine.describeSetUp && !(await isAnswering(engine))) {
      return { engine, observations: [{ level: 'ok', subject: 'engine', finding: await engine.describeSetUp() }] };
    }
    if (!engine.describeSetUp) await engine.start();
    return { engine, observations: await describeEngine(engine) };
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return { engine, observations: [{ level: 'fail', subject: 'engine', finding: messageOf(error) }] };
  }
}

async function versionOfTool(name: ToolName, path: string): Promise<string | undefined> {
  const { stdout } = await runProgram(path, VERSION_ARGS[name], { check: false, timeout: 20_000 });
  return /\d+\.\d+\.\d+/.exec(stdout)?.[0];
}

/** Why the usual kind cannot start this Kubernetes, if it cannot. */
async function findKindTooOld({ tools }: Engine, kubernetes: string): Promise<string | undefined> {
  const [least, path] = [leastKindFor(kubernetes), tools.find('kind')];
  const kind = least && path ? await versionOfTool('kind', path) : toolVersions.kind;
  if (!least || !kind || !isOlder(kind, least)) return undefined;
  return `Kubernetes ${kubernetes} needs kind ${least} or later, and ${path ?? 'the usual one'} is ${kind}`;
}

/** The path of a kind that can start this Kubernetes, which is fetched if need be. */
export async function ensureKindFor(engine: Engine, kubernetes: string): Promise<string> {
  const { tools } = engine;
  const problem = await findKindTooOld(engine, kubernetes);
  if (!problem || !tools.ensureNewerKind) return tools.ensure('kind');
  try {
    return await tools.ensureNewerKind();
  } catch (cause) {
    if (!(cause instanceof SetupError)) throw cause;
    throw new SetupError(`${problem}; ${cause.problem}`, 'put a newer kind on PATH', { cause });
  }
}

/** Refuses a Kubernetes that no kind to be had, or this engine's cgroups, can start. */
export async function checkCanStart(engine: Engine, kubernetes: string, kubeadmPatches: string[] = []): Promise<void> {
  const problem = engine.tools.ensureNewerKind ? undefined : await findKindTooOld(engine, kubernetes);
  if (problem) throw new SetupError(problem, 'choose an older Kubernetes');
  if (minorOf(kubernetes) < 35 || kubeadmPatches.some((patch) => patch.includes('failCgroupV1'))) return;
  if ((await docker(engine, ['info', '--format', '{{.CgroupVersion}}'])).stdout.trim() !== '1') return;
  throw new SetupError(
    `the kubelet of Kubernetes ${kubernetes} refuses cgroup v1, which the engine at ${engine.endpoint} uses`,
    'use an engine on cgroup v2, or Kubernetes 1.34; to try anyway, patch the KubeletConfiguration with failCgroupV1: false',
  );
}

/** Changes nothing. Rejects if a cluster cannot be made of this image, and resolves with a doubt if it may not. */
export async function examineNodeImage(
  engine: Engine,
  { nodeImage, kubernetes = defaultKubernetes }: NodeImageOptions,
  kubeadmPatches?: string[],
): Promise<string | undefined> {
  if (!nodeImage) {
    if (await findKindTooOld(engine, kubernetes)) engine.tools.checkCanInstall('kind');
    return engine.images.examineNode(engine, kubernetes);
  }
  if (!(await isAnswering(engine))) return `${nodeImage} cannot be looked for until the engine runs`;
  if (await inspectImage(engine, nodeImage)) {
    await checkCanStart(engine, await kubernetesVersionOf(engine, nodeImage), kubeadmPatches);
    return undefined;
  }
  if (engine.images.hasRegistry) return doubtPulling(engine, nodeImage);
  throw new SetupError(
    `${nodeImage} is not here, and there is no registry to pull it from`,
    'check the name, or load it',
  );
}

function examineMissingTool(name: ToolName, engine: Engine | undefined): Observation {
  try {
    toolsOf(engine).checkCanInstall(name);
    return { level: 'ok', subject: name, finding: `${toolVersions[name]} will be fetched when first needed` };
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    // A run starts without Helm.
    return { level: name === 'helm' ? 'warn' : 'fail', subject: name, finding: error.message };
  }
}

async function examineTool(name: ToolName, engine: Engine | undefined): Promise<Observation> {
  const path = toolsOf(engine).find(name);
  if (!path) return examineMissingTool(name, engine);
  const version = await versionOfTool(name, path);
  if (!version) return { level: 'fail', subject: name, finding: `${path} does not run\n  fix: replace or remove it` };
  if (name === 'kind' && isOlder(version, toolVersions.kind)) {
    const finding = `${version} at ${path} is older than the default node image\n  fix: upgrade it, or take it off PATH`;
    return { level: 'warn', subject: name, finding };
  }
  return { level: 'ok', subject: name, finding: `${version} at ${path}` };
}

function examineInotify(): Observation[] {
  return Object.entries(INOTIFY_MINIMA).flatMap(([name, minimum]): Observation[] => {
    const file = `/proc/sys/fs/inotify/${name}`;
    const value = existsSync(file) ? Number(readFileSync(file, 'utf8')) : Infinity;
    const finding = `${name} is ${value}, which several nodes can use up\n  fix: sudo sysctl fs.inotify.${name}=${minimum}`;
    return value < minimum ? [{ level: 'warn', subject: 'inotify', finding }] : [];
  });
}

/** Looks at what a cluster needs from this machine. Nothing is installed or started. */
export async function examineHost(): Promise<Observation[]> {
  const { engine, observations } = await examineEngine();
  const tools = await Promise.all(toolNames.map((name) => examineTool(name, engine)));
  return [...observations, ...tools, ...examineInotify()];
}

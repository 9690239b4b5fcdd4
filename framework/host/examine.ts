import { existsSync, readFileSync } from 'node:fs';
import { runProgram } from '../os/index.js';
import { messageOf, SetupError } from '../text/index.js';
import { requireEngine } from './choose-engine.js';
import { docker, type Engine, isAnswering } from './engine/docker.js';
import { toolsOf } from './tools/downloads.js';
import { isOlder, leastKindFor, minorOf, type ToolName, toolNames, toolVersions } from './versions.js';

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
  const format = '{{.ServerVersion}} {{.NCPU}} {{.MemTotal}} {{.CgroupVersion}}';
  const [version, cpus, bytes, cgroup] = (await docker(engine, ['info', '--format', format])).stdout.trim().split(' ');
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
      return { engine, observations: [{ level: 'ok', subject: 'engine', finding: engine.describeSetUp() }] };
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

/** Refuses a Kubernetes that this machine's kind, or its cgroups, cannot start. */
export async function checkCanStart(engine: Engine, kubernetes: string, kubeadmPatches: string[] = []): Promise<void> {
  const least = leastKindFor(kubernetes);
  const path = engine.tools.find('kind');
  const kind = least && path ? await versionOfTool('kind', path) : toolVersions.kind;
  if (least && kind && isOlder(kind, least)) {
    throw new SetupError(
      `Kubernetes ${kubernetes} needs kind ${least} or later, and ${path ?? 'the one that kubeproof fetches'} is ${kind}`,
      'put a newer kind on PATH, or choose an older Kubernetes',
    );
  }
  if (minorOf(kubernetes) < 35 || kubeadmPatches.some((patch) => patch.includes('failCgroupV1'))) return;
  if ((await docker(engine, ['info', '--format', '{{.CgroupVersion}}'])).stdout.trim() !== '1') return;
  throw new SetupError(
    `the kubelet of Kubernetes ${kubernetes} refuses cgroup v1, which the engine at ${engine.endpoint} uses`,
    'use an engine on cgroup v2, or Kubernetes 1.34; to try anyway, patch the KubeletConfiguration with failCgroupV1: false',
  );
}

async function examineTool(name: ToolName, engine: Engine | undefined): Promise<Observation> {
  const path = toolsOf(engine).find(name);
  if (!path) return { level: 'ok', subject: name, finding: `${toolVersions[name]} will be fetched when first needed` };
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

// What `kubeproof up`, `load`, `kubeconfig` and `doctor` do.
import { ApiClient, ApiError, ConnectionError, readLogin } from '../api/index.js';
import { examineHost, examineNodeImage, isAnswering, type Observation, requireEngine } from '../host/index.js';
import {
  acquireCluster,
  checkRequest,
  type ClusterRecord,
  kubeconfigOf,
  listRecords,
  loadImage,
  projectFolder,
  readRequest,
} from '../kind/index.js';
import { cachePath } from '../os/index.js';
import { progress, SetupError } from '../text/index.js';
import { type ClusterOptions, clusterOptionsOf, type ConnectOptions, namesExistingCluster } from './config.js';
import { connectCluster, identifyCluster } from './connect.js';
import { inheritedCluster, type InheritedExisting } from './inherited.js';

export interface ChoiceFlags {
  cluster?: string;
}

/** The named cluster; else that of the surrounding `exec`; else the one that this project used last. */
async function chooseCluster({ cluster }: ChoiceFlags): Promise<ClusterRecord> {
  const inherited = inheritedCluster();
  const wanted = cluster ?? (inherited && 'name' in inherited ? inherited.name : undefined);
  const records = (await listRecords()).filter(({ verifiedBoots }) => verifiedBoots !== undefined);
  const record = records.find(({ name, project }) => (wanted ? name === wanted : project === projectFolder()));
  if (!record) {
    const others = records.length > 0 ? `, or give --cluster one of ${records.map(({ name }) => name).join(', ')}` : '';
    const problem = wanted ? `there is no cluster ${wanted}` : `${projectFolder()} has no cluster`;
    throw new SetupError(problem, `start one with \`kubeproof up\`${others}`);
  }
  if (await isAnswering(record.engine)) return record;
  throw new SetupError(`the Docker engine of ${record.name} does not answer`, 'run `kubeproof up`');
}

/** The existing cluster of the surrounding `exec`, unless another is named. It has no record to be chosen by. */
function inheritedExisting({ cluster }: ChoiceFlags): InheritedExisting | undefined {
  const inherited = inheritedCluster();
  return cluster === undefined && inherited && 'context' in inherited ? inherited : undefined;
}

export async function loadIntoChosen(image: string, flags: ChoiceFlags): Promise<string> {
  const existing = inheritedExisting(flags);
  if (!existing) return loadImage(await chooseCluster(flags), image);
  if (existing.registry || existing.hookFolder) {
    const cluster = await connectCluster();
    return cluster.loadImage(image).finally(() => cluster.close());
  }
  const { kind } = await identifyCluster(existing);
  if (kind) return loadImage(kind, image);
  throw new SetupError(
    `the context "${existing.context}" is not a kind cluster on this machine, so no image can be loaded into it`,
    "give exec --registry, or images.push in kubeproof's config file",
  );
}

export async function kubeconfigOfChosen(flags: ChoiceFlags): Promise<string> {
  return inheritedExisting(flags)?.kubeconfig ?? kubeconfigOf((await chooseCluster(flags)).name);
}

export async function keepCluster(flags: ClusterOptions): Promise<void> {
  const options = await clusterOptionsOf(flags);
  if (namesExistingCluster(options)) {
    throw new SetupError("kubeproof's config file names an existing cluster", 'to start one anyway, give --config');
  }
  const { name, engine } = (await acquireCluster(options, { keep: true })).record;
  progress(engine.adviseAccess(kubeconfigOf(name)));
}

async function checkAnswers(options: ConnectOptions): Promise<void> {
  const { kubeconfig, kind } = await identifyCluster(options);
  kind?.engine.assertReachable?.();
  const client = new ApiClient(readLogin({ kubeconfig: kubeconfig.path, context: kubeconfig.context }));
  try {
    // Unlike /version, this is refused to a user who is not known.
    await client.request({ path: '/api', timeout: 10_000 });
  } catch (cause) {
    if (!(cause instanceof ApiError || cause instanceof ConnectionError)) throw cause;
    const fix = `check that \`kubectl --context ${kubeconfig.context} version\` works`;
    throw new SetupError(`the context "${kubeconfig.context}" cannot be used: ${cause.message}`, fix, { cause });
  } finally {
    client.close();
  }
}

/** What a run would refuse about this project's own choice of cluster, given what is known of the machine. */
async function examineProject(host: Observation[]): Promise<Observation[]> {
  const asRow = (level: Observation['level'], finding: string): Observation => ({ level, subject: 'project', finding });
  let rows = host;
  try {
    const options = await clusterOptionsOf({});
    if (namesExistingCluster(options)) {
      // A cluster that exists, such as one on Podman, needs neither.
      rows = host.filter(({ level, subject }) => level !== 'fail' || !['engine', 'kind'].includes(subject));
      await checkAnswers(options);
      return rows;
    }
    const request = await readRequest(options);
    if (host.some(({ level, subject }) => level === 'fail' && subject === 'engine')) return rows;
    const engine = await requireEngine(options);
    if (await isAnswering(engine)) await checkRequest(engine, request);
    const doubt = await examineNodeImage(engine, request.image, request.config.kubeadmConfigPatches);
    return doubt ? [...rows, asRow('warn', doubt)] : rows;
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return [...rows, asRow('fail', error.message)];
  }
}

/** Prints what a cluster needs from this machine, and resolves with the exit status. */
export async function doctor(): Promise<number> {
  const rows = [
    ...(await examineProject(await examineHost())),
    { level: 'ok', subject: 'cache', finding: cachePath() },
    ...(await listRecords()).map(({ name, project }) => ({
      level: 'ok',
      subject: 'cluster',
      finding: `${name}, of ${project}`,
    })),
  ];
  for (const { level, subject, finding } of rows) {
    console.log(`${level.padEnd(5)} ${subject.padEnd(8)} ${finding.replaceAll('\n', `\n${' '.repeat(13)}`)}`);
  }
  return rows.some(({ level }) => level === 'fail') ? 2 : 0;
}

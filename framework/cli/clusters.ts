import type { Command } from 'commander';
import { isAnswering } from '../host/index.js';
import {
  acquireCluster,
  type ClusterAddress,
  type ClusterRecord,
  kubeconfigOf,
  listRecords,
  loadImage,
  projectFolder,
} from '../kind/index.js';
import { type ConnectOptions, identifyCluster, inheritedCluster, namesExistingCluster } from '../launch/index.js';
import { progress, SetupError } from '../text/index.js';
import { type ClusterFlags, clusterOptionsOf, withStartFlags } from './flags.js';

interface ChoiceFlags {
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
function inheritedExisting({ cluster }: ChoiceFlags): Required<ConnectOptions> | undefined {
  const inherited = inheritedCluster();
  return cluster === undefined && inherited && 'context' in inherited ? inherited : undefined;
}

async function kindClusterOf(existing: Required<ConnectOptions>): Promise<ClusterAddress> {
  const { kind } = await identifyCluster(existing);
  if (kind) return kind;
  throw new SetupError(
    `the context "${existing.context}" is not a kind cluster on this machine, so no image can be loaded into it`,
    'push the image to a registry that the cluster can reach',
  );
}

async function load(image: string, flags: ChoiceFlags): Promise<void> {
  const existing = inheritedExisting(flags);
  console.log(await loadImage(await (existing ? kindClusterOf(existing) : chooseCluster(flags)), image));
}

async function printKubeconfig(flags: ChoiceFlags): Promise<void> {
  console.log(inheritedExisting(flags)?.kubeconfig ?? kubeconfigOf((await chooseCluster(flags)).name));
}

async function up(flags: ClusterFlags): Promise<void> {
  const options = await clusterOptionsOf(flags);
  if (namesExistingCluster(options)) {
    throw new SetupError("kubeproof's config file names an existing cluster", 'to start one anyway, give --config');
  }
  const { name, engine } = (await acquireCluster(options, { keep: true })).record;
  progress(
    engine.isPrivate
      ? 'its network is closed; reach it with `npx kubeproof exec -- kubectl get nodes`, given the same flags'
      : `reach it with KUBECONFIG=${kubeconfigOf(name)}`,
  );
}

export function registerClusterCommands(program: Command): void {
  const choice = ['--cluster <name>', "which cluster (default: this project's most recently used)"] as const;
  withStartFlags(program.command('up')).description('start a cluster and keep it, also in CI').action(up);
  program
    .command('load')
    .description('load a local image into the cluster, and print a reference tagged by its content')
    .argument('<image>', 'an image that Docker has')
    .option(...choice)
    .action(load);
  program
    .command('kubeconfig')
    .description("print the path of the cluster's kubeconfig")
    .option(...choice)
    .action(printKubeconfig);
}

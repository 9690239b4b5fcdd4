import type { GenericContainer } from 'testcontainers';
import { buildImage, docker, ensureFixtureImage, pointTestcontainersAt } from '../host/index.js';
import type { NodeProvider } from '../nodes/index.js';
import { resourceOf, runScope } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { loadImage } from './load-image.js';
import { type ClusterAddress, listNodes, runOnNode } from './nodes.js';
import { stateDirOf } from './record.js';
import { ATTACHED_LABEL } from './remove.js';

/** Starts a container on the nodes' Docker network, where pods can reach it. */
async function attach(cluster: ClusterAddress, definition: GenericContainer): ReturnType<NodeProvider['attach']> {
  const [node] = await listNodes(cluster);
  if (!node) throw new SetupError(`${cluster.name} has no nodes`, 'start it again with `kubeproof up`');
  pointTestcontainersAt(cluster.engine);
  const container = await definition
    .withNetworkMode(node.network)
    .withLabels({ [ATTACHED_LABEL]: cluster.name })
    .start();
  const resource = resourceOf(() => container.stop());
  try {
    const format = '{{range .NetworkSettings.Networks}}{{.IPAddress}} {{.GlobalIPv6Address}} {{end}}';
    const { stdout } = await docker(cluster.engine, ['container', 'inspect', '--format', format, container.getId()]);
    return { container, ips: stdout.split(/\s+/).filter(Boolean), ...resource };
  } catch (error) {
    await resource.close();
    throw error;
  }
}

/** Remembers a success. The work belongs to the run, so that a test that ends early does not cut it off for others. */
export function shared<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () =>
    (result ??= runScope()
      .run(work)
      .catch((error: unknown) => {
        result = undefined;
        throw error;
      }));
}

export function kindProvider(cluster: ClusterAddress, stateDir = stateDirOf(cluster.name)): NodeProvider {
  const { engine, name } = cluster;
  const nodes = shared(async () => (await listNodes(cluster)).map(({ name, role }) => ({ name, role })));

  async function checkNode(node: string): Promise<void> {
    const names = (await nodes()).map(({ name }) => name);
    if (!names.includes(node)) throw new SetupError(`${name} has no kind node "${node}"`, `use ${names.join(' or ')}`);
  }

  return {
    stateDir,
    nodes,
    async exec(node, argv, { stdin, signal } = {}) {
      await checkNode(node);
      const result = await runOnNode(engine, node, argv, { input: stdin, signal, check: false });
      // Docker's own failure must not pass for the command's.
      if (
        result.exitCode !== 0 &&
        /^(Error response from daemon|Cannot connect to the Docker|failed to connect to the docker API|error during connect)/.test(
          result.stderr,
        )
      ) {
        throw new Error(`cannot run ${argv[0]} on ${node}: ${result.stderr.trim()}`);
      }
      return result;
    },
    async control(node, action) {
      await checkNode(node);
      const state = (await listNodes(cluster)).find(({ name }) => name === node)?.state;
      // An undo is registered before its act, so it may find nothing to undo.
      if ((action === 'unpause' && state !== 'paused') || (action === 'pause' && state === 'paused')) return;
      await docker(engine, action === 'restart' ? ['restart', '-t', '0', node] : [action, node]);
    },
    loadImage: (image) => loadImage(cluster, image),
    async buildImage(build) {
      const [facts, all] = await Promise.all([buildImage(engine, build), nodes()]);
      return loadImage(cluster, build.name, { facts, nodes: all });
    },
    fixtureImage: shared(async () => {
      const built = await ensureFixtureImage(engine);
      const reference = await loadImage(cluster, built);
      // So that the same name also works for an attached container.
      await docker(engine, ['tag', built, reference]);
      return reference;
    }),
    attach: (container) => attach(cluster, container),
    tool: (tool) => engine.tools.ensure(tool),
  };
}

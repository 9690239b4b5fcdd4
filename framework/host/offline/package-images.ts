// Builds a kind node image and a Node.js image without a registry. Debian's packages are unpacked into root file systems,
// images/node adds the layers that all versions share, and a container run once adds one version's programs. Each tag is
// a hash of the files in images/node, so an image is built again only when they change.
import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cachePath, packagePath, ProgramError } from '../../os/index.js';
import { currentScope } from '../../scope/index.js';
import { messageOf, SetupError } from '../../text/index.js';
import { docker, type Engine, type ImageSource, isAnswering } from '../engine/docker.js';
import { nodeImageOf, PATCH_LABEL } from '../images/node-image.js';
import { contentTag, ensureImage, type ImageFacts, inspectImage } from '../images/store.js';
import { once } from '../once.js';
import {
  adminPath,
  ensureDebianPrograms,
  ensureEnvironment,
  hasEnvironment,
  isDebian,
  offeredVersions,
  runInstaller,
} from './packages.js';

const KUBERNETES_PROGRAMS = 'kubeadm kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy';
const CNI_PLUGINS = 'ptp host-local portmap loopback';

const source = (...parts: string[]): string => packagePath('images/node', ...parts);
const sourceTag = (): string => contentTag([source()]);

const packagedNodeImage = (version: string): string => `kubeproof/node:v${version}-${sourceTag()}`;
const packagedBaseImage = (): string => `kubeproof/nodejs:${contentTag([source('roots')])}`;

/** Runs tasks side by side. The first failure stops the others, and is thrown once they have stopped. */
async function together<T extends unknown[]>(...tasks: { [K in keyof T]: () => Promise<T[K]> }): Promise<T> {
  const scope = currentScope().child('an image build');
  const running = tasks.map((task) => scope.run(task));
  try {
    return (await Promise.all(running)) as T;
  } finally {
    await scope.close();
    await Promise.allSettled(running);
  }
}

async function debianRoot(kind: 'node' | 'etcd' | 'fixture'): Promise<string> {
  const tarball = cachePath('packages', `debian-${contentTag([source('roots')])}`, `${kind}.tar`);
  await once({
    key: `debian-${kind}`,
    title: `unpacking Debian's packages for the ${kind} image`,
    isDone: () => existsSync(tarball),
    async run() {
      // An installer that was orphaned by a kill may still be writing its own draft.
      const draft = `${tarball}.${process.pid}`;
      await mkdir(dirname(tarball), { recursive: true });
      try {
        await runInstaller('bash', [source('roots/debian-root.sh'), kind, draft], {
          env: { PATH: adminPath(), OWN_NODE: process.execPath },
        });
        await rename(draft, tarball);
      } catch (error) {
        await rm(draft, { force: true });
        if (!(error instanceof ProgramError)) throw error;
        throw new SetupError(messageOf(error), "check apt's sources, then run the command again", { cause: error });
      }
    },
  });
  return tarball;
}

const notOffered = (version: string, offered: string[]): SetupError =>
  new SetupError(`conda-forge has no Kubernetes ${version}`, `choose one of ${offered.slice(-12).join(', ')}`);

async function kubernetesPrograms(version: string): Promise<string> {
  const packages = ['server', 'node', 'client'].map((part) => `kubernetes-${part}==${version}`);
  try {
    return await ensureEnvironment(`kubernetes-${version}`, packages);
  } catch (error) {
    const offered = error instanceof SetupError ? await offeredVersions('kubernetes-server') : [];
    if (offered.length === 0 || offered.includes(version)) throw error;
    throw notOffered(version, offered);
  }
}

function checkPlatform(): void {
  if (isDebian() && process.arch === 'x64') return;
  throw new SetupError('images are built from packages only on Debian for x86-64', 'use an official node image');
}

async function examineNode(engine: Engine, version: string): Promise<string | undefined> {
  if ((await isAnswering(engine)) && (await inspectImage(engine, packagedNodeImage(version)))) return undefined;
  checkPlatform();
  if (hasEnvironment(`kubernetes-${version}`)) return undefined;
  const offered = await offeredVersions('kubernetes-server');
  if (offered.length === 0) return `conda-forge, which Kubernetes ${version} would come from, could not be asked`;
  if (!offered.includes(version)) throw notOffered(version, offered);
  return undefined;
}

async function checkMachine(): Promise<void> {
  checkPlatform();
  await ensureDebianPrograms({ mmdebstrap: 'mmdebstrap' });
}

function buildBaseImage(engine: Engine): Promise<ImageFacts> {
  return ensureImage(engine, packagedBaseImage(), 'building the Node.js base image', async () => {
    await checkMachine();
    await docker(engine, ['import', await debianRoot('fixture'), packagedBaseImage()]);
  });
}

async function buildSharedLayers(engine: Engine): Promise<string> {
  const debian = `kubeproof/debian:${contentTag([source('roots')])}`;
  const image = `kubeproof/node-base:${sourceTag()}`;
  await ensureImage(engine, image, 'building the layers that node images share', async () => {
    const importRoot = async (): Promise<unknown> => docker(engine, ['import', await debianRoot('node'), debian]);
    await ensureImage(engine, debian, 'building the Debian image', importRoot);
    await docker(engine, ['build', '--force-rm', '--build-arg', `DEBIAN=${debian}`, '--tag', image, source()]);
  });
  return image;
}

async function gatherParts(engine: Engine, version: string): Promise<{ base: string; files: string[] }> {
  const download = async (): Promise<string[]> => {
    const kubernetes = await kubernetesPrograms(version);
    const addOns = await ensureEnvironment('node-add-ons', ['coredns=1.8.4', 'cni-plugins=1.3.0']);
    return [
      ...KUBERNETES_PROGRAMS.split(' ').map((name) => join(kubernetes, 'bin', name)),
      ...CNI_PLUGINS.split(' ').map((name) => join(addOns, 'lib/cni', name)),
      join(addOns, 'bin/coredns'),
    ];
  };
  const [programs, base, etcd] = await together(
    download,
    () => buildSharedLayers(engine),
    () => debianRoot('etcd'),
    () => buildBaseImage(engine),
  );
  return { base, files: [...programs, etcd, source('add-kubernetes.sh')] };
}

function buildNodeImage(engine: Engine, version: string): Promise<ImageFacts> {
  const image = packagedNodeImage(version);
  return ensureImage(engine, image, `building a node image of Kubernetes ${version} from packages`, async () => {
    await checkMachine();
    const { base, files } = await gatherParts(engine, version);
    const name = `kubeproof-build-${version}`;
    const remove = (): Promise<unknown> => docker(engine, ['rm', '--force', '--volumes', name], { check: false });
    const container = currentScope().defer(`remove ${name}`, remove);
    try {
      await remove();
      const settings = ['--name', name, '--privileged', '--network', 'none', '--mount', 'type=volume,target=/build'];
      await docker(engine, ['create', ...settings, base, 'bash', '/build/add-kubernetes.sh', version]);
      await Promise.all(files.map((file) => docker(engine, ['cp', '--follow-link', file, `${name}:/build/`])));
      const { stdout } = await docker(engine, ['start', '--attach', name]);
      const patch = stdout.trim().split('\n').at(-1);
      const changes = ['ENTRYPOINT ["/usr/local/bin/boot-node"]', 'CMD []', `LABEL ${PATCH_LABEL}="${patch}"`];
      await docker(engine, ['commit', ...changes.flatMap((change) => ['--change', change]), name, image]);
    } finally {
      await container.close();
    }
  });
}

export const packagedImages: ImageSource = {
  ensureNode: async (engine, version) => nodeImageOf(packagedNodeImage(version), await buildNodeImage(engine, version)),
  examineNode,
  base: packagedBaseImage,
  ensureBase: buildBaseImage,
  hasRegistry: false,
};

import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, readFile, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cachePath, runProgram } from '../../os/index.js';
import { indent, SetupError } from '../../text/index.js';
import type { Engine, ToolSource } from '../engine/docker.js';
import { once } from '../once.js';
import { checksums, newerKind, type ToolName, toolVersions } from '../versions.js';
import { findOnPath } from './path-lookup.js';

export interface Release {
  name: string;
  url: string;
  /** Where none is pinned, the publisher's `.sha256sum` file beside the download gives it. */
  sha256?: string;
  /** The program's path inside the download, if that is an archive. */
  member?: string;
}

export function releaseOf(name: ToolName, os: string, nodeArch: string, wanted: string = toolVersions[name]): Release {
  const arch = nodeArch === 'x64' ? 'amd64' : nodeArch;
  const platform = `${os}-${arch}`;
  const version = `v${wanted}`;
  const sha256 = checksums[name][platform];
  if (!sha256) throw new SetupError(`there is no pinned download of ${name} for ${platform}`, `put ${name} on PATH`);
  const place = {
    kind: { url: `https://github.com/kubernetes-sigs/kind/releases/download/${version}/kind-${platform}` },
    kubectl: { url: `https://dl.k8s.io/release/${version}/bin/${os}/${arch}/kubectl` },
    helm: { url: `https://get.helm.sh/helm-${version}-${platform}.tar.gz`, member: `${platform}/helm` },
  }[name];
  return { name, ...(wanted === toolVersions[name] && { sha256 }), ...place };
}

/** Puts the program at `path` only once its checksum has matched. */
export async function download({ name, url, sha256, member }: Release, path: string): Promise<void> {
  const draft = join(dirname(path), 'draft');
  const file = join(draft, 'download');
  await mkdir(draft, { recursive: true });
  async function fetchFile(from: string): Promise<Buffer> {
    // Unlike Node's fetch, curl honours proxy settings and the system's certificates.
    const args = ['-fsSL', '--retry', '3', '--connect-timeout', '20', '--speed-time', '60', '--output', file, from];
    const { exitCode, stderr } = await runProgram('curl', args, { check: false });
    if (exitCode === 0) return readFile(file);
    throw new SetupError(`${from} could not be downloaded:\n${indent(stderr.trim())}`, `put ${name} on PATH`);
  }
  try {
    const expected = sha256 ?? (await fetchFile(`${url}.sha256sum`)).toString().slice(0, 64);
    const actual = createHash('sha256')
      .update(await fetchFile(url))
      .digest('hex');
    if (actual !== expected) {
      const wanted = sha256 ? `the pinned ${sha256}` : 'the one published with it';
      throw new SetupError(`${url} has the SHA-256 ${actual}, not ${wanted}`, `put ${name} on PATH`);
    }
    if (member) await (await import('tar')).extract({ file, cwd: draft }, [member]);
    const program = member ? join(draft, member) : file;
    await chmod(program, 0o755);
    await rename(program, path);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

const downloadPath = (name: ToolName, version: string = toolVersions[name]): string =>
  cachePath('tools', `${name}-${version}`, name);

async function ensureDownload(name: ToolName, version: string): Promise<string> {
  const path = downloadPath(name, version);
  await once({
    key: `download-${name}`,
    title: `downloading ${name} ${version}`,
    isDone: () => existsSync(path),
    run: () => download(releaseOf(name, process.platform, process.arch, version), path),
  });
  return path;
}

/** From PATH, or else downloaded from the publisher. */
export const releasedTools: ToolSource = {
  find: (name) => findOnPath(name) ?? (existsSync(downloadPath(name)) ? downloadPath(name) : undefined),
  ensure: async (name) => findOnPath(name) ?? (await ensureDownload(name, toolVersions[name])),
  checkCanInstall(name) {
    releaseOf(name, process.platform, process.arch);
    if (!findOnPath('curl'))
      throw new SetupError(`${name} cannot be fetched without curl`, `put curl or ${name} on PATH`);
  },
  ensureNewerKind: () => ensureDownload('kind', newerKind),
};

/** A cluster that is named by its context needs no engine. */
export const toolsOf = (engine: Engine | undefined): ToolSource => engine?.tools ?? releasedTools;

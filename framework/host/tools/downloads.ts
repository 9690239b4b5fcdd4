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
  sha256: string;
  /** The program's path inside the download, if that is an archive. */
  member?: string;
}

export function releaseOf(name: ToolName, os: string, nodeArch: string, wanted: string = toolVersions[name]): Release {
  const arch = nodeArch === 'x64' ? 'amd64' : nodeArch;
  const platform = `${os}-${arch}`;
  const version = `v${wanted}`;
  const sha256 = checksums[`${name} ${wanted}`]?.[platform];
  if (!sha256) throw new SetupError(`there is no pinned download of ${name} for ${platform}`, `put ${name} on PATH`);
  const place = {
    kind: { url: `https://github.com/kubernetes-sigs/kind/releases/download/${version}/kind-${platform}` },
    kubectl: { url: `https://dl.k8s.io/release/${version}/bin/${os}/${arch}/kubectl` },
    helm: { url: `https://get.helm.sh/helm-${version}-${platform}.tar.gz`, member: `${platform}/helm` },
  }[name];
  return { name, sha256, ...place };
}

/** Puts the program at `path` only once its checksum has matched. */
export async function download({ name, url, sha256, member }: Release, path: string): Promise<void> {
  const draft = join(dirname(path), 'draft');
  const file = join(draft, 'download');
  await mkdir(draft, { recursive: true });
  try {
    // Unlike Node's fetch, curl honours proxy settings and the system's certificates.
    const args = ['-fsSL', '--retry', '3', '--connect-timeout', '20', '--speed-time', '60', '--output', file, url];
    const { exitCode, stderr } = await runProgram('curl', args, { check: false });
    const fix = `put ${name} on PATH`;
    if (exitCode !== 0) throw new SetupError(`${url} could not be downloaded:\n${indent(stderr.trim())}`, fix);
    const actual = createHash('sha256')
      .update(await readFile(file))
      .digest('hex');
    if (actual !== sha256) throw new SetupError(`${url} has the SHA-256 ${actual}, not the pinned ${sha256}`, fix);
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

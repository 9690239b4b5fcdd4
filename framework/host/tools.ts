import { existsSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { cachePath } from '../os/index.js';
import { ensureEnvironment, environmentPath, hasEnvironment } from './conda.js';
import { download, releaseOf } from './downloads.js';
import type { Engine } from './engine.js';
import { once } from './once.js';
import { findOnPath } from './path-lookup.js';
import { toolVersions } from './versions.js';

export type ToolName = keyof typeof toolVersions;

export const toolNames = Object.keys(toolVersions) as ToolName[];

export const packagedTools = `tools-${Object.values(toolVersions).join('-')}`;

const packagedPath = (name: ToolName): string => join(environmentPath(packagedTools), 'tools', name);
const downloadPath = (name: ToolName): string => cachePath('tools', `${name}-${toolVersions[name]}`, name);

// A folder with only these three can go on PATH without hiding any other program.
async function linkTools(environment: string): Promise<void> {
  await mkdir(join(environment, 'tools'));
  for (const name of toolNames) await symlink(join('..', 'bin', name), packagedPath(name));
}

/** Where the tool is, if it needs no installing. */
export function findTool(name: ToolName, engine: Engine | undefined): string | undefined {
  if (engine?.isPrivate) return hasEnvironment(packagedTools) ? packagedPath(name) : undefined;
  return findOnPath(name) ?? (existsSync(downloadPath(name)) ? downloadPath(name) : undefined);
}

/** The tool's path: from packages on the private engine, else from PATH, else downloaded. */
export async function ensureTool(name: ToolName, engine: Engine | undefined): Promise<string> {
  const found = findTool(name, engine);
  if (found) return found;
  if (engine?.isPrivate) {
    const { kind, kubectl, helm } = toolVersions;
    const packages = [`kubernetes-kind=${kind}`, `kubernetes-client=${kubectl}`, `kubernetes-helm=${helm}`];
    await ensureEnvironment(packagedTools, packages, linkTools);
    return packagedPath(name);
  }
  const path = downloadPath(name);
  await once({
    key: `download-${name}`,
    title: `downloading ${name} ${toolVersions[name]}`,
    isDone: () => existsSync(path),
    run: () => download(releaseOf(name, process.platform, process.arch), path),
  });
  return path;
}

// Which files of a project are its source, as opposed to what tools, editors and test runs leave among them.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { variable } from './environment.js';
import { type Listing, listFiles } from './fingerprint.js';
import { cachePath } from './paths.js';

const TOOL_FOLDER = /^(\..*|node_modules|coverage|__pycache__)$/;
const SCRATCH_FILE =
  /^(\.#|#|\._|\.DS_Store$|4913$|\.goutputstream|sed\w{6}$)|(~|\.sw[a-px]|\.kate-swp|\.crswap|___jb_\w+___|\.tsbuildinfo)$|\.tmp($|\.\d)|\.timestamp-\d/;
// Further down, `spec` is as likely to hold the types of a custom resource.
const TEST_FOLDER = /(^|\/)(tests?|__tests__|e2e|cluster-tests)$|^spec$/;

export const isScratchFile = (path: string): boolean => SCRATCH_FILE.test(basename(path));
/** A log in a folder that is copied or installed may be a sample, but one among the source is output. */
export const isNoSourceFile = (path: string): boolean => isScratchFile(path) || path.endsWith('.log');
export const isTestFile = (path: string): boolean => /\.(test|spec|e2e)\.[cm]?[jt]sx?$/.test(path);
export const isTest = (path: string, isFolder: boolean): boolean =>
  isFolder ? TEST_FOLDER.test(path) : isTestFile(path);

/** What tools, editors and test runs leave, as far as its absolute path tells. */
export function isOutput(path: string, isFolder: boolean, artifacts = variable('ARTIFACTS')): boolean {
  if (isFolder ? TOOL_FOLDER.test(basename(path)) : isNoSourceFile(path)) return true;
  return [artifacts, cachePath()].includes(path);
}

/** None without git. */
function ignoredByGit(cwd: string): Set<string> {
  const git = (...args: string[]) => spawnSync('git', args, { cwd, encoding: 'utf8', maxBuffer: Infinity });
  const list = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
  let listed = git(...list);
  // A new project has a .gitignore before it has a repository, and git reads one only for a repository.
  if (listed.status !== 0 && existsSync(join(cwd, '.gitignore'))) {
    const empty = cachePath('empty.git');
    if (!existsSync(empty)) git('init', '--bare', empty);
    listed = git(`--git-dir=${empty}`, '--work-tree=.', ...list);
  }
  return new Set(listed.stdout?.split('\0').map((name) => name.replace(/\/$/, '')));
}

export interface SourceOptions {
  byTime?: boolean;
  artifacts?: string;
  /** Is asked about what would be listed or entered otherwise. */
  leavesOut?: (path: string, isFolder: boolean) => boolean;
}

/** The source files in a folder and below it. */
export function listSources(root: string, options: SourceOptions = {}): Listing {
  const { byTime, artifacts, leavesOut } = options;
  const ignored = ignoredByGit(root);
  return listFiles(root, {
    byTime,
    followsLinks: true,
    leavesOut(path, isFolder) {
      if (isOutput(join(root, path), isFolder, artifacts) || ignored.has(path)) return true;
      return leavesOut?.(path, isFolder) || (isFolder && 'itself');
    },
  });
}

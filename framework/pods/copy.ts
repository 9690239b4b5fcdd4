// Copies run `tar` in the container, as `kubectl cp` does. Files keep their permissions but for setuid and setgid, and
// belong to whoever unpacks them. What comes from a pod is not trusted: it is unpacked apart from its destination, and
// only files and folders are taken from it.
import { existsSync } from 'node:fs';
import { cp, readdir, realpath, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { ReadEntry } from 'tar';
import { hasErrorCode, makeTempFolder, noteFiles } from '../os/index.js';
import { SetupError, terminalText, unless } from '../text/index.js';
import { execForBytes, type ExecOptions, type ExecTarget } from './exec.js';
import { PodError } from './pod-target.js';

/** The options of `copyTo` and `copyFrom`. */
export type CopyOptions = Omit<ExecOptions, 'stdin'>;

const SET_ID_BITS = 0o6000;
const TAKEN_FROM_PODS = ['File', 'OldFile', 'ContiguousFile', 'Link', 'Directory'];
// GNU tar exits 1 after these with a sound archive. BusyBox's exits 1 for every error, so the code alone says nothing.
const HARMLESS = /: (file changed as we read it|File removed before we read it|socket ignored)$/;

/** Makes `podPath` a copy of the local file or folder. The container needs `tar`, `mkdir` and `test`. */
export async function copyTo(
  target: ExecTarget,
  localPath: string,
  podPath: string,
  options: CopyOptions = {},
): Promise<void> {
  const source = await realpath(localPath).catch((cause: unknown) => {
    if (!hasErrorCode(cause, 'ENOENT') && !hasErrorCode(cause, 'ENOTDIR')) throw cause;
    throw new SetupError(`cannot copy ${localPath}: there is no such file or folder`, undefined, { cause });
  });
  noteFiles(source);
  const isFolder = (await stat(source)).isDirectory();
  const goesInside =
    podPath.endsWith('/') || (!isFolder && podPath !== '' && (await isFolderInPod(target, podPath, options)));
  const { folder, name } = split(goesInside ? `${podPath}/${basename(localPath)}` : podPath);
  const top = `./${basename(source)}`;
  const tar = await import('tar');
  const archive = tar.create(
    {
      cwd: dirname(source),
      noDirRecurse: true,
      // node-tar's `portable` would leave out the same, but it also changes the permissions. Without `nlink` each hard
      // link is a file of its own, and does not point to a name from before the renaming.
      filter(_, stats) {
        const local = { dev: undefined, ino: undefined, nlink: undefined, atime: undefined, ctime: undefined };
        return Boolean(Object.assign(stats, local, { uid: 0, gid: 0, mode: (stats.mode ?? 0) & ~SET_ID_BITS }));
      },
      onWriteEntry: (entry) => void (entry.path = `./${name}${entry.path.slice(top.length)}`),
    },
    isFolder ? await leavesOf(dirname(source), top) : [top],
  );
  const stdin = await buffer(archive);
  await run(target, ['mkdir', '-p', folder], options);
  await run(target, ['tar', '-xmf', '-', '-C', folder], { ...options, stdin });
}

async function isFolderInPod(target: ExecTarget, podPath: string, options: CopyOptions): Promise<boolean> {
  const unlessImageLacksIt = unless((error) => error instanceof PodError && error.code === 'CannotRun');
  return (await execForBytes(target, ['test', '-d', podPath], options).catch(unlessImageLacksIt))?.exitCode === 0;
}

/** An entry for a folder would set its mode, which fails on a volume that is root's. So only empty ones get one. */
async function leavesOf(root: string, folder: string): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true });
  const leaves = entries.map(async (entry) => {
    const path = `${folder}/${entry.name}`;
    return entry.isDirectory() ? leavesOf(root, path) : [path];
  });
  return entries.length > 0 ? (await Promise.all(leaves)).flat() : [folder];
}

/** Makes `localPath` a copy of the pod's file or folder. Links are followed, as a mounted ConfigMap consists of them. */
export async function copyFrom(
  target: ExecTarget,
  podPath: string,
  localPath: string,
  options: CopyOptions = {},
): Promise<void> {
  const { folder, name } = split(podPath);
  const archive = await run(target, ['tar', '-chf', '-', '-C', folder, `./${name}`], options, HARMLESS);
  const tar = await import('tar');
  const staging = makeTempFolder();
  try {
    await new Promise((resolve, reject) => {
      const filter = (_: string, given: object): boolean => {
        const entry = given as ReadEntry;
        // Its new owner must be able to read it, if only to move it into place.
        entry.mode = ((entry.mode ?? 0o644) & 0o777) | 0o400;
        return TAKEN_FROM_PODS.includes(entry.type);
      };
      const unpack = tar.extract({ cwd: staging, strict: true, preserveOwner: false, filter });
      unpack.on('close', resolve).on('error', reject).end(archive);
    }).catch((cause: unknown) => {
      // An archive with no entries is one that tar does not recognise.
      if (archive.some(Boolean)) throw cause;
    });
    if (!existsSync(join(staging, name)))
      throw new PodError('CopyFailed', `copy failed: ${podPath} in pod ${target.name} leads to no file or folder`);
    const destination = localPath.endsWith('/') ? join(localPath, name) : localPath;
    const resolved = await realpath(destination).catch(() => destination);
    await cp(join(staging, name), resolved, { recursive: true }).catch((cause: unknown) => {
      if (hasErrorCode(cause, 'ERR_FS_CP_DIR_TO_NON_DIR'))
        throw new SetupError(`${podPath} is a folder, and ${destination} a file`, 'give another path', { cause });
      if (!hasErrorCode(cause, 'ERR_FS_CP_NON_DIR_TO_DIR')) throw cause;
      throw new SetupError(`${podPath} is a file, and ${destination} a folder`, 'end it with / to copy into it', {
        cause,
      });
    });
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** A relative path starts at the container's working directory. */
function split(podPath: string): { folder: string; name: string } {
  const { dir, base } = posix.parse(posix.normalize(podPath));
  if (!podPath || !base || base === '..') {
    throw new SetupError(`"${podPath}" does not name a file or folder in the pod`, 'give a path such as /tmp/data');
  }
  return { folder: posix.isAbsolute(dir) ? dir : `./${dir}`, name: base };
}

async function run(target: ExecTarget, argv: string[], options: ExecOptions, harmless?: RegExp): Promise<Buffer> {
  const { stdout, stderr, exitCode } = await execForBytes(target, argv, options);
  const complaints = stderr.trim().split('\n');
  if (exitCode === 0 || (exitCode === 1 && complaints.every((line) => harmless?.test(line)))) return stdout;
  throw new PodError(
    'CopyFailed',
    `copy failed: ${argv.join(' ')} in pod ${target.name} exited ${exitCode}: ${terminalText(stderr.trim())}`,
  );
}

import { cp, mkdtemp, realpath, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { hasErrorCode } from '../os/index.js';
import { SetupError } from '../text/index.js';
import { execForBytes, type ExecOptions, type ExecTarget } from './exec.js';

export type CopyOptions = Omit<ExecOptions, 'stdin'>;

/** Makes `podPath` a copy of the local file or folder. The container needs `tar` and `mkdir`. */
export async function copyTo(
  target: ExecTarget,
  localPath: string,
  podPath: string,
  options: CopyOptions = {},
): Promise<void> {
  const { folder, name } = split(podPath.endsWith('/') ? podPath + basename(localPath) : podPath);
  await stat(localPath).catch((cause: unknown) => {
    throw new SetupError(`cannot copy ${localPath}: there is no such file or folder`, undefined, { cause });
  });
  const source = await realpath(localPath);
  const top = `./${basename(source)}`;
  const tar = await import('tar');
  const archive = tar.create(
    {
      cwd: dirname(source),
      portable: true,
      // Hard links would keep the old name, so each is stored as a file of its own.
      filter: (_, stats) => Boolean(Object.assign(stats, { nlink: 1 })),
      onWriteEntry: (entry) => void (entry.path = `./${name}${entry.path.slice(top.length)}`),
    },
    [top],
  );
  const stdin = await buffer(archive);
  await run(target, ['mkdir', '-p', folder], options);
  await run(target, ['tar', '-xmf', '-', '-C', folder], { ...options, stdin });
}

/** Makes `localPath` a copy of the pod's file or folder. Links are followed, as a mounted ConfigMap consists of them. */
export async function copyFrom(
  target: ExecTarget,
  podPath: string,
  localPath: string,
  options: CopyOptions = {},
): Promise<void> {
  const { folder, name } = split(podPath);
  const archive = await run(target, ['tar', '-chf', '-', '-C', folder, `./${name}`], options);
  const tar = await import('tar');
  // Unpacked apart, so that the archive can reach nothing but the path that was asked for.
  const staging = await mkdtemp(join(tmpdir(), 'kubeproof-copy-'));
  try {
    await new Promise((resolve, reject) => {
      const filter = (_: string, entry: object) => !('type' in entry && entry.type === 'SymbolicLink');
      const unpack = tar.extract({ cwd: staging, strict: true, preserveOwner: false, filter });
      unpack.on('close', resolve).on('error', reject).end(archive);
    });
    const destination = localPath.endsWith('/') ? join(localPath, name) : localPath;
    await cp(join(staging, name), destination, { recursive: true }).catch((cause: unknown) => {
      if (!hasErrorCode(cause, 'ERR_FS_CP_NON_DIR_TO_DIR')) throw cause;
      throw new SetupError(`${podPath} is a file, and ${destination} a folder`, 'end it with / to copy into it', {
        cause,
      });
    });
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

function split(podPath: string): { folder: string; name: string } {
  const { dir, base } = posix.parse(posix.normalize(podPath));
  if (!posix.isAbsolute(podPath) || !base) {
    throw new SetupError(
      `"${podPath}" does not name a file or folder in the pod`,
      'give an absolute path, such as /tmp/data',
    );
  }
  return { folder: dir, name: base };
}

async function run(target: ExecTarget, argv: string[], options: ExecOptions): Promise<Buffer> {
  const { stdout, stderr, exitCode } = await execForBytes(target, argv, options);
  if (exitCode === 0) return stdout;
  throw new Error(`copy failed: ${argv.join(' ')} in pod ${target.name} exited ${exitCode}: ${stderr.trim()}`);
}

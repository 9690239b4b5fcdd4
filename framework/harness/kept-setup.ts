// Keeps `setup` between runs, for --watch and --reuse-setup alike. The setup process of workers.ts holds it, but belongs
// to a project and a cluster instead of to one runner. So what `setup` started goes on running, and its undos have a
// live owner, which every other run and release leaves alone and recovers after a kill. Its folder has, besides the
// files that workers.ts lists:
//
//   setup.json   the record, with the socket on which the process says whether it is stale
//   log          its output, which each command that uses it copies to its own
//   ID.command   a command that wants it. The process undoes `setup` and ends once none is alive,
//   stays        unless --reuse-setup has asked it to stay
//
// Under the lock `turn`, one command at a time checks or replaces it. A run holds the lock `runs` shared, and whoever
// replaces the setup takes that alone. A run with a `setup` of its own does both too, so two are never installed at once.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { readKubeconfig } from '../api/index.js';
import type { Launch } from '../host/index.js';
import { projectFolder } from '../kind/index.js';
import { type CommandRunner, findConfig } from '../launch/index.js';
import { cachePath, holdLock, isAlive, type ProcessId, processOf, thisProcess, variables } from '../os/index.js';
import { namesIn, withLock, writeFileAtomically } from '../os/index.js';
import { abortable, currentScope, type Resource, runId, runScope } from '../scope/index.js';
import { formatDuration, progress } from '../text/index.js';
import { comparable, type Environment } from './setup-inputs.js';
import { readRecord, type SetupRecord, setupArguments, withoutWorkerMarks } from './workers.js';

/** With an environment it asks for the whole check, and without one only for the files and images that have changed. */
export interface Question {
  environment?: Environment;
}

const POLL_INTERVAL = 50;
const QUIET_TIME = 15_000;

/** A cluster goes by its address, since one command may know it by its name and another by a kubeconfig. */
export function keptSetupFolder(server: string): string {
  const config = findConfig(process.cwd());
  const key = JSON.stringify([server, config ? dirname(config) : projectFolder()]);
  return cachePath('setups', createHash('sha256').update(key).digest('hex').slice(0, 16));
}

export const keptRecordPath = (folder: string): string => join(folder, 'setup.json');
const recordIn = (folder: string): SetupRecord | undefined => readRecord(keptRecordPath(folder));
const lockOf = (folder: string, name: string): string => cachePath('locks', `setup-${basename(folder)}-${name}`);
const pause = (): Promise<void> => sleep(POLL_INTERVAL, undefined, { signal: currentScope().signal });

function commandsIn(folder: string): ProcessId[] {
  return namesIn(folder)
    .filter((name) => name.endsWith('.command'))
    .flatMap((name) => readRecord(join(folder, name))?.owner ?? [])
    .filter(isAlive);
}

export const isWanted = (folder: string): boolean => existsSync(join(folder, 'stays')) || commandsIn(folder).length > 0;

const inTurn = <T>(folder: string, work: () => Promise<T>): Promise<T> =>
  withLock(lockOf(folder, 'turn'), { waitingFor: "another command's setup" }, work);

const alone = <T>(folder: string, work: () => Promise<T>): Promise<T> =>
  withLock(lockOf(folder, 'runs'), { waitingFor: 'the other runs that use this setup to end' }, work);

async function holdForRun(folder: string): Promise<Resource> {
  const lock = await holdLock(lockOf(folder, 'runs'), 'shared');
  return currentScope().defer('let the setup be replaced', () => lock.close());
}

/** Waits for the setup process to end. Resolves with what it could not undo. */
async function awaitEnd(folder: string, isWaiting = () => true): Promise<Error | undefined> {
  const owner = recordIn(folder)?.owner;
  for (let waited = 0; owner && isAlive(owner) && isWaiting(); waited += POLL_INTERVAL) {
    if (waited === QUIET_TIME) progress(`waiting for process ${owner.pid} to undo the setup`);
    await pause();
  }
  const undoError = recordIn(folder)?.undoError;
  return undoError ? new Error(`setup could not be undone: ${undoError}`) : undefined;
}

/** Resolves with whether it undid a setup. What a dead process left is undone when the cluster is next opened. */
async function undo(folder: string): Promise<boolean> {
  const record = recordIn(folder);
  const wasInPlace = !!record?.hasSetup && isAlive(record.owner);
  if (record) writeFileSync(join(folder, 'end'), '');
  const failure = await awaitEnd(folder);
  if (failure) progress(failure.message);
  for (const name of namesIn(folder)) {
    const path = join(folder, name);
    const owner = name.endsWith('.command') ? readRecord(path)?.owner : undefined;
    const isInUse = name === 'log' || name.endsWith('.tmp') || (owner && isAlive(owner));
    if (!isInUse) rmSync(path, { recursive: true, force: true });
  }
  return wasInPlace && !failure;
}

/** For a run that keeps no setup. If it has one of its own, no other can start until the current scope has ended. */
export async function displaceKeptSetup(server: string, hasSetup: boolean): Promise<void> {
  const folder = keptSetupFolder(server);
  if (!hasSetup && !recordIn(folder)) return;
  await inTurn(folder, async () => {
    const record = recordIn(folder);
    if (record && isAlive(record.owner)) progress('undoing the setup that was kept, since this run does not reuse it');
    if (record) await alone(folder, () => undo(folder));
    if (hasSetup) await holdForRun(folder);
  });
}

/** A command's hold on the setup of its project and cluster. */
export class KeptSetup {
  /** Under --keep, after a failure: the setup's objects stay in the cluster when its process ends. */
  leavesObjects = false;
  /** What the tests need in their environment to use it. */
  readonly env: Record<string, string>;

  private readonly launch: Launch;
  private readonly folder: string;
  private readonly leaving: Resource;
  private shown: number;
  private failure: Error | undefined;

  constructor(
    private readonly cluster: CommandRunner,
    /** Whether the setup outlasts this command. */
    private readonly stays: boolean,
  ) {
    this.launch = cluster.launch([]);
    this.folder = keptSetupFolder(readKubeconfig({ kubeconfig: this.launch.env.KUBECONFIG }).cluster.server);
    this.env = variables({ SETUP: this.folder });
    this.shown = this.logSize();
    const copying = setInterval(() => this.showOutput(), 2 * POLL_INTERVAL).unref();
    this.leaving = runScope().defer('leave the setup', () => this.leave().finally(() => clearInterval(copying)));
  }

  /** Resolves once a setup that is not stale has passed or failed. It is not replaced until `release` is closed. */
  async prepare(): Promise<{ record: SetupRecord | undefined; release: Resource }> {
    const { folder } = this;
    await writeFileAtomically(this.mark, JSON.stringify({ version: 1, owner: thisProcess(), cwd: process.cwd() }));
    return inTurn(folder, async () => {
      const kept = recordIn(folder);
      const reason = kept && (await this.whyStale(kept));
      if (kept?.hasSetup && !reason) {
        progress(`reusing the setup from ${formatDuration(Date.now() - (kept.startedAt ?? 0))} ago`);
      } else if (reason && kept.hasSetup !== false) progress(`running setup again, since ${reason}`);
      if (!kept || reason) await alone(folder, () => this.replace());
      const record = recordIn(folder);
      if (this.stays && record?.hasSetup && record.address && !record.error) writeFileSync(join(folder, 'stays'), '');
      else rmSync(join(folder, 'stays'), { force: true });
      this.showOutput();
      return { record, release: await holdForRun(folder) };
    });
  }

  /** The files and images that `setup` used and that have changed since. */
  async findChanges(): Promise<string[]> {
    return (await this.ask(recordIn(this.folder), {})) ?? [];
  }

  /** Undoes the setup, unless it stays or another command has it. Resolves with what could not be undone. */
  async close(): Promise<Error | undefined> {
    await this.leaving.close();
    return this.failure;
  }

  private get mark(): string {
    return join(this.folder, `${runId}.command`);
  }

  /** Undefined if no process answers. */
  private async ask(record: SetupRecord | undefined, question: Question): Promise<string[] | undefined> {
    if (!record?.address) return undefined;
    const { signal } = currentScope();
    const socket = connect({ path: record.address }).end(JSON.stringify(question));
    const answer = await abortable(
      json(socket).catch(() => undefined),
      signal,
    ).finally(() => socket.destroy());
    return answer as string[] | undefined;
  }

  private async whyStale(record: SetupRecord): Promise<string | undefined> {
    const answer = await this.ask(record, { environment: comparable({ ...process.env, ...this.launch.env }) });
    if (!answer) return 'the process that held it has ended';
    return answer[0] ?? (record.error && 'it failed');
  }

  private async replace(): Promise<void> {
    const { folder } = this;
    await undo(folder);
    this.showOutput();
    mkdirSync(folder, { recursive: true });
    const path = keptRecordPath(folder);
    const order = { path, runner: thisProcess(), options: {}, isKept: true };
    const { file, args, env } = this.cluster.launch([process.execPath, ...setupArguments(order)]);
    const log = openSync(join(folder, 'log'), 'w', 0o600);
    this.shown = 0;
    const options = { env: { ...withoutWorkerMarks(), ...env, ...variables({ SETUP: '' }) }, detached: true };
    const child = spawn(file, args, { ...options, stdio: ['pipe', log, log] });
    closeSync(log);
    child.unref();
    const owner = processOf(child.pid as number);
    const record: SetupRecord = { version: 1, owner, cwd: process.cwd() };
    await writeFileAtomically(path, JSON.stringify(record)).finally(() => child.stdin?.end());
    while (!recordIn(folder)?.namespaces && isAlive(owner)) await pause();
  }

  private async leave(): Promise<void> {
    const { folder } = this;
    const record = recordIn(folder);
    const isLast = !existsSync(join(folder, 'stays')) && commandsIn(folder).length <= 1;
    if (record && isLast && this.leavesObjects) writeFileSync(join(folder, 'kept'), '');
    rmSync(this.mark, { force: true });
    if (!record) return;
    if (!isAlive(record.owner)) {
      if (record.hasSetup && !record.undoError)
        progress("the setup's process has ended; the next run undoes what it left");
    } else if (this.stays && existsSync(join(folder, 'stays'))) {
      progress('the setup stays for --reuse-setup; a run without that flag undoes it, as does `kubeproof down`');
    } else if (isLast && record.hasSetup && !this.leavesObjects) progress('undoing the setup');
    this.failure = await awaitEnd(folder, () => !isWanted(folder));
    this.showOutput();
    if (!this.failure) return;
    progress(this.failure.message);
    rmSync(keptRecordPath(folder), { force: true });
  }

  private logSize(): number {
    return statSync(join(this.folder, 'log'), { throwIfNoEntry: false })?.size ?? 0;
  }

  private showOutput(): void {
    if (this.logSize() === this.shown) return;
    const log = readFileSync(join(this.folder, 'log'));
    process.stderr.write(log.subarray(log.length < this.shown ? 0 : this.shown));
    this.shown = log.length;
  }
}

const allFolders = (): string[] => namesIn(cachePath('setups')).map((name) => cachePath('setups', name));

/** For `kubeproof status`: the setups that are kept in a cluster, in words. */
export function describeKeptSetups(stateDir: string): string[] {
  return allFolders().flatMap((folder) => {
    const record = recordIn(folder);
    if (record?.stateDir !== stateDir || !record.hasSetup || !isAlive(record.owner)) return [];
    const until = existsSync(join(folder, 'stays'))
      ? 'a run without --reuse-setup, or `kubeproof down`'
      : `process ${commandsIn(folder)[0]?.pid ?? record.owner.pid} ends`;
    const age = formatDuration(Date.now() - (record.startedAt ?? 0));
    return `of ${record.cwd}, from ${age} ago, in process ${record.owner.pid}, until ${until}`;
  });
}

/** For `kubeproof down`: undoes this project's kept setups, or all, but for those that a command is using. */
export async function undoKeptSetups({ all = false }: { all?: boolean }): Promise<void> {
  for (const folder of allFolders()) {
    const record = recordIn(folder);
    if (record && !all && record.project !== projectFolder()) continue;
    const [user] = commandsIn(folder);
    if (user && record?.hasSetup) progress(`the setup of ${record.cwd} stays, since process ${user.pid} is using it`);
    if (user) continue;
    const isUndone = await inTurn(folder, () => undo(folder));
    if (commandsIn(folder).length === 0) rmSync(folder, { recursive: true, force: true });
    if (isUndone) progress(`undid the setup of ${record?.cwd}`);
  }
}

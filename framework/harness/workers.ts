// Most runners give each test file a process, or a module graph, of its own, and none of those lasts as long as the
// run. So the first worker starts one more process, setup-process.ts, which holds the cluster, runs `setup`, and undoes
// it when the runner has exited or says that the tests are over. They talk through a folder named after the runner's
// main process:
//
//   HASH.json    the setup process of one cluster and config file, and how `setup` went
//   HASH.lock    held while that process is started
//   users.lock   shared by the workers, so that `setup` is undone after what they made
//   ID.worker    a worker's run label, by which its namespaces are found
//   kept, failed, down, end   a test failed under --keep; one failed; the cluster died; the tests are over
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, unlinkSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { dirname, join, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import type { ClusterOptions } from '../launch/index.js';
import { cachePath, hasErrorCode, holdLock, isAlive, packagePath, type ProcessId, processOf } from '../os/index.js';
import {
  joinProcesses,
  namesIn,
  readStoredFile,
  thisProcess,
  variable,
  variables,
  writeFileAtomically,
} from '../os/index.js';
import { currentScope, runId, runnerPid, WORKER_MARKS } from '../scope/index.js';
import { SetupError } from '../text/index.js';

export interface SetupRecord {
  version: 1;
  owner: ProcessId;
  cwd: string;
  /** Present once `setup` has ended. */
  namespaces?: string[];
  /** Where the host processes of `setup` are served. */
  processes?: string;
  error?: Pick<Error, 'name' | 'message' | 'stack'>;
  undoError?: string;
  /** The variables that `setup` has set, for the tests. */
  env?: Record<string, string | undefined>;
  // The rest is for a setup that is kept between runs.
  address?: string;
  project?: string;
  stateDir?: string;
  startedAt?: number;
  hasSetup?: boolean;
  /** The config file's, as JSON. */
  clusterOptions?: string;
}

/** The setup process's one argument. */
export interface SetupOrder {
  path: string;
  runner: ProcessId;
  options: ClusterOptions;
  /** Whether it outlasts the runner, as kept-setup.ts describes. */
  isKept?: boolean;
}

/** `runner` is its main process, if this is only one of its workers. An adapter that knows better sets it. */
export const thisRun = { runner: runnerPid };

const POLL_INTERVAL = 50;
const format = { name: 'record of setup', version: 1, schema: v.object({ cwd: v.string() }), fix: 'remove it' };

const hash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 16);
const runsFolder = (): string => cachePath('runs', hash(thisProcess().host));
const folderOf = (pid: number): string => join(runsFolder(), `${pid}-${hash(processOf(pid).started)}`);
export const readRecord = (path: string): SetupRecord | undefined => readStoredFile<SetupRecord>(path, format);

/** Leaves a file for the other processes of the run, and returns the text of whoever left it first. */
export function leaveMark(runner: number, name: string, text = ''): string {
  const path = join(folderOf(runner), name);
  mkdirSync(folderOf(runner), { recursive: true });
  try {
    writeFileSync(path, text, { flag: 'wx' });
  } catch (error) {
    if (!hasErrorCode(error, 'EEXIST')) throw error;
  }
  return readFileSync(path, 'utf8');
}

export const hasMark = (runner: number, name: string): boolean => existsSync(join(folderOf(runner), name));

/** Hands a worker's own failure to clean up to the reporter that attends the run. */
export function leaveFailure(runner: number, undoError: string): void {
  const record: SetupRecord = { version: 1, owner: thisProcess(), cwd: process.cwd(), undoError };
  leaveMark(runner, `${runId}.json`, JSON.stringify(record));
}

/** Resolves with the record once `isDone`, or once its process has died. */
async function follow(path: string, isDone: (record: SetupRecord) => unknown): Promise<SetupRecord | undefined> {
  for (let record; (record = readRecord(path)) && !isDone(record) && isAlive(record.owner);) await sleep(POLL_INTERVAL);
  return readRecord(path);
}

export const withoutWorkerMarks = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !WORKER_MARKS.includes(name)));

export const setupArguments = (order: SetupOrder): string[] => [
  '--enable-source-maps',
  packagePath('dist/framework/harness/setup-process.js'),
  JSON.stringify(order),
];

async function startSetupProcess(order: SetupOrder): Promise<void> {
  // Given this worker's own streams, it would keep the runner waiting for their end.
  const child = spawn(process.execPath, setupArguments(order), { env: withoutWorkerMarks(), detached: true });
  for (const name of ['stdout', 'stderr'] as const)
    (child[name] as Socket).unref().on('data', (chunk: Buffer) => process[name].write(chunk));
  child.unref();
  const record: SetupRecord = { version: 1, owner: processOf(child.pid as number), cwd: process.cwd() };
  await writeFileAtomically(order.path, JSON.stringify(record)).finally(() => child.stdin.end());
}

async function enlist(folder: string, runner: number | undefined): Promise<void> {
  // A thread cannot outlive the runner, and may be ended with no chance to let go.
  if (runner !== process.pid) {
    const lock = await holdLock(join(folder, 'users.lock'), 'shared');
    currentScope().defer('leave setup', () => lock.close());
  }
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${runId}.worker`), '');
}

/** Resolves, with its namespaces, once `setup` is installed for the run. It stays until the current scope has ended. */
export async function joinSetup(runner: number, key: string, options: ClusterOptions): Promise<string[]> {
  const folder = folderOf(runner);
  const file = join(folder, hash(key));
  const path = `${file}.json`;
  await enlist(folder, runner);
  const turn = await holdLock(`${file}.lock`, 'exclusive');
  try {
    if (!readRecord(path)) await startSetupProcess({ path, runner: processOf(runner), options });
  } finally {
    await turn.close();
  }
  return awaitSetup(path);
}

/** The same for a setup that the command has seen to. */
export async function joinKeptSetup(path: string): Promise<string[]> {
  await enlist(dirname(path), thisRun.runner);
  return awaitSetup(path);
}

async function awaitSetup(path: string): Promise<string[]> {
  const record = await follow(path, ({ namespaces }) => namespaces);
  if (record?.error) throw Object.assign(new SetupError(''), record.error);
  if (record?.namespaces && isAlive(record.owner)) {
    if (record.processes) await joinProcesses(currentScope(), record.processes);
    Object.assign(process.env, record.env);
    return record.namespaces;
  }
  throw new SetupError('the process that runs setup has exited before the tests', 'see what it printed above');
}

/** Waits for a run's setup processes to end, and takes what they could not undo. Only one caller gets each failure. */
async function collectFailures(folder: string, isOurs: (record: SetupRecord) => boolean): Promise<string[]> {
  const failures: string[] = [];
  for (const name of namesIn(folder).filter((each) => each.endsWith('.json'))) {
    const record = await follow(join(folder, name), () => false);
    if (!record || (record.undoError && !isOurs(record))) continue;
    try {
      unlinkSync(join(folder, name));
      if (record.undoError) failures.push(record.undoError);
    } catch (error) {
      if (!hasErrorCode(error, 'ENOENT')) throw error;
    }
  }
  return failures;
}

const asFailure = (failures: string[]): Error | undefined =>
  failures.length > 0 ? new Error(`setup could not be undone: ${failures.join('\n')}`) : undefined;

/** Has `setup` undone as soon as the workers have left, and resolves with the failure if there is one. */
export async function endRun(runner: number): Promise<Error | undefined> {
  if (!existsSync(folderOf(runner))) return undefined;
  leaveMark(runner, 'end');
  return asFailure(await collectFailures(folderOf(runner), () => true));
}

/** For a reporter, in the runner's main process, before any worker starts. The result ends the run, as `endRun` does. */
export function attendRun(): () => Promise<Error | undefined> {
  Object.assign(process.env, variables({ REPORTER: String(process.pid) }));
  return () => endRun(process.pid).finally(() => rmSync(folderOf(process.pid), { recursive: true, force: true }));
}

export const isAttended = (runner: number): boolean => variable('REPORTER') === String(runner);

/** Waits for the `setup` of runners that have exited to be undone. Resolves with the failure of this project's. */
export async function finishRuns(): Promise<Error | undefined> {
  const failures: string[] = [];
  for (const name of namesIn(runsFolder())) {
    const folder = join(runsFolder(), name);
    if (folder === folderOf(parseInt(name))) continue;
    failures.push(...(await collectFailures(folder, ({ cwd }) => (cwd + sep).startsWith(join(process.cwd(), sep)))));
    if (!namesIn(folder).some((each) => each.endsWith('.json'))) rmSync(folder, { recursive: true, force: true });
  }
  return asFailure(failures);
}

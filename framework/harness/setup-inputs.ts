// Says whether a setup that has been kept is still what running it again would give. It lives in the setup's process,
// since only that knows what `setup` read, started and made. Files and images note themselves (os/inputs.ts). This adds
// what the config file's own code imports or reads, the environment, the host processes and the objects in the cluster.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Cluster, listOwnObjects } from '../cluster/index.js';
import { findConfig } from '../launch/index.js';
import {
  cachePath,
  earlierProcessFailure,
  fingerprintOf,
  foldersFrom,
  isInside,
  noteFiles,
  noteInput,
} from '../os/index.js';
import { isInTempFolder, noteNames, packagePath, recordInputs, shownPath } from '../os/index.js';
import type { Scope } from '../scope/index.js';
import { isRecord, messageOf } from '../text/index.js';

export type Environment = Record<string, string | undefined>;

const DEPENDENCY_LISTS = ['package.json', 'package-lock.json', 'pnpm-lock.yaml', 'yarn.lock', 'bun.lock'];

/** Those that shells, terminals and package managers set, and those of ours that only choose tests or place reports. */
const INCIDENTAL =
  /^(_|SHLVL|(OLD)?PWD|INIT_CWD|COLUMNS|LINES|WINDOWID|(GPG_)?TTY|(NO_|FORCE_)?COLOR(TERM)?|EDITOR|NODE|TERM(CAP|INAL(_EMULATOR)?)?|SSH_(AGENT_PID|AUTH_SOCK|CLIENT|CONNECTION|TTY)|(npm_|I?TERM_|TERMINFO|TERMINATOR_|TMUX|STARSHIP_|VSCODE_|KITTY_|WT_|XDG_SESSION).*|KUBEPROOF_(ARTIFACTS|CONCURRENCY|KEEP|OUTER_NETWORK|RACE|REPEAT|SEED|SETUP|SHARD|SLOW))$/;

/** What of a command's environment `setup` may depend on. Each command has its own copy of a kubeconfig. */
export function comparable(env: Environment): Environment {
  const { KUBECONFIG = '', KUBEPROOF_CLUSTER = '' } = env;
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !INCIDENTAL.test(name))),
    PWD: process.cwd(),
    KUBECONFIG: KUBECONFIG && fingerprintOf(KUBECONFIG),
    KUBEPROOF_CLUSTER: KUBEPROOF_CLUSTER.replace(KUBECONFIG, ''),
  };
}

function isUsers(path: string): boolean {
  const others = [cachePath(), packagePath('dist'), '/proc', '/sys', '/dev'];
  if (isInTempFolder(path)) return false;
  return !`${path}/`.includes('/node_modules/') && !others.some((folder) => isInside(path, folder));
}

type Reader = [owner: object, name: string];

const FILE_READERS: Reader[] = [
  [fs, 'readFileSync'],
  [fs, 'readFile'],
  [fs, 'createReadStream'],
  [fs.promises, 'readFile'],
  [process, 'loadEnvFile'],
];
const FOLDER_READERS: Reader[] = [
  [fs, 'readdirSync'],
  [fs, 'readdir'],
  [fs.promises, 'readdir'],
];

/** Tells `onRead` of each of the user's paths that these functions are given, until the result is called. */
function hear(readers: Reader[], onRead: (path: string, options: unknown) => void): () => void {
  let isHearing = true;
  for (const [owner, name] of readers) {
    const read = new Proxy(Reflect.get(owner, name) as (...args: unknown[]) => unknown, {
      apply(target, self, args: unknown[]) {
        const [file = name === 'loadEnvFile' ? '.env' : undefined, options] = args;
        const path = file instanceof URL && file.protocol === 'file:' ? fileURLToPath(file) : file;
        if (isHearing && typeof path === 'string' && isUsers(resolve(path))) onRead(resolve(path), options);
        return Reflect.apply(target, self, args);
      },
    });
    Reflect.set(owner, name, read);
  }
  syncBuiltinESMExports();
  return () => (isHearing = false);
}

/** Node's own loader does not always read through `fs`, but the debugger knows every script. */
async function loadedScripts(): Promise<string[]> {
  const session = new (await import('node:inspector')).Session();
  const urls: string[] = [];
  session.connect();
  session.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url));
  session.post('Debugger.enable');
  session.disconnect();
  return urls.filter((url) => url.startsWith('file:///')).map((url) => fileURLToPath(url));
}

export class SetupInputs {
  private readonly startedAt = Date.now();
  private readonly environment = comparable(process.env);
  private readonly recording = recordInputs();
  /** The paths that were there when they were read, by the keys of their notes. */
  private readonly read = new Map<string, string>();
  private readonly hearing = [
    hear(FILE_READERS, (path) => {
      if (this.recording.inputs.has(path)) return;
      if (fs.existsSync(path)) this.read.set(path, path);
      noteFiles(path);
    }),
    hear(FOLDER_READERS, (path, options) => {
      const key = noteNames(path, isRecord(options) && options.recursive === true);
      if (fs.existsSync(path)) this.read.set(key, path);
    }),
  ];

  private findMissing: (() => Promise<string | undefined>) | undefined;

  constructor(private readonly scope: Scope) {
    noteFiles(packagePath('package.json'));
    const config = findConfig(process.cwd());
    noteInput('which file is the config', () => ({
      findChange() {
        const now = findConfig(process.cwd());
        return now === config ? undefined : shownPath(now ?? config ?? '');
      },
    }));
    for (const folder of foldersFrom(process.cwd())) {
      for (const name of DEPENDENCY_LISTS) if (fs.existsSync(join(folder, name))) noteFiles(join(folder, name));
    }
  }

  /** Call it once `setup` has ended, with the cluster if it passed. */
  async finish(cluster: Cluster | undefined): Promise<void> {
    for (const stop of this.hearing) stop();
    for (const path of (await loadedScripts()).filter(isUsers)) {
      // It is too late to see what was loaded from a file that has been saved since.
      const isNewer = Math.floor(fs.statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0) > this.startedAt;
      if (isNewer) noteInput(path, () => ({ findChange: () => shownPath(path) }));
      else noteFiles(path);
    }
    this.recording.stop();
    // What `setup` read and then removed was its own scratch file.
    for (const [key, path] of this.read) if (!fs.existsSync(path)) this.recording.inputs.delete(key);
    // A setup that cannot be checked has still passed. It is only never reused.
    this.findMissing = cluster && (await listOwnObjects(cluster).catch((error: Error) => () => Promise.reject(error)));
  }

  /** The files and images that are not as they were. */
  async findChanges(): Promise<string[]> {
    const changes = await Promise.all([...this.recording.inputs.values()].map(async (input) => input.findChange()));
    return [...new Set(changes.filter((change) => change !== undefined))];
  }

  /** Why a command with this environment cannot reuse the setup, if it cannot. */
  async whyStale(environment: Environment): Promise<string | undefined> {
    const name = Object.keys({ ...environment, ...this.environment }).find(
      (one) => environment[one] !== this.environment[one],
    );
    if (name) return `the variable ${name} has changed`;
    try {
      const [missing, change] = await Promise.all([this.findMissing?.(), this.findRealChange()]);
      if (change) return `${change} has changed`;
      if (missing) return `${missing} is gone`;
    } catch (error) {
      return `it cannot be checked (${messageOf(error).split('\n')[0]})`;
    }
    return earlierProcessFailure(this.scope)?.split('\n')[0];
  }

  private async findRealChange(): Promise<string | undefined> {
    const inputs = [...this.recording.inputs.values()];
    const changes = await Promise.all(inputs.map(async (input) => input.findChange()));
    const certain = changes.find((change, index) => change && !inputs[index]?.isSameAnyway);
    if (certain) return certain;
    for (const [index, change] of changes.entries()) {
      if (change && !(await inputs[index]?.isSameAnyway?.().catch(() => false))) return change;
    }
    return undefined;
  }
}

// The part of the setup process that only a kept setup needs. kept-setup.ts is the other side.
import { once } from 'node:events';
import { copyFileSync, rmSync, statSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { abandonCluster, assertAlive, type Cluster } from '../cluster/index.js';
import { inheritanceEnv, inheritedCluster } from '../launch/index.js';
import { makeSocketFolder, namesIn } from '../os/index.js';
import { runScope, type Scope } from '../scope/index.js';
import { isWanted, type Question } from './kept-setup.js';
import { SetupInputs } from './setup-inputs.js';

/** Their labels all go into one selector. */
const MOST_WORKERS = 200;
const ANSWER_TIME = 5_000;

const birthOf = (path = ''): number | undefined => statSync(path, { throwIfNoEntry: false })?.mtimeMs;

export class SetupKeeper {
  private readonly inputs: SetupInputs;
  private readonly ownFolder = makeSocketFolder();
  private readonly birth: number | undefined;
  private readonly kubeconfig: string | undefined;
  private isEnding = false;

  constructor(
    private readonly folder: string,
    scope: Scope,
  ) {
    this.inputs = new SetupInputs(scope);
    process.once('exit', () => rmSync(this.ownFolder, { recursive: true, force: true }));
    const inherited = inheritedCluster();
    // The command's copy goes with the command.
    if (inherited && 'kubeconfig' in inherited) {
      const kubeconfig = join(this.ownFolder, 'kubeconfig');
      copyFileSync(inherited.kubeconfig, kubeconfig);
      Object.assign(process.env, { KUBECONFIG: kubeconfig }, inheritanceEnv({ ...inherited, kubeconfig }));
    }
    this.kubeconfig = process.env.KUBECONFIG;
    this.birth = birthOf(this.kubeconfig);
  }

  /** Call it once `setup` has ended, with the cluster if it passed. Resolves with the address for questions. */
  async serve(cluster: Cluster | undefined): Promise<string> {
    await this.inputs.finish(cluster);
    const address = join(this.ownFolder, 'questions');
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      socket.on('error', () => undefined);
      void runScope().run(() => this.answer(socket).catch(() => socket.destroy()));
    });
    await once(server.listen(address), 'listening');
    return address;
  }

  get isNeeded(): boolean {
    return isWanted(this.folder) && !this.isClusterGone;
  }

  /** Spares the undos their timeouts on a cluster that has gone or died, and resolves with whether it has. */
  async prepareEnd(cluster: Cluster | undefined): Promise<boolean> {
    this.isEnding = true;
    if (!cluster) return false;
    const isAlive =
      !this.isClusterGone &&
      (await assertAlive(cluster, ANSWER_TIME).then(
        () => true,
        () => false,
      ));
    if (!isAlive) abandonCluster(cluster);
    return !isAlive;
  }

  /** A kind cluster's kubeconfig is removed with it, and written anew for its successor. */
  private get isClusterGone(): boolean {
    return birthOf(this.kubeconfig) !== this.birth;
  }

  private async answer(socket: Socket): Promise<void> {
    const { environment } = (await json(socket.iterator({ destroyOnReturn: false }))) as Question;
    if (!environment) return void socket.end(JSON.stringify(await this.inputs.findChanges()));
    const workers = namesIn(this.folder).flatMap((name) => (name.endsWith('.worker') ? join(this.folder, name) : []));
    workers.sort((a, b) => (birthOf(b) ?? 0) - (birthOf(a) ?? 0));
    for (const path of workers.slice(MOST_WORKERS)) rmSync(path, { force: true });
    const reason = await this.inputs.whyStale(environment);
    if (this.isEnding) socket.destroy();
    else socket.end(JSON.stringify(reason ? [reason] : []));
  }
}

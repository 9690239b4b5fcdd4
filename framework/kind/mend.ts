// A program: replays the fault journals of dead processes on the named cluster.
import { ApiClient, readLogin } from '../api/index.js';
import { replayJournals } from '../cleanup/index.js';
import { messageOf, SetupError } from '../text/index.js';
import { kindProvider } from './provider.js';
import { kubeconfigOf, readRecord } from './record.js';

async function mend(name: string): Promise<void> {
  const record = await readRecord(name);
  if (!record) throw new Error(`${name} has no record`);
  const provider = kindProvider(record);
  const client = new ApiClient(readLogin({ kubeconfig: kubeconfigOf(name) }));
  try {
    await replayJournals({ stateDir: provider.stateDir, provider, client });
  } finally {
    client.close();
  }
}

mend(process.argv[2] ?? '').catch((error: unknown) => {
  process.stderr.write(`${messageOf(error)}\n`);
  // A journal of a newer format must not be deleted along with the cluster.
  process.exitCode = error instanceof SetupError && error.fix?.startsWith('upgrade') ? 2 : 1;
});

// A program: undoes the faults of dead processes on the named cluster.
import { ApiClient, readLogin } from '../api/index.js';
import { recoverFaults } from '../cleanup/index.js';
import { messageOf } from '../text/index.js';
import { kindProvider } from './provider.js';
import { kubeconfigOf, readRecord } from './record.js';

async function recover(name: string): Promise<void> {
  const record = await readRecord(name);
  if (!record) throw new Error(`${name} has no record`);
  const provider = kindProvider(record);
  const client = new ApiClient(readLogin({ kubeconfig: kubeconfigOf(name) }));
  try {
    await recoverFaults({ stateDir: provider.stateDir, provider, client });
  } finally {
    client.close();
  }
}

recover(process.argv[2] ?? '').catch((error: unknown) => {
  process.stderr.write(`${messageOf(error)}\n`);
  process.exitCode = 1;
});

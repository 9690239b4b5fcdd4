import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { retry } from 'kubeproof';

/** Attaches Node's own command-line debugger to the inspector at `url`. `prefix` is a command to start it with. */
export function attachDebugger(url, prefix = []) {
  const [file, ...args] = [...prefix, process.execPath, 'inspect', new URL(url).host];
  const child = spawn(file, args, { timeout: 100_000 });
  const ended = once(child, 'close');
  let unread = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (unread += chunk));
  child.stdin.on('error', () => undefined);
  const client = {
    /** Resolves once it has printed something new that matches. */
    async prints(pattern) {
      const look = () => {
        const found = pattern.exec(unread);
        if (!found) throw new Error(`the debugger has not printed ${pattern}, only: ${unread}`);
        unread = unread.slice(found.index + found[0].length);
      };
      await retry.untilSuccess(look, { timeout: 60_000 });
    },
    type: (command) => void child.stdin.write(`${command}\n`),
    detach: () => (child.kill(), ended),
  };
  return client;
}

import { runScope } from '../scope/index.js';
import { messageOf, progress } from '../text/index.js';

const TERMINATE = '__workerpool-terminate__';

let installed = false;

/**
 * Mocha ends a worker of --parallel with a message on which it exits at once, with no `beforeExit`. Holding that
 * message back is a worker's only chance to clean up after the run's last file; mocha waits for it.
 */
export function cleanUpBeforeWorkerExits(): void {
  if (installed) return;
  installed = true;
  const emitter: NodeJS.EventEmitter = process;
  const emit = emitter.emit.bind(emitter);
  emitter.emit = (event, ...values: unknown[]) => {
    if (event !== 'message' || values[0] !== TERMINATE) return emit(event, ...values);
    void runScope()
      .close()
      .catch((error: unknown) => progress(messageOf(error)))
      .then(() => emit(event, ...values));
    return true;
  };
}

import { canReachClusters, type Engine } from '../host/index.js';
import { SetupError } from '../text/index.js';

export function assertReachable(engine: Engine | undefined): void {
  if (!engine || canReachClusters(engine)) return;
  throw new SetupError(
    "this machine has no Docker engine of its own, so clusters run on kubeproof's private one, whose network this process is outside of",
    'run your command through `npx kubeproof exec -- COMMAND`',
  );
}

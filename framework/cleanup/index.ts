export { awaitGone } from './await-gone.js';
export { holdCluster } from './cluster-lock.js';
export { awaitNamespaces } from './deletion.js';
export { Holdings, throwAll } from './holdings.js';
export { setTaint, type UndoAction, waitUntilNodeServes } from './journal-actions.js';
export { replayJournals, writeJournal } from './journal.js';
export type { Edit, Stored } from './ledger.js';
export { collectLeftovers } from './leftovers.js';
export { generateName, marked, RUN_LABEL } from './marks.js';
export { claim, prepareForChanges, UNINTERRUPTED } from './ownership.js';
export { RestoringFetch } from './restoring-fetch.js';
export {
  type Access,
  describeRef,
  type IpFamily,
  isInDoomedNamespace,
  keyOf,
  namespaceRef,
  type Ref,
  type Session,
} from './session.js';
export { readStored, unlessGone } from './stored.js';
export { helmFor, kubectlForStdin } from './tools.js';
export { hasRelease } from './uninstall.js';

// All that takes something back. Start with undo.ts. A patch is recorded in restoring-fetch.ts and undone in restore.ts.
export { holdCluster } from './cluster-lock.js';
export * from './cluster-state.js';
export { awaitGone, awaitNamespaces } from './deletion.js';
export type { Edit } from './edits.js';
export { setSchedulable, setTaint, waitUntilNodeServes } from './fault-undo.js';
export { type Fault, inject, type Plan } from './inject.js';
export { abandonedFaults, describeLeftovers, prepareForChanges, recover, recoverFaults } from './recovery.js';
export { listOwnObjects } from './own-objects.js';
export { applyRestorably, RestoringFetch } from './restoring-fetch.js';
export * from './stored-object.js';
export type { UndoAction } from './undo-log.js';
export { keepUntilExitOf, logFault, registerUndo, UNINTERRUPTED } from './undo.js';
export { releaseRecords } from './uninstall.js';

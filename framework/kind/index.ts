export { acquireCluster, checkRequest } from './acquire.js';
export { isBundledConfig } from './config.js';
export { contentReference, loadImage } from './load-image.js';
export { type ClusterAddress, listNodes, runOnNode } from './nodes.js';
export { readRequest, startOptionFields, type StartOptions } from './plan.js';
export { kindProvider, shared } from './provider.js';
export { type ClusterRecord, kubeconfigOf, listRecords, projectFolder, readRecord, stateDirOf } from './record.js';
export { removeClusters } from './remove.js';
export { undoAbandonedFaults } from './reuse.js';

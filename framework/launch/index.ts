export {
  checkClusterOptions,
  type ClusterOptions,
  type KubeproofConfig,
  loadConfig,
  namesExistingCluster,
} from './config.js';
export { connectCluster } from './connect.js';
export { type ConnectOptions, identifyCluster } from './existing.js';
export { inheritanceEnv, inheritedCluster, insideExec } from './inherited.js';
export { startCluster } from './start.js';

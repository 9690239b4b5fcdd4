export {
  checkClusterOptions,
  type ClusterOptions,
  clusterOptionsSchema,
  type KubeproofConfig,
  loadConfig,
  namesExistingCluster,
} from './config.js';
export { type CommandOptions, execCommand, openCommandRunner } from './command.js';
export { connectCluster, type ConnectOptions } from './connect.js';
export { inheritedCluster, insideExec } from './inherited.js';
export { type ChoiceFlags, doctor, keepCluster, kubeconfigOfChosen, loadIntoChosen } from './kept-clusters.js';
export { startCluster } from './start.js';

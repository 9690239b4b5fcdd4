export {
  checkClusterOptions,
  type ClusterOptions,
  clusterOptionsSchema,
  configIn,
  type ConnectOptions,
  findConfig,
  type ImageHook,
  type KubeproofConfig,
  loadConfig,
  namesExistingCluster,
  type SetupContext,
  usageFields,
} from './config.js';
export {
  type CommandOptions,
  type CommandRunner,
  execCommand,
  openCommandRunner,
  runInForeground,
  withTools,
} from './command.js';
export { connectCluster } from './connect.js';
export { publishFixture } from './images.js';
export { inheritanceEnv, inheritedCluster, insideExec } from './inherited.js';
export { type ChoiceFlags, doctor, keepCluster, kubeconfigOfChosen, loadIntoChosen } from './kept-clusters.js';
export { startCluster } from './start.js';

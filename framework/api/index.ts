export { ApiClient } from './client.js';
export type { KindRef } from './discovery.js';
export * from './errors.js';
export { type Kubeconfig, readKubeconfig } from './kubeconfig.js';
export { type Identity, type Login, readLogin } from './login.js';
export { type ApiRequest, Transport } from './transport.js';
export { copyOf, revive } from './revive.js';
export { learnSecrets, rememberSecretsIn } from './secret-values.js';

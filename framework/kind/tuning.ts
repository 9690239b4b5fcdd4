import { packagePath, readText } from '../os/index.js';
import { bundledConfig, type KindConfig, readConfig } from './config.js';

const FILES = ['tuning', 'tuning-one-control-plane', 'tuning-back-off'] as const;

export const coreDnsPatch = (): Promise<string> => readText(packagePath('kind-config/patches/coredns.yaml'));

/** All of the tuning, for telling whether a kept cluster was made with the same. */
export function tuningText(): Promise<string[]> {
  return Promise.all([...FILES.map((name) => readText(bundledConfig(name))), coreDnsPatch()]);
}

/** The kubeadm patches that suit this cluster. */
export async function tuningPatches(config: KindConfig, version: string): Promise<string[]> {
  const minor = Number(version.split('.')[1]);
  const applies: Record<(typeof FILES)[number], boolean> = {
    tuning: true,
    'tuning-one-control-plane': config.nodes.filter(({ role }) => role !== 'worker').length === 1,
    'tuning-back-off': minor >= 32 && minor <= 35,
  };
  const files = await Promise.all(FILES.filter((name) => applies[name]).map((name) => readConfig(bundledConfig(name))));
  return files.flatMap((file) => file.kubeadmConfigPatches ?? []);
}

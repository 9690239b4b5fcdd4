/** Every variable that kubeproof reads or sets, each without its `KUBEPROOF_` prefix. */
export type Variable =
  // For users; docs/cli.md says what each does.
  | 'ARTIFACTS'
  | 'BASE_IMAGE'
  | 'CACHE'
  | 'CONCURRENCY'
  | 'DEBUG'
  | 'KEEP'
  | 'PROJECT'
  | 'RACE'
  | 'SEED'
  | 'SHARD'
  | 'SLOW'
  // From a command to the processes that it starts: its cluster, the round of --repeat, and the host's own network.
  | 'CLUSTER'
  | 'REPEAT'
  | 'OUTER_NETWORK'
  // The inspector's port that the command leads there already.
  | 'BRIDGED_PORT'
  // From `kubeproof test` to its runner: the folder of a kept setup, and where to wait if it was started ahead of time.
  | 'SETUP'
  | 'GATE'
  // From our reporter to its workers: the folder in which there will be a report for a trace to link to,
  // and the process that will report a failure to undo `setup`.
  | 'REPORT'
  | 'REPORTER';

/** An empty variable counts as unset, as an unset one of a CI system often arrives. */
export function variable(name: Variable): string | undefined {
  return process.env[`KUBEPROOF_${name}`] || undefined;
}

export function isSwitchedOn(name: Variable): boolean {
  return !/^(0|false|no|off|)$/i.test(variable(name)?.trim() ?? '');
}

/** For a child's environment. Those that are undefined are left out, so that it inherits them. */
export function variables(values: Partial<Record<Variable, string>>): Record<string, string> {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [`KUBEPROOF_${name}`, value]));
}

/** Runs a command's function in this process, as if it were started in `folder`, and resolves with what it printed. */
export async function printedIn(folder, work, env = {}) {
  const [cwd, { log }, lines] = [process.cwd(), console, []];
  // What started these tests must not choose the package manager or the artifacts folder.
  const changes = { npm_config_user_agent: '', KUBEPROOF_ARTIFACTS: '', ...env };
  const usual = Object.keys(changes).map((name) => [name, process.env[name]]);
  Object.assign(process.env, changes);
  process.chdir(folder);
  console.log = (line) => lines.push(line);
  try {
    await work();
    return lines.join('\n');
  } finally {
    console.log = log;
    process.chdir(cwd);
    for (const [name, value] of usual) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  }
}

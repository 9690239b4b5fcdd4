// Compiles the source into dist/ when it has changed. Types are tsc's job, so this takes a second or two.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { modelFields } from './model-fields.js';

const root = join(import.meta.dirname, '..');
const dist = join(root, 'dist');
const stamp = join(dist, '.stamp');
const fixture = join(root, 'images/fixture/src');
const command = join(root, 'framework/cli/main.ts');
const viewer = join(root, 'framework/report/viewer');

const filesIn = (folder) =>
  existsSync(folder)
    ? readdirSync(folder, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => join(entry.parentPath, entry.name))
    : [];

function compile(sources) {
  const { buildSync } = createRequire(import.meta.url)('esbuild');
  const shared = { absWorkingDir: root, platform: 'node', write: false };
  const asModules = { ...shared, outbase: root, outdir: dist, format: 'esm', target: 'node20.19', sourcemap: true };
  const modules = buildSync({
    ...asModules,
    entryPoints: sources.filter(
      (file) => file.endsWith('.ts') && !file.startsWith(fixture) && !file.startsWith(viewer) && file !== command,
    ),
  });
  // Through the folders' indexes the command reaches nearly every module, and one file loads faster than two hundred.
  const bundle = buildSync({ ...asModules, entryPoints: [command], bundle: true, packages: 'external' });
  // Each file at the top of the fixture's source is a program. Bundling them spares the image an npm install.
  const programs = buildSync({
    ...shared,
    entryPoints: sources.filter((file) => file.endsWith('.ts') && dirname(file) === fixture),
    outdir: join(dist, 'fixture'),
    outExtension: { '.js': '.cjs' },
    bundle: true,
    format: 'cjs',
    target: 'node18',
    loader: { '.proto': 'text' },
  });
  // What the reports inline. The libraries in the bundle ask that their licences travel with them.
  const licences = ['diff', 'yaml'].map(
    (name) => `${name}\n${readFileSync(join(root, 'node_modules', name, 'LICENSE'))}`,
  );
  const pages = buildSync({
    ...shared,
    entryPoints: ['trace.ts', 'trace.css', 'report.css'].map((name) => join(viewer, name)),
    outdir: join(dist, 'viewer'),
    platform: 'browser',
    bundle: true,
    minify: true,
    banner: { js: `/*\n${licences.join('\n').replaceAll('\r', '')}*/` },
  });
  const table = { path: join(dist, 'model-fields.json'), text: JSON.stringify(modelFields()) };
  return [...modules.outputFiles, ...bundle.outputFiles, ...programs.outputFiles, ...pages.outputFiles, table];
}

// By rename, so that a command started at the same time never reads half a file.
function write(path, contents) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, contents, { mode: contents.startsWith('#!') ? 0o755 : 0o644 });
  renameSync(`${path}.${process.pid}`, path);
}

const sources = [join(root, 'framework'), join(root, 'suites'), fixture].flatMap(filesIn);
const fingerprint = createHash('sha256')
  .update(
    [...sources, import.meta.filename, join(root, 'scripts/model-fields.js'), join(root, 'package-lock.json')]
      .map((file) => `${file} ${statSync(file).mtimeMs}`)
      .join('\n'),
  )
  .digest('hex');

if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== fingerprint) {
  const outputs = compile(sources);
  const current = new Set(outputs.map(({ path }) => path));
  for (const file of filesIn(dist))
    if (/\.c?js(\.map)?$/.test(file) && !current.has(file)) rmSync(file, { force: true });
  for (const { path, text } of outputs) write(path, text);
  write(stamp, fingerprint);
}

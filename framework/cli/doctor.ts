import type { Command } from 'commander';
import { examineHost } from '../host/index.js';
import { listRecords } from '../kind/index.js';
import { cachePath } from '../os/index.js';

async function doctor(): Promise<void> {
  const rows = [
    ...(await examineHost()),
    { level: 'ok', subject: 'cache', finding: cachePath() },
    ...(await listRecords()).map(({ name, project }) => ({
      level: 'ok',
      subject: 'cluster',
      finding: `${name}, of ${project}`,
    })),
  ];
  for (const { level, subject, finding } of rows) {
    console.log(`${level.padEnd(5)} ${subject.padEnd(8)} ${finding.replaceAll('\n', `\n${' '.repeat(13)}`)}`);
  }
  if (rows.some(({ level }) => level === 'fail')) process.exitCode = 2;
}

export function registerDoctor(program: Command): void {
  program.command('doctor').description('check this machine, and change nothing').action(doctor);
}

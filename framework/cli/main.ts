#!/usr/bin/env node
import { CommanderError } from 'commander';
import { ProgramError } from '../os/index.js';
import { runScope, wasInterrupted } from '../scope/index.js';
import { messageOf, progress, safeText, SetupError } from '../text/index.js';
import { createProgram } from './program.js';

function report(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (wasInterrupted()) return 130;
  const isExpected = error instanceof SetupError || error instanceof ProgramError;
  const isFromSystem = error instanceof Error && 'syscall' in error;
  if (isExpected || isFromSystem) progress(messageOf(error));
  else process.stderr.write(`${safeText(error instanceof Error ? String(error.stack) : messageOf(error))}\n`);
  return 2;
}

async function main(): Promise<void> {
  try {
    await createProgram().parseAsync();
  } catch (error) {
    process.exitCode = report(error);
  }
  try {
    await runScope().close();
  } catch (error) {
    progress(messageOf(error));
    process.exitCode ||= 2;
  }
}

void main();

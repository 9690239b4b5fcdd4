import type { StepStart } from '../scope/index.js';
import { indent, plural } from '../text/index.js';

const listOf = (steps: Pick<StepStart, 'title'>[]): string => indent(steps.map(({ title }) => title).join('\n'));

export class ForgottenAwaitError extends Error {
  override readonly name = 'ForgottenAwaitError';

  constructor(steps: Pick<StepStart, 'title'>[]) {
    super(
      `the test ended without awaiting ${plural(steps.length, 'check')}\n\n${listOf(steps)}\n\n` +
        '  fix: put `await` in front; to give up on a wait, abort its signal and await its rejection',
    );
    this.stack = `${this.name}: ${this.message}`;
  }
}

function rewrite(error: Error, field: 'message' | 'stack', value: string): void {
  // A DOMException's message has no setter.
  Reflect.defineProperty(error, field, { value, writable: true, configurable: true });
}

/** Reporters print the head of the stack, so the text goes there too. */
export function appendToMessage(error: Error, text: string): void {
  const { name, message, stack = '' } = error;
  const longer = `${message.trimEnd()}\n\n${indent(text)}`;
  const isInStack = message !== '' && stack.includes(message);
  rewrite(error, 'message', longer);
  rewrite(error, 'stack', isInStack ? stack.replace(message, () => longer) : `${name}: ${longer}\n${stack}`);
}

export function noteOpenSteps(error: Error, steps: StepStart[]): void {
  if (steps.length > 0) appendToMessage(error, `still running:\n${listOf(steps)}`);
}

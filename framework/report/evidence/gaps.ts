import { abortable, currentScope } from '../../scope/index.js';
import { firstOf, messageOf } from '../../text/index.js';

/** What is missing from the evidence, and why. Nothing that goes wrong here may hide the test's own error. */
export class Gaps {
  private readonly notes = new Set<string>();

  add(note: string): void {
    this.notes.add(note);
  }

  /** Gives up when the current scope does, even if the work does not. */
  async attempt<T>(what: string, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await abortable(work(), currentScope().signal);
    } catch (error) {
      this.add(`${what}: ${messageOf(error).split('\n')[0]}`);
      return undefined;
    }
  }

  list(): string[] {
    return firstOf([...this.notes], 30);
  }
}

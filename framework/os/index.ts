export { decodeText, hasErrorCode, readText, writeFileAtomically } from './files.js';
export { fingerprintOf } from './fingerprint.js';
export { holdLock, type LockMode, withLock } from './lock.js';
export { cachePath, packagePath } from './paths.js';
export { isAlive, type ProcessId, processOf, signalGroup, thisProcess } from './process-id.js';
export { ProgramError, type ProgramOptions, type ProgramResult, runProgram } from './program.js';
export { isSwitchedOn, variable, variables } from './environment.js';
export { DamagedFileError, NewerFormatError, readStoredFile, type StoredFormat } from './stored-file.js';

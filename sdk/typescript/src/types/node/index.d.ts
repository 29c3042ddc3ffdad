// Packages such as stripe refer to Node's types. tsconfig.json resolves that to this empty file,
// so that an installed @types/node does not declare globals that the sandbox lacks.

export {};

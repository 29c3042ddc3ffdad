package meter

import "time"

// Limits on what a module declares. wazero allocates by most of these numbers
// before it validates anything.
const (
	maxTypes     = 10_000
	maxImports   = 1_000
	maxFunctions = 200_000
	maxGlobals   = 10_000
	maxExports   = 10_000

	maxTables = 64
	// maxTableEntries bounds all tables together, however they grow.
	maxTableEntries = 1 << 20
	// maxElements bounds all element segments together. Each entry costs every
	// instance about 30 bytes outside its memory limit.
	maxElements = 300_000

	maxLocals = 10_000 // of one function, with its parameters
)

// Limits on the time, on one core, and the memory that wazero takes to compile. Both are
// estimated from the code alone, so every machine accepts the same modules.
const (
	maxFunctionEffort = 20 * time.Second
	maxFunctionMemory = 1 << 30
	maxModuleEffort   = 90 * time.Second
)

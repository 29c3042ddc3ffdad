// Package limit has the limits that more than one package enforces.
package limit

import "time"

const (
	// ModuleSize is the most bytes in a module's file.
	ModuleSize = 64 << 20
	// Concurrency is the most handler calls at once in one binding.
	Concurrency = 1024
	// Delay is the longest wait that a handler can ask for.
	Delay = 24 * time.Hour
	// LogLinesPerCall bounds what a guest logs in one call.
	LogLinesPerCall = 200
	// LogLinesPerSecond bounds what all instances of a plugin log.
	LogLinesPerSecond = 1000
	// DefaultStateQuota is the most bytes of a reactor's state, unless it sets another.
	DefaultStateQuota = 64 << 20
)

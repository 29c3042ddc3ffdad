package limit

import "time"

// The largest key, value and TTL in a reactor's state.
const (
	StateKey   = 4 << 10
	StateValue = 512 << 10
	StateTTL   = 365 * 24 * time.Hour
)

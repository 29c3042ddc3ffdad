package inspect

import (
	"time"

	"github.com/rita-host/rita-host/abi"
)

// Query selects the events that match all of its fields. A zero field matches every event.
type Query struct {
	// Reactor selects by the filters of that reactor's durable, and Filters by filters as a reactor has them.
	Reactor              string
	Filters              []string
	Tenant, Entity, Type string
	// From and Through are sequences, both included. Through defaults to the newest at the start of the read.
	From, Through uint64
	// Since is the earliest time at which the server stored the event.
	Since time.Time
}

// Event is a stored event. It lacks what a delivery adds, such as the idempotency key.
type Event struct {
	abi.Event
	// Stored is when the server stored it.
	Stored time.Time
	// Header and Body are the message's.
	Header map[string][]string
	Body   []byte
	// Undecodable says why no handler would get the message. Only Sequence, Subject and Data are then reliable.
	Undecodable error
}

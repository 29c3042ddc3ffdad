package inspect

import "time"

// Stage says how far a reactor has come with an event. The values are part of the command's output.
type Stage string

// The stages. Done means that the reactor has moved past the event, and has no dead letter of it.
const (
	Done         Stage = "done"
	Waiting      Stage = "waiting"
	InFlight     Stage = "in flight"
	Retrying     Stage = "retrying"
	DeadLettered Stage = "dead-lettered"
	BeforeStart  Stage = "before start"
	Unknown      Stage = "unknown"
)

// Outcome is what one reactor has done with an event.
type Outcome struct {
	Reactor string `json:"reactor"`
	Stage   Stage  `json:"outcome"`
	// Attempt, Reason and Failed describe the last failure, as far as they are known.
	Attempt int       `json:"attempt,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Failed  time.Time `json:"failed,omitzero"`
	// DeadLetter is an ID. An event that runs again after a replay can have one at any stage.
	DeadLetter uint64 `json:"dead_letter,omitempty"`
	// Note explains the stage, or what cannot be known.
	Note string `json:"note,omitempty"`
}

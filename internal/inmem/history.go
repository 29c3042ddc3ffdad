package inmem

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

// History is a plugin.History over the events that were added to it.
type History struct {
	layout rita.Layout

	mu        sync.Mutex
	events    []abi.Event // by sequence
	sequences map[storedID]uint64
	// overdue has, by ID, the end of the history of each timer that was due when it was set.
	overdue map[string]uint64
}

// storedID identifies an event. Only the key tells apart CloudEvents of two sources.
type storedID struct{ subject, id, idempotencyKey string }

func idOf(ev *abi.Event) storedID { return storedID{ev.Subject, ev.ID, ev.IdempotencyKey} }

// NewHistory returns the history of an empty store.
func NewHistory(layout rita.Layout) *History {
	return &History{layout: layout, sequences: map[storedID]uint64{}, overdue: map[string]uint64{}}
}

// Add stores a copy of an event. It ignores a timer, which is in no store, and a
// redelivery of a stored event.
func (h *History) Add(ev *abi.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	id := idOf(ev)
	if _, known := h.sequences[id]; known || ev.Timer {
		return
	}
	h.sequences[id] = ev.Sequence
	stored := abi.Event{
		ID: ev.ID, Entity: ev.Entity, Type: ev.Type, Tenant: ev.Tenant, Subject: ev.Subject, Codec: ev.Codec,
		Time: ev.Time, Data: slices.Clone(ev.Data), Meta: maps.Clone(ev.Meta), Sequence: ev.Sequence,
	}
	if at, taken := h.search(ev.Sequence); taken {
		h.events[at] = stored
	} else {
		h.events = slices.Insert(h.events, at, stored)
	}
}

func (h *History) search(sequence uint64) (at int, found bool) {
	return slices.BinarySearchFunc(h.events, sequence, func(ev abi.Event, sequence uint64) int { return cmp.Compare(ev.Sequence, sequence) })
}

// noteTimer records whether a timer that has just been set is already due. If so, the events
// that are added before it fires are not in its history.
func (h *History) noteTimer(id string, isDue bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !isDue:
		delete(h.overdue, id)
	case len(h.events) == 0:
		h.overdue[id] = 1
	default:
		h.overdue[id] = h.events[len(h.events)-1].Sequence + 1
	}
}

// History fails as in production if the entity is invalid or not granted.
func (h *History) History(_ context.Context, current *abi.Event, entity string, filters []string, after uint64) iter.Seq2[*abi.Event, error] {
	return func(yield func(*abi.Event, error) bool) {
		layout := h.layout
		if layout.Plain == "" {
			layout.Tenant = current.Tenant
		}
		subjects, err := layout.HistorySubjects(entity, filters)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, ev := range h.between(after, current) {
			if ev.Tenant == current.Tenant && rita.Selects(subjects, h.inStore(ev.Subject)) && !yield(&ev, nil) {
				return
			}
		}
	}
}

// between returns the events with a sequence above after that were stored before current.
func (h *History) between(after uint64, current *abi.Event) []abi.Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := min(current.Sequence, cmp.Or(h.sequences[idOf(current)], current.Sequence))
	if current.Timer {
		before = cmp.Or(h.overdue[current.ID], math.MaxUint64)
	}
	if after >= before {
		return nil
	}
	start, _ := h.search(after + 1)
	end, _ := h.search(before)
	return slices.Clone(h.events[start:end])
}

// inStore returns a subject as it would be in this store. A test may give that of another.
func (h *History) inStore(subject string) string {
	rest, isRita := strings.CutPrefix(subject, "$ES.")
	if !isRita || h.layout.Plain != "" {
		return subject
	}
	_, rest, _ = strings.Cut(rest, ".")
	return "$ES." + h.layout.Store + "." + rest
}

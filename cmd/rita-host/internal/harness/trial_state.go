package harness

import (
	"context"
	"time"

	"github.com/rita-host/rita-host/abi"
)

const (
	// keptStateSize bounds the writes that a module can read back. Each also counts as keptOverhead bytes.
	keptStateSize = 16 << 20
	keptOverhead  = 200
	// firstRevision is above the revisions of a server, and leaves room below 2^53 for JavaScript.
	firstRevision = 1 << 48
)

type stateKey struct{ tenant, key string }

// stateValue is zero for a key that does not exist.
type stateValue struct {
	data     string
	revision uint64
	written  time.Time
	ttl      time.Duration
}

func (v stateValue) exists() bool { return v.revision != 0 }

// trialState is one module's plugin.State: its own writes, over the state on the server.
type trialState struct {
	server *serverReads
	// recent and older hold the writes of earlier calls. size is that of recent.
	recent, older map[stateKey]stateValue
	size          int

	call *record
	// read has the keys that the current call has read.
	read     map[stateKey]bool
	now      time.Time
	revision uint64
}

// begin starts a call. Its revisions depend on its number, and not on how much was written before.
func (s *trialState) begin(call *record, now time.Time, number int) {
	s.call, s.read, s.now, s.revision = call, map[stateKey]bool{}, now, firstRevision+uint64(number)*(maxRecorded/recordOverhead)
}

func (s *trialState) commit(writes map[stateKey]stateValue) {
	for key, value := range writes {
		if replaced, ok := s.recent[key]; ok {
			s.size -= len(key.key) + len(replaced.data) + keptOverhead
		}
		s.recent[key] = value
		s.size += len(key.key) + len(value.data) + keptOverhead
	}
}

// dropOlder forgets the older writes. Their keys are read from the server again.
func (s *trialState) dropOlder() { s.older, s.recent, s.size = s.recent, map[stateKey]stateValue{}, 0 }

// before returns a key's value at the start of the current call.
func (s *trialState) before(key stateKey) (stateValue, error) {
	value, written := s.recent[key]
	if !written {
		value, written = s.older[key]
	}
	if !written {
		return s.server.value(key)
	}
	if value.ttl > 0 && s.now.Sub(value.written) >= value.ttl {
		return stateValue{}, nil
	}
	return value, nil
}

func (s *trialState) lookup(key stateKey) (stateValue, error) {
	if value, written := s.call.writes[key]; written {
		return value, nil
	}
	value, err := s.before(key)
	if err == nil && !s.read[key] {
		s.read[key], err = true, s.call.reserve(len(key.key)+len(value.data))
	}
	return value, err
}

func (s *trialState) Get(_ context.Context, tenant, key string) (abi.Entry, error) {
	value, err := s.lookup(stateKey{tenant, key})
	if err == nil && !value.exists() {
		err = abi.CodeNotFound
	}
	return abi.Entry{Key: key, Value: []byte(value.data), Revision: value.revision}, err
}

func (s *trialState) Put(_ context.Context, tenant string, w abi.Write) (uint64, error) {
	key := stateKey{tenant, w.Key}
	if w.Conditional {
		if value, err := s.lookup(key); err != nil {
			return 0, err
		} else if value.revision != w.Revision {
			return 0, abi.CodeConflict
		}
	}
	if err := s.call.reserve(len(w.Key) + len(w.Value)); err != nil {
		return 0, err
	}
	s.revision++
	s.call.writes[key] = stateValue{string(w.Value), s.revision, s.now, w.TTL}
	return s.revision, nil
}

func (s *trialState) Delete(_ context.Context, tenant, key string) error {
	if err := s.call.reserve(len(key)); err != nil {
		return err
	}
	s.call.writes[stateKey{tenant, key}] = stateValue{}
	return nil
}

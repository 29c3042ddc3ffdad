// Package fixed gives a plugin's guest a clock and randomness that can be repeated.
package fixed

import (
	"context"
	"crypto/sha256"
	"math/rand/v2"
	"time"
)

// stillReads is how often a call can read the clock before that moves it, so that a guest
// that waits by polling the clock ends.
const stillReads = 100_000

// Source is the clock and the randomness of a plugin with one instance. Until [Source.Set], the
// guest gets the real ones. It is not safe for concurrent use.
type Source struct {
	// Restart closes the idle instance, so that the next call starts one. plugin.Load sets it.
	Restart func()

	at   time.Time
	seed string

	wall      time.Time
	monotonic time.Duration
	reads     int
	random    rand.ChaCha8
}

type contextKey struct{}

// With returns a context under which plugin.Load attaches the source to its plugin.
func With(ctx context.Context, s *Source) context.Context {
	return context.WithValue(ctx, contextKey{}, s)
}

// From returns the context's source, or nil.
func From(ctx context.Context) *Source {
	s, _ := ctx.Value(contextKey{}).(*Source)
	return s
}

// Set chooses the time and the seed of the next calls. The zero time restores the real clock and
// randomness. An instance must not outlive a change between real and fixed.
func (s *Source) Set(at time.Time, seed string) { s.at, s.seed = at, seed }

// IsSet reports whether the clock and the randomness are fixed. s may be nil.
func (s *Source) IsSet() bool { return s != nil && !s.at.IsZero() }

// BeginInstance must be called before an instance starts.
func (s *Source) BeginInstance() {
	s.wall, s.monotonic = s.at, time.Second // Go's runtime refuses a clock at 0.
	s.begin("instance ")
}

// BeginCall must be called before each delivery. What the guest then reads does not depend on
// how much it has read before.
func (s *Source) BeginCall() {
	// The bound keeps an event with a wild time from overflowing the monotonic clock.
	s.monotonic += min(max(s.at.Sub(s.wall), 0), 24*time.Hour)
	s.wall = s.at
	s.begin("call ")
}

func (s *Source) begin(purpose string) {
	s.reads = 0
	s.random.Seed(sha256.Sum256([]byte(purpose + s.seed)))
}

// Advance moves both clocks.
func (s *Source) Advance(d time.Duration) { s.wall, s.monotonic = s.wall.Add(d), s.monotonic+d }

// Now reads the wall clock and the monotonic clock.
func (s *Source) Now() (time.Time, time.Duration) {
	if s.reads++; s.reads > stillReads {
		s.Advance(time.Millisecond)
	}
	return s.wall, s.monotonic
}

// Read fills buffer with random bytes.
func (s *Source) Read(buffer []byte) (int, error) { return s.random.Read(buffer) }

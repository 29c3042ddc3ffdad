package timerstore

import (
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/internal/rita"
)

// SequenceBase is added to the sequence of a due timer wherever that stands beside those of
// events, as in logs and dead letters. JSON still holds the sum exactly.
const SequenceBase = 9_000_000_000_000_000

const (
	headerSchedule  = "Nats-Schedule"
	headerTarget    = "Nats-Schedule-Target"
	headerScheduler = "Nats-Scheduler"

	kindTimer = "timer"
	kindTick  = "tick"
)

// Tenant returns the tenant of a due timer's subject, or false for any other subject.
func Tenant(subject string) (string, bool) {
	rest, ok := strings.CutPrefix(subject, subjectRoot)
	if !ok {
		return "", false
	}
	const before = 3 // ID.due.KIND
	tokens := strings.SplitN(rest, ".", before+1)
	return strings.Join(tokens[min(before, len(tokens)):], ""), true
}

// Decode overwrites ev with the event of a due timer.
func Decode(ev *abi.Event, msg rita.Message) error {
	*ev = abi.Event{}
	err := ev.ParseFrame(msg.Data)
	ev.Subject, ev.Timer = msg.Subject, true
	return err
}

// timeTokens returns a time in seconds as hex digits, one in each token. So a few wildcards
// select any range of times.
func timeTokens(at time.Time) []string { return strings.Split(fmt.Sprintf("%09x", at.Unix()), "") }

// timerName returns the name of a timer's schedule, which is its subject without the prefix.
func timerName(key string, ev *abi.Event) string {
	return "at." + strings.Join(timeTokens(ev.Time), ".") + "." + key + "." + idToken(ev.ID)
}

func idToken(id string) string { return rita.DeriveKey(id)[:16] }

// keyOf returns the key in the name of a timer's or a tick's schedule.
func keyOf(name string) string {
	tokens := strings.Split(name, ".")
	return tokens[max(len(tokens)-2, 0)]
}

func (s *Store) dueSubject(kind, tenant string) string {
	return strings.TrimSuffix(s.prefix+"due."+kind+"."+tenant, ".")
}

// scheduleMsg returns the schedule of an event. The event is all in the body, as its ABI frame,
// because the server edits the headers.
func (s *Store) scheduleMsg(name, kind string, ev *abi.Event) *nats.Msg {
	msg := sidestore.RollupMsg(s.prefix+name, ev.AppendFrame(nil))
	msg.Header.Set(headerSchedule, "@at "+ev.Time.UTC().Format(time.RFC3339Nano))
	msg.Header.Set(headerTarget, s.dueSubject(kind, ev.Tenant))
	return msg
}

// scheduleOf returns the name of the schedule that a due timer has come from.
func (s *Store) scheduleOf(header nats.Header) string {
	return strings.TrimPrefix(header.Get(headerScheduler), s.prefix)
}

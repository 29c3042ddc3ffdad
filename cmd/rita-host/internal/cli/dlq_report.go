package cli

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
)

// DeadLetterReport is the JSON form of a dead letter.
type DeadLetterReport struct {
	ID       uint64              `json:"id"`
	Reactor  string              `json:"reactor"`
	Store    string              `json:"store"`
	Cause    host.Cause          `json:"cause"`
	Reason   string              `json:"reason"`
	Fault    string              `json:"fault,omitempty"`
	Attempts int                 `json:"attempts"`
	Time     time.Time           `json:"time"`
	Version  string              `json:"version"`
	Sequence uint64              `json:"sequence"`
	Timer    bool                `json:"timer,omitempty"`
	Subject  string              `json:"subject"`
	Headers  map[string][]string `json:"headers,omitempty"`
	// HeadersBase64 repeats the headers if they are not valid UTF-8.
	HeadersBase64 []byte        `json:"headers_base64,omitempty"`
	Event         events.Object `json:"event"`
}

// NewDeadLetterReport returns the report of a dead letter of the named store.
func NewDeadLetterReport(store string, l *host.DeadLetter) DeadLetterReport {
	r := DeadLetterReport{
		ID: l.ID, Reactor: l.Reactor, Store: store, Cause: l.Cause, Reason: l.Reason, Fault: string(l.Fault),
		Attempts: l.Attempts, Time: l.Time.UTC(), Version: l.Version,
		Sequence: l.Event.Sequence, Timer: l.Event.Timer, Subject: l.Event.Subject, Headers: l.Header, Event: events.ObjectOf(&l.Event),
	}
	if block := strings.Join(r.headerLines(), "\r\n"); !utf8.ValidString(block) {
		r.HeadersBase64 = []byte(block)
	}
	return r
}

func (l DeadLetterReport) sequenceText() string {
	if l.Timer {
		return "timer"
	}
	return fmt.Sprint(l.Sequence)
}

func (l DeadLetterReport) headerLines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(l.Headers)) {
		for _, value := range l.Headers[name] {
			lines = append(lines, name+": "+value)
		}
	}
	return lines
}

var deadLetterTable = listFormat[DeadLetterReport]{
	header: row("ID", "TIME", "SEQUENCE", "ENTITY", "TYPE", "CAUSE", "ATTEMPTS", "REASON"),
	empty:  "no dead letters",
	item: func(l DeadLetterReport) string {
		return row(fmt.Sprint(l.ID), formatTime(l.Time), l.sequenceText(), truncate(l.Event.Entity, 40), truncate(l.Event.Type, 40),
			string(l.Cause), fmt.Sprint(l.Attempts), truncate(l.Reason, 80))
	},
}

var deadLetterDetails = listFormat[DeadLetterReport]{separator: "\n", empty: "no dead letters", item: func(l DeadLetterReport) string {
	var d details
	d.add("dead letter", fmt.Sprint(l.ID))
	d.add("reactor", l.Reactor)
	d.add("store", l.Store)
	d.add("dead-lettered", formatTime(l.Time))
	d.add("cause", string(l.Cause))
	d.add("reason", strings.Split(l.Reason, "\n")...)
	d.add("fault", l.Fault)
	d.add("attempts", fmt.Sprint(l.Attempts))
	d.add("version", l.Version)
	d.add("sequence", l.sequenceText())
	d.add("subject", l.Subject)
	d.add("headers", l.headerLines()...)
	d.add("event id", l.Event.ID)
	d.add("entity", l.Event.Entity)
	d.add("type", l.Event.Type)
	d.add("tenant", l.Event.Tenant)
	d.add("time", l.Event.Time)
	d.add("codec", l.Event.Codec)
	d.add("meta", text.Pairs(l.Event.Meta)...)
	d.add("data", string(l.Event.Data))
	if raw := l.Event.DataBase64; utf8.Valid(raw) && (l.Event.Codec == "" || l.Event.Codec == "json" || json.Valid(raw)) {
		d.add("data", strings.Split(string(raw), "\n")...)
	} else {
		d.add("data_base64", base64.StdEncoding.EncodeToString(raw))
	}
	return d.String()
}}

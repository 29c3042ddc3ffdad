package events

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/rita-host/rita-host/internal/inspect"
)

// inStoreKey is the member of a [Stored] that readers of event files ignore.
const inStoreKey = "in_store"

// InStore says where an event is stored, and what the reactors have done with it.
type InStore struct {
	Store    string            `json:"store"`
	Sequence uint64            `json:"sequence"`
	Stored   time.Time         `json:"stored"`
	Reactors []inspect.Outcome `json:"reactors"`
}

// Stored is an event of a Rita store in an event file.
type Stored struct {
	Object
	InStore InStore `json:"in_store"`
}

// StoredMessage is a message of a plain stream in an event file. It has the form of a [Message],
// because an [Object] would lose the subject and the headers.
type StoredMessage struct {
	Subject  string    `json:"subject"`
	Sequence uint64    `json:"seq"`
	Header   []byte    `json:"hdrs,omitempty"`
	Data     []byte    `json:"data,omitempty"`
	Time     time.Time `json:"time"`
	InStore  InStore   `json:"in_store"`
}

// StoredMessageOf returns the message of an event.
func StoredMessageOf(ev *inspect.Event, in InStore) StoredMessage {
	m := StoredMessage{Subject: ev.Subject, Sequence: ev.Sequence, Data: ev.Body, Time: ev.Stored, InStore: in}
	if len(ev.Header) > 0 {
		block := bytes.NewBufferString("NATS/1.0\r\n")
		for _, name := range slices.Sorted(maps.Keys(ev.Header)) {
			for _, value := range ev.Header[name] {
				block.WriteString(name + ": " + value + "\r\n")
			}
		}
		m.Header = append(block.Bytes(), "\r\n"...)
	}
	return m
}

package sidestore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/rita-host/rita-host/internal/rita"
)

// ErrDamaged is returned with a dead letter that can only be passed to [ReactorStore.Delete].
var ErrDamaged = errors.New("damaged")

// The causes of a dead letter.
const (
	Rejected    = "rejected"
	Exhausted   = "exhausted"
	Undecodable = "undecodable"
	Skipped     = "skipped"
)

const (
	kindDead = "dead"
	kindPart = "part"
	// inlineSize is the most content in a record's first message.
	inlineSize = 64 << 10
)

// DeadLetter is a terminated event and the reason for that. A redrive has the same format.
//
// It is stored as a line of JSON with the envelope, a line of JSON with the header, and
// the event's data. What does not fit into one message continues in parts. The event's
// NATS headers are in the JSON, because as headers they could fail the write or have it
// dropped as a duplicate.
type DeadLetter struct {
	Details
	Message rita.Message
	// ID is the sequence of the record.
	ID       uint64
	envelope envelope
	// name is the record's, and is empty for a redrive.
	name string
}

// Details are the fields of a dead letter other than its message.
type Details struct {
	Cause    string    `json:"cause"`
	Reason   string    `json:"reason"`
	Fault    string    `json:"fault,omitempty"`
	Attempts int       `json:"attempts"`
	Time     time.Time `json:"time"`
	Version  string    `json:"version,omitempty"`
	Replayed bool      `json:"replayed,omitempty"`
	// Sequence and Stored are the event's in its own stream.
	Sequence uint64    `json:"sequence"`
	Stored   time.Time `json:"stored"`
}

// envelope says where the rest of a record is.
type envelope struct {
	Parts   int    `json:"parts,omitempty"`
	PartsID string `json:"under,omitempty"`
}

// headerLine uses bytes for text that need not be UTF-8.
type headerLine struct {
	Details
	Subject []byte      `json:"subject"`
	Header  [][2][]byte `json:"header,omitempty"`
}

// eventKey is the same for every dead letter of one event, so the latest replaces the others.
func eventKey(sequence uint64, stored time.Time) string {
	return fmt.Sprint(sequence, "-", stored.UnixNano())
}

// PutDeadLetter stores a dead letter and returns its ID. A retention of 0 is unlimited.
func (s ReactorStore) PutDeadLetter(ctx context.Context, letter *DeadLetter, retention time.Duration) (uint64, error) {
	name := kindDead + "." + eventKey(letter.Sequence, letter.Stored)
	// The server drops a record that is replaced, but not its parts.
	var replaced envelope
	if old, err := s.get(ctx, name); err == nil {
		line, _, _ := bytes.Cut(old.Data, []byte("\n"))
		_ = json.Unmarshal(line, &replaced) // A damaged record names no parts.
	}
	id, err := s.write(ctx, name, letter, retention)
	if err == nil {
		_ = s.deleteParts(ctx, replaced) // Leftover parts only use space.
	}
	return id, err
}

func (s ReactorStore) write(ctx context.Context, name string, letter *DeadLetter, retention time.Duration, opts ...jetstream.PublishOpt) (uint64, error) {
	head := headerLine{Details: letter.Details, Subject: []byte(letter.Message.Subject)}
	for key, values := range letter.Message.Header {
		for _, value := range values {
			head.Header = append(head.Header, [2][]byte{[]byte(key), []byte(value)})
		}
	}
	content, err := json.Marshal(head)
	if err != nil {
		return 0, err
	}
	content = append(append(content, '\n'), letter.Message.Data...)

	const envelopeSize = 64
	inline := max(min(len(content), inlineSize, s.maxBody()-envelopeSize), 0)
	var partOpts []jetstream.PublishOpt
	if retention > 0 {
		opts = append(opts, jetstream.WithMsgTTL(retention))
		partOpts = append(partOpts, jetstream.WithMsgTTL(retention+time.Hour))
	}
	var e envelope
	if inline < len(content) {
		e.PartsID = nuid.Next()
	}
	for part := range slices.Chunk(content[inline:], s.maxBody()) {
		e.Parts++
		if _, err := s.put(ctx, e.part(e.Parts), part, partOpts...); err != nil {
			return 0, errors.Join(err, s.deleteParts(ctx, e))
		}
	}
	line, err := json.Marshal(e)
	if err != nil {
		return 0, err
	}
	id, err := s.put(ctx, name, slices.Concat(line, []byte("\n"), content[:inline]), opts...)
	// Only a refusal proves that no record points to the parts.
	if _, refused := errors.AsType[*jetstream.APIError](err); refused {
		_ = s.deleteParts(ctx, e)
	}
	return id, err
}

func (e envelope) part(n int) string { return kindPart + "." + e.PartsID + "." + strconv.Itoa(n) }

func (s ReactorStore) deleteParts(ctx context.Context, e envelope) error {
	if e.Parts == 0 {
		return nil
	}
	return s.purge(ctx, kindPart+"."+e.PartsID+".*")
}

// Assemble reads a dead letter or a redrive from its first message and its parts. It
// returns [ErrNotFound] for one that has been removed meanwhile.
func (s ReactorStore) Assemble(ctx context.Context, id uint64, body []byte) (*DeadLetter, error) {
	letter := &DeadLetter{ID: id}
	line, content, _ := bytes.Cut(body, []byte("\n"))
	if err := json.Unmarshal(line, &letter.envelope); err != nil {
		return letter, fmt.Errorf("dead letter %d is %w: %w", id, ErrDamaged, err)
	}
	content = slices.Clone(content)
	for n := 1; n <= letter.envelope.Parts; n++ {
		part, err := s.get(ctx, letter.envelope.part(n))
		if errors.Is(err, ErrNotFound) {
			return letter, s.explainMissingPart(ctx, id, n)
		}
		if err != nil {
			return nil, err
		}
		content = append(content, part.Data...)
	}
	var head headerLine
	line, data, _ := bytes.Cut(content, []byte("\n"))
	if err := json.Unmarshal(line, &head); err != nil {
		return letter, fmt.Errorf("dead letter %d is %w: %w", id, ErrDamaged, err)
	}
	letter.Details, letter.Message = head.Details, rita.Message{Subject: string(head.Subject), Header: map[string][]string{}, Data: data}
	for _, pair := range head.Header {
		key := string(pair[0])
		letter.Message.Header[key] = append(letter.Message.Header[key], string(pair[1]))
	}
	return letter, nil
}

func (s ReactorStore) explainMissingPart(ctx context.Context, id uint64, n int) error {
	_, err := s.stream.get(ctx, id)
	if err == nil {
		return fmt.Errorf("dead letter %d is %w: its part %d is gone", id, ErrDamaged, n)
	}
	return err
}

// DeadLetter reads one dead letter.
func (s ReactorStore) DeadLetter(ctx context.Context, id uint64) (*DeadLetter, error) {
	if purged, _, err := s.readPurged(ctx); err != nil || id <= purged {
		return nil, cmp.Or(err, ErrNotFound)
	}
	msg, err := s.stream.get(ctx, id)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(msg.Subject, s.prefix+kindDead+".") {
		return nil, ErrNotFound
	}
	return s.assembleDead(ctx, msg)
}

func (s ReactorStore) assembleDead(ctx context.Context, msg *record) (*DeadLetter, error) {
	letter, err := s.Assemble(ctx, msg.Sequence, msg.Data)
	if letter != nil {
		letter.name = strings.TrimPrefix(msg.Subject, s.prefix)
	}
	return letter, err
}

// DeadLetters returns the dead letters after an ID, oldest first. One that cannot be
// read yields its error, and the rest follow.
func (s ReactorStore) DeadLetters(ctx context.Context, after uint64) iter.Seq2[*DeadLetter, error] {
	return func(yield func(*DeadLetter, error) bool) {
		purged, _, err := s.readPurged(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for msg, err := range s.scan(ctx, kindDead, max(after, purged)) {
			var letter *DeadLetter
			if err == nil {
				letter, err = s.assembleDead(ctx, msg)
			}
			if !errors.Is(err, ErrNotFound) && !yield(letter, err) {
				return
			}
		}
	}
}

// NewestDeadLetter returns the highest ID, or 0.
func (s ReactorStore) NewestDeadLetter(ctx context.Context) (uint64, error) {
	last, err := s.get(ctx, kindDead+".*")
	if err != nil {
		return 0, ignoreNotFound(err)
	}
	return last.Sequence, nil
}

// CountDeadLetters counts the dead letters.
func (s ReactorStore) CountDeadLetters(ctx context.Context) (uint64, error) {
	n, err := s.count(ctx, kindDead)
	if n == 0 {
		return 0, err
	}
	if repeated, err := s.repeatPurge(ctx); err != nil || !repeated {
		return n, err
	}
	return s.count(ctx, kindDead)
}

// Delete removes a dead letter or a redrive that was read from this store.
func (s ReactorStore) Delete(ctx context.Context, letter *DeadLetter) error {
	var err error
	if letter.name == "" {
		// A purge would empty the redelivery queue of the redrives' durable.
		err = s.stream.remove(ctx, letter.ID)
	} else {
		// Before 2.14.6, deleting a message while a rollup replaces it can lose the new one.
		err = s.purge(ctx, letter.name, jetstream.WithPurgeSequence(letter.ID+1))
	}
	if err != nil {
		return err
	}
	return s.deleteParts(ctx, letter.envelope)
}

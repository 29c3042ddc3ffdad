package side

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/rita-host/rita-host/internal/rita"
)

// ErrDamaged comes with a letter that is good only for [Shelf.Discard].
var ErrDamaged = errors.New("damaged")

// The causes of a letter.
const (
	Rejected    = "rejected"
	Exhausted   = "exhausted"
	Undecodable = "undecodable"
)

const (
	kindDead = "dead"
	kindPart = "part"
	// inlineSize bounds a record's own message.
	inlineSize = 64 << 10
)

// Letter is an event that was given up, and why.
//
// Its message holds an envelope line and then a head line and the event's data.
// What does not fit continues in parts. The event's headers travel in the body,
// because as headers they could fail the write or have it dropped as a
// duplicate.
type Letter struct {
	Head
	Message rita.Message
	// ID is the sequence of the record.
	ID       uint64
	envelope envelope
}

// Head is all of a letter but its message.
type Head struct {
	Cause    string    `json:"cause"`
	Reason   string    `json:"reason"`
	Fault    string    `json:"fault,omitempty"`
	Attempts int       `json:"attempts"`
	Time     time.Time `json:"time"`
	Version  string    `json:"version,omitempty"`
	// Sequence and Stored place the event in its stream.
	Sequence uint64    `json:"sequence"`
	Stored   time.Time `json:"stored"`
}

type envelope struct {
	Parts int    `json:"parts,omitempty"`
	Under string `json:"under,omitempty"`
}

// headLine has bytes for what need not be UTF-8.
type headLine struct {
	Head
	Subject []byte      `json:"subject"`
	Header  [][2][]byte `json:"header,omitempty"`
}

// eventKey is the same for every letter of one event, so the last replaces the
// others.
func eventKey(sequence uint64, stored time.Time) string {
	return fmt.Sprint(sequence, "-", stored.UnixNano())
}

// Bury stores a dead letter and returns its ID. A keepFor of 0 is for ever.
func (s Shelf) Bury(ctx context.Context, letter *Letter, keepFor time.Duration) (uint64, error) {
	name := kindDead + "." + eventKey(letter.Sequence, letter.Stored)
	// The server drops a letter that is replaced, but not its parts.
	var replaced envelope
	if old, err := s.get(ctx, name); err == nil {
		line, _, _ := bytes.Cut(old.Data, []byte("\n"))
		_ = json.Unmarshal(line, &replaced) // a damaged one names no parts
	}
	id, err := s.write(ctx, name, letter, keepFor)
	if err == nil {
		_ = s.dropParts(ctx, replaced) // they only take room
	}
	return id, err
}

func (s Shelf) write(ctx context.Context, name string, letter *Letter, keepFor time.Duration, opts ...jetstream.PublishOpt) (uint64, error) {
	head := headLine{Head: letter.Head, Subject: []byte(letter.Message.Subject)}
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
	inline := max(min(len(content), inlineSize, s.room()-envelopeSize), 0)
	var partOpts []jetstream.PublishOpt
	if keepFor > 0 {
		opts = append(opts, jetstream.WithMsgTTL(keepFor))
		partOpts = append(partOpts, jetstream.WithMsgTTL(keepFor+time.Hour))
	}
	var e envelope
	if inline < len(content) {
		e.Under = nuid.Next()
	}
	for part := range slices.Chunk(content[inline:], s.room()) {
		e.Parts++
		if _, err := s.put(ctx, e.part(e.Parts), part, partOpts...); err != nil {
			return 0, errors.Join(err, s.dropParts(ctx, e))
		}
	}
	line, err := json.Marshal(e)
	if err != nil {
		return 0, err
	}
	id, err := s.put(ctx, name, slices.Concat(line, []byte("\n"), content[:inline]), opts...)
	// Only a refusal proves that no record points to the parts.
	if _, refused := errors.AsType[*jetstream.APIError](err); refused {
		_ = s.dropParts(ctx, e)
	}
	return id, err
}

func (e envelope) part(n int) string { return kindPart + "." + e.Under + "." + strconv.Itoa(n) }

func (s Shelf) dropParts(ctx context.Context, e envelope) error {
	if e.Parts == 0 {
		return nil
	}
	return s.purge(ctx, kindPart+"."+e.Under+".*")
}

// Assemble reads a letter or a redrive from its message and its parts. It
// returns [ErrMissing] for one that has been removed meanwhile.
func (s Shelf) Assemble(ctx context.Context, id uint64, body []byte) (*Letter, error) {
	letter := &Letter{ID: id}
	line, content, _ := bytes.Cut(body, []byte("\n"))
	if err := json.Unmarshal(line, &letter.envelope); err != nil {
		return letter, fmt.Errorf("letter %d is %w: %w", id, ErrDamaged, err)
	}
	content = slices.Clone(content)
	for n := 1; n <= letter.envelope.Parts; n++ {
		part, err := s.get(ctx, letter.envelope.part(n))
		if errors.Is(err, ErrMissing) {
			return letter, s.explainMissingPart(ctx, id, n)
		}
		if err != nil {
			return nil, err
		}
		content = append(content, part.Data...)
	}
	var head headLine
	line, data, _ := bytes.Cut(content, []byte("\n"))
	if err := json.Unmarshal(line, &head); err != nil {
		return letter, fmt.Errorf("letter %d is %w: %w", id, ErrDamaged, err)
	}
	letter.Head, letter.Message = head.Head, rita.Message{Subject: string(head.Subject), Header: map[string][]string{}, Data: data}
	for _, pair := range head.Header {
		key := string(pair[0])
		letter.Message.Header[key] = append(letter.Message.Header[key], string(pair[1]))
	}
	return letter, nil
}

func (s Shelf) explainMissingPart(ctx context.Context, id uint64, n int) error {
	err := s.vault.use(ctx, false, func(ctx context.Context, stream jetstream.Stream) error {
		_, err := stream.GetMsg(ctx, id)
		return err
	})
	if err == nil {
		return fmt.Errorf("letter %d is %w: its part %d is gone", id, ErrDamaged, n)
	}
	return err
}

// Letter reads one dead letter.
func (s Shelf) Letter(ctx context.Context, id uint64) (*Letter, error) {
	msg, err := s.getAt(ctx, kindDead, id)
	if err != nil {
		return nil, err
	}
	return s.Assemble(ctx, id, msg.Data)
}

// Letters gives the dead letters past an ID, oldest first. One that cannot be
// read gives its error, and the rest follow.
func (s Shelf) Letters(ctx context.Context, after uint64) iter.Seq2[*Letter, error] {
	return func(yield func(*Letter, error) bool) {
		for r, err := range s.scan(ctx, kindDead, after) {
			var letter *Letter
			if err == nil {
				letter, err = s.Assemble(ctx, r.sequence, r.body)
			}
			if !errors.Is(err, ErrMissing) && !yield(letter, err) {
				return
			}
		}
	}
}

// CountLetters counts the dead letters.
func (s Shelf) CountLetters(ctx context.Context) (uint64, error) { return s.count(ctx, kindDead) }

// Discard removes a letter or a redrive that was read from this shelf.
func (s Shelf) Discard(ctx context.Context, letter *Letter) error {
	if err := s.remove(ctx, letter.ID); err != nil {
		return err
	}
	return s.dropParts(ctx, letter.envelope)
}

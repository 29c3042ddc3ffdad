package sidestore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/internal/jsutil"
)

// ReactorStore is one reactor's part of a [Stream]. Each record is one message, whose
// subject is the reactor's prefix and then the record's name, such as KIND.KEY.
type ReactorStore struct {
	stream *Stream
	id     string
	prefix string
	// lastRedrive is the sequence of the redrive that HasRedrives last found.
	lastRedrive *atomic.Uint64
	// state is shared by all stores of the reactor, and holds nil until its state is opened.
	state *atomic.Pointer[StateBucket]
}

// Reactor returns the store of a reactor.
func (s *Stream) Reactor(name string) ReactorStore {
	id := hash(s.eventStream, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.states[id] == nil {
		s.states[id] = new(atomic.Pointer[StateBucket])
	}
	return ReactorStore{s, id, strings.TrimSuffix(s.cfg.Subjects[0], ">") + id + ".", new(atomic.Uint64), s.states[id]}
}

// ID returns a subject token that is unique to the reactor.
func (s ReactorStore) ID() string { return s.id }

// Upgrade gives the side stream as many replicas as the event stream has, and its chosen size.
func (s ReactorStore) Upgrade(ctx context.Context) error {
	js, cfg := s.stream.js, &s.stream.cfg
	if cfg.Replicas <= 1 && s.stream.size.Chosen == 0 {
		return nil
	}
	return s.stream.ifExists(ctx, func(ctx context.Context, _ jetstream.Stream) error {
		current, err := js.Stream(ctx, cfg.Name)
		if err == nil {
			current, err = jsutil.RaiseReplicas(ctx, js, current, cfg.Replicas)
		}
		if err == nil {
			err = s.stream.size.Raise(ctx, js, current)
		}
		return err
	})
}

// CheckRoom returns an error if the side stream is too full for a new dead letter. A full one
// would refuse the leases and redrives of all reactors, so an eighth stays free, and at least
// enough for a redrive of this dead letter.
func (s ReactorStore) CheckRoom(ctx context.Context, letter *DeadLetter) error {
	size := int64(len(letter.Message.Data))
	_, err := request(ctx, s.stream, true, func(ctx context.Context, opened jetstream.Stream) (struct{}, error) {
		if opened.CachedInfo().Config.MaxBytes <= 0 {
			return struct{}{}, nil
		}
		info, err := s.stream.info(ctx)
		if err == nil && info.Config.MaxBytes > 0 && int64(info.State.Bytes)+size+max(info.Config.MaxBytes/8, size+size/8) > info.Config.MaxBytes {
			err = errors.New(s.stream.fullText())
		}
		return struct{}{}, err
	})
	return err
}

func (s *Stream) fullText() string {
	return fmt.Sprintf("the stream %s is full; redrive or purge dead letters, or raise %s in [[store]]", s.cfg.Name, s.size.Key)
}

// LiveSubject returns the subject on which the reactor's bindings listen. Each replies
// to a request with its status, and takes any other message as a [ReactorStore.Notify].
func (s ReactorStore) LiveSubject() string { return "$RITA_HOST.live." + s.id }

// Notify has the reactor's bindings look for changes before their next poll.
func (s ReactorStore) Notify() { _ = s.stream.js.Conn().Publish(s.LiveSubject(), nil) }

// maxBody returns the largest body that fits beside the headers of a write.
func (s ReactorStore) maxBody() int { return max(int(s.stream.js.Conn().MaxPayload())-256, 64) }

func (s ReactorStore) put(ctx context.Context, name string, body []byte, opts ...jetstream.PublishOpt) (sequence uint64, _ error) {
	msg := RollupMsg(s.prefix+name, body)
	// A rollup empties the redelivery queue of each consumer whose filter matches it, so
	// redrives that got a Nak would wait for AckWait. A redrive never replaces another.
	if strings.HasPrefix(name, kindRedrive) {
		msg.Header = nil
	}
	return request(ctx, s.stream, true, func(ctx context.Context, _ jetstream.Stream) (uint64, error) {
		ack, err := s.stream.js.PublishMsg(ctx, msg, opts...)
		if jsutil.IsStreamFull(err) {
			return 0, fmt.Errorf("%s (%w)", s.stream.fullText(), err)
		}
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	})
}

func (s ReactorStore) get(ctx context.Context, name string) (*jetstream.RawStreamMsg, error) {
	return s.stream.getLast(ctx, s.prefix+name)
}

func (s ReactorStore) purge(ctx context.Context, pattern string, opts ...jetstream.StreamPurgeOpt) error {
	return s.stream.ifExists(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		return stream.Purge(ctx, append(opts, jetstream.WithPurgeSubject(s.prefix+pattern))...)
	})
}

// filter returns the subject filter for the records of a kind.
func (s ReactorStore) filter(kind string) string { return s.prefix + kind + ".*" }

package sidestore

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/internal/jsutil"
)

// HasDeadLetters reports whether there may be any, and is cheaper than counting.
func (s ReactorStore) HasDeadLetters(ctx context.Context) (bool, error) {
	_, err := s.get(ctx, kindDead+".*")
	return err == nil, ignoreNotFound(err)
}

// DeadLetterOf returns the dead letter of an event, or nil. A damaged one has that as its reason.
func (s ReactorStore) DeadLetterOf(ctx context.Context, sequence uint64, stored time.Time) (*DeadLetter, error) {
	msg, err := s.get(ctx, kindDead+"."+eventKey(sequence, stored))
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	if purged, _, err := s.readPurged(ctx); err != nil || msg.Sequence <= purged {
		return nil, err
	}
	letter, err := s.assembleDead(ctx, msg)
	if errors.Is(err, ErrDamaged) {
		letter.Reason = err.Error()
	} else if err != nil {
		return nil, ignoreNotFound(err)
	}
	return letter, nil
}

// AddRedriven adds the sequences of the events that have an unfinished redrive to a set.
// It reads up to limit redrives, and reports whether those were all.
func (s ReactorStore) AddRedriven(ctx context.Context, set map[uint64]bool, limit int) (all bool, _ error) {
	for msg, err := range s.scan(ctx, kindRedrive, 0) {
		if limit--; err != nil || limit < 0 {
			return false, err
		}
		if letter, err := s.Assemble(ctx, msg.Sequence, msg.Data); err == nil {
			set[letter.Sequence] = true
		} else if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNotFound) {
			return false, err
		}
	}
	return true, nil
}

// CountDeadLetters counts those of all reactors, also of deleted ones.
func (s *Stream) CountDeadLetters(ctx context.Context) (uint64, error) {
	filter := strings.TrimSuffix(s.cfg.Subjects[0], ">") + "*." + kindDead + ".*"
	n, err := request(ctx, s, false, func(ctx context.Context, _ jetstream.Stream) (uint64, error) {
		return jsutil.Count(ctx, s.js, s.cfg.Name, filter)
	})
	return n, ignoreNotFound(err)
}

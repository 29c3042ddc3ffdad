package sidestore

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/internal/jsutil"
)

// count counts the records of a kind.
func (s ReactorStore) count(ctx context.Context, kind string) (uint64, error) {
	if _, err := s.get(ctx, kind+".*"); err != nil {
		return 0, ignoreNotFound(err)
	}
	n, err := request(ctx, s.stream, false, func(ctx context.Context, _ jetstream.Stream) (uint64, error) {
		return jsutil.Count(ctx, s.stream.js, s.stream.cfg.Name, s.filter(kind))
	})
	return n, ignoreNotFound(err)
}

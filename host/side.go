package host

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/rita"
)

// sideFormat versions the streams that hold what a reactor keeps beside its
// durable.
const sideFormat = "1"

// sideName names such a stream. The hash tells apart what the readable part,
// which keeps to the characters of a KV bucket, does not.
func (s *Store) sideName(kind, reactor string) string {
	readable := func(name string) string {
		return fmt.Sprintf("%.32s", strings.Map(func(r rune) rune {
			if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
				return r
			}
			return '-'
		}, name))
	}
	return fmt.Sprintf("rita-host_%s_%s_%s_%.16s", kind, readable(s.layout.Store), readable(reactor), rita.DeriveKey(s.layout.Stream(), reactor))
}

// openSide opens a side stream, and creates it from cfg when it is missing.
func (s *Store) openSide(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	cfg.Storage, cfg.Replicas, cfg.Metadata = jetstream.FileStorage, s.replicas, map[string]string{formatKey: sideFormat}
	stream, err := openOrCreate(ctx, s.js, cfg)
	if err != nil {
		return nil, serverError(err)
	}
	if format := stream.CachedInfo().Config.Metadata[formatKey]; format != sideFormat {
		return nil, fmt.Errorf("the stream %s has format %q and this version knows %s; upgrade rita-host", cfg.Name, format, sideFormat)
	}
	return stream, nil
}

func openOrCreate(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, cfg)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return js.Stream(ctx, cfg.Name)
	}
	return stream, err
}

package cluster

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// patientStream overrides the requests that the host makes of a stream.
type patientStream struct {
	jetstream.Stream
	js   patient
	name string
}

func (s patientStream) Info(ctx context.Context, opts ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	return ask(ctx, s.js, s.name, "", func(ctx context.Context) (*jetstream.StreamInfo, error) {
		info, err := s.Stream.Info(ctx, opts...)
		if err == nil {
			err = led(info.Cluster)
		}
		return info, err
	})
}

func (s patientStream) GetMsg(ctx context.Context, sequence uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return ask(ctx, s.js, s.name, "", func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.Stream.GetMsg(ctx, sequence, opts...)
	})
}

func (s patientStream) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return ask(ctx, s.js, s.name, "", func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.Stream.GetLastMsgForSubject(ctx, subject)
	})
}

func (s patientStream) Purge(ctx context.Context, opts ...jetstream.StreamPurgeOpt) error {
	_, err := ask(ctx, s.js, s.name, "", func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.Stream.Purge(ctx, opts...)
	})
	return err
}

func (s patientStream) DeleteMsg(ctx context.Context, sequence uint64) error {
	_, err := ask(ctx, s.js, s.name, "", func(ctx context.Context) (struct{}, error) {
		err := s.Stream.DeleteMsg(ctx, sequence)
		// The client keeps only the text of this request's refusal.
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) && strings.Contains(err.Error(), "temporarily unavailable") {
			err = passing(err.Error())
		}
		return struct{}{}, err
	})
	return err
}

func (s patientStream) CreateOrUpdateConsumer(ctx context.Context, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return s.js.CreateOrUpdateConsumer(ctx, s.name, cfg)
}

func (s patientStream) DeleteConsumer(ctx context.Context, name string) error {
	return s.js.DeleteConsumer(ctx, s.name, name)
}

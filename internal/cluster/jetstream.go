package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// patient overrides the requests that the host makes. The others are as in direct.
type patient struct{ direct }

type direct = jetstream.JetStream

// Patient gives a JetStream whose requests, and those of its streams, wait out an
// election.
func Patient(js jetstream.JetStream) jetstream.JetStream {
	if IsPatient(js) {
		return js
	}
	return patient{js}
}

// IsPatient says that js comes from [Patient].
func IsPatient(js jetstream.JetStream) bool {
	_, ok := js.(patient)
	return ok
}

// ask retries a request about a stream, or about one of its consumers.
func ask[T any](ctx context.Context, p patient, stream, consumer string, request func(context.Context) (T, error)) (T, error) {
	return retry(ctx, p.Conn(), func(ctx context.Context) (T, error) {
		result, err := request(ctx)
		return result, p.confirm(ctx, stream, consumer, err)
	})
}

// confirm passes an error on, unless it denies something that the leader of the
// metadata lists. A node that is starting denies what it has not yet opened.
func (p patient) confirm(ctx context.Context, stream, consumer string, err error) error {
	var listing, name string
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		listing, name = "STREAM.NAMES", stream
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		listing, name = "CONSUMER.NAMES."+stream, consumer
	default:
		return err
	}
	names, listErr := listNames(ctx, p.direct, listing)
	switch {
	case listErr != nil:
		return listErr
	case slices.Contains(names, name):
		return errDenied
	}
	return err
}

func (p patient) stream(ctx context.Context, name string, request func(context.Context) (jetstream.Stream, error)) (jetstream.Stream, error) {
	return ask(ctx, p, name, "", func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := request(ctx)
		if err != nil {
			return nil, err
		}
		return patientStream{stream, p, name}, led(stream.CachedInfo().Cluster)
	})
}

func (p patient) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	return p.stream(ctx, name, func(ctx context.Context) (jetstream.Stream, error) { return p.direct.Stream(ctx, name) })
}

func (p patient) CreateStream(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	return p.stream(ctx, cfg.Name, func(ctx context.Context) (jetstream.Stream, error) { return p.direct.CreateStream(ctx, cfg) })
}

func (p patient) UpdateStream(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	return p.stream(ctx, cfg.Name, func(ctx context.Context) (jetstream.Stream, error) { return p.direct.UpdateStream(ctx, cfg) })
}

type described interface {
	CachedInfo() *jetstream.ConsumerInfo
}

// askConsumer makes a request whose argument is the consumer's name or its config.
func askConsumer[A any, C described](ctx context.Context, p patient, stream, name string, request func(context.Context, string, A) (C, error), argument A) (C, error) {
	return ask(ctx, p, stream, name, func(ctx context.Context) (C, error) {
		consumer, err := request(ctx, stream, argument)
		if err == nil {
			err = led(consumer.CachedInfo().Cluster)
		} else if CodeOf(err) == codeNoResources {
			err = passing(err.Error()) // Too few nodes are up. For a write, the code means a full disk.
		}
		return consumer, err
	})
}

func (p patient) Consumer(ctx context.Context, stream, name string) (jetstream.Consumer, error) {
	return askConsumer(ctx, p, stream, name, p.direct.Consumer, name)
}

func (p patient) PushConsumer(ctx context.Context, stream, name string) (jetstream.PushConsumer, error) {
	return askConsumer(ctx, p, stream, name, p.direct.PushConsumer, name)
}

func (p patient) CreateConsumer(ctx context.Context, stream string, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return askConsumer(ctx, p, stream, cfg.Durable, p.direct.CreateConsumer, cfg)
}

func (p patient) UpdateConsumer(ctx context.Context, stream string, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return askConsumer(ctx, p, stream, cfg.Durable, p.direct.UpdateConsumer, cfg)
}

func (p patient) UpdatePushConsumer(ctx context.Context, stream string, cfg jetstream.ConsumerConfig) (jetstream.PushConsumer, error) {
	return askConsumer(ctx, p, stream, cfg.Durable, p.direct.UpdatePushConsumer, cfg)
}

func (p patient) CreateOrUpdateConsumer(ctx context.Context, stream string, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return askConsumer(ctx, p, stream, cfg.Durable, p.direct.CreateOrUpdateConsumer, cfg)
}

func (p patient) DeleteConsumer(ctx context.Context, stream, name string) error {
	tries := 0
	_, err := ask(ctx, p, stream, name, func(ctx context.Context) (struct{}, error) {
		tries++
		return struct{}{}, p.direct.DeleteConsumer(ctx, stream, name)
	})
	if tries > 1 && errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil // An earlier try has worked.
	}
	return err
}

func (p patient) PauseConsumer(ctx context.Context, stream, name string, until time.Time) (*jetstream.ConsumerPauseResponse, error) {
	return ask(ctx, p, stream, name, func(ctx context.Context) (*jetstream.ConsumerPauseResponse, error) {
		return p.direct.PauseConsumer(ctx, stream, name, until)
	})
}

func (p patient) ResumeConsumer(ctx context.Context, stream, name string) (*jetstream.ConsumerPauseResponse, error) {
	return ask(ctx, p, stream, name, func(ctx context.Context) (*jetstream.ConsumerPauseResponse, error) {
		return p.direct.ResumeConsumer(ctx, stream, name)
	})
}

func (p patient) ResetConsumerToSequence(ctx context.Context, stream, name string, sequence uint64) (*jetstream.ConsumerResetResponse, error) {
	return ask(ctx, p, stream, name, func(ctx context.Context) (*jetstream.ConsumerResetResponse, error) {
		return p.direct.ResetConsumerToSequence(ctx, stream, name, sequence)
	})
}

func (p patient) Publish(ctx context.Context, subject string, body []byte, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return p.PublishMsg(ctx, &nats.Msg{Subject: subject, Data: body}, opts...)
}

// PublishMsg gives a message an ID if it has none. So it is stored once, and a
// conditional write whose answer got lost does not conflict with itself.
func (p patient) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	always := []jetstream.PublishOpt{jetstream.WithRetryAttempts(0)}
	if msg.Header.Get(jetstream.MsgIDHeader) == "" {
		always = append(always, jetstream.WithMsgID(nuid.Next()))
	}
	opts = append(always, opts...)
	return retry(ctx, p.Conn(), func(ctx context.Context) (*jetstream.PubAck, error) {
		ack, err := p.direct.PublishMsg(ctx, msg, opts...)
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			if _, listErr := p.StreamNameBySubject(ctx, msg.Subject); !errors.Is(listErr, jetstream.ErrStreamNotFound) {
				return nil, passing("no stream listens on the subject")
			}
		}
		return ack, err
	})
}

package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const peekPrefix = "rita-host_peek_"

func isPeek(consumer string) bool { return strings.HasPrefix(consumer, peekPrefix) }

// Peek says where a consumer of this config would start, and what it would find.
func Peek(ctx context.Context, stream jetstream.Stream, cfg jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	cfg.AckPolicy, cfg.MemoryStorage, cfg.InactiveThreshold = jetstream.AckNonePolicy, true, time.Minute
	if stream.CachedInfo().Config.Retention == jetstream.InterestPolicy {
		cfg.AckPolicy = jetstream.AckExplicitPolicy
	}
	s, ok := stream.(patientStream)
	if !ok {
		return peekOnce(ctx, stream, cfg)
	}
	// The server picks a node at random, which may lag, and for some minutes after
	// a crash may be dead. Only the stream's leader is sure to have every message.
	return ask(ctx, s.js, s.name, "", func(ctx context.Context) (*jetstream.ConsumerInfo, error) {
		info, err := s.Stream.Info(ctx)
		if err == nil {
			err = led(info.Cluster)
		}
		for err == nil {
			var found *jetstream.ConsumerInfo
			found, err = peekOnce(ctx, s.Stream, cfg)
			if err == nil && (!IsReplicated(info.Cluster) || found.Cluster != nil && found.Cluster.Leader == info.Cluster.Leader) {
				return found, nil
			}
		}
		return nil, err
	})
}

func peekOnce(ctx context.Context, stream jetstream.Stream, cfg jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	cfg.Name = peekPrefix + nuid.Next()
	consumer, err := stream.CreateConsumer(ctx, cfg)
	if err != nil {
		return nil, err
	}
	_ = stream.DeleteConsumer(ctx, cfg.Name) // else it expires
	return consumer.CachedInfo(), nil
}

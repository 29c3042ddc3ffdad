package jsutil

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const peekPrefix = "rita-host_peek_"

func isPeek(consumer string) bool { return strings.HasPrefix(consumer, peekPrefix) }

// Peek creates a temporary consumer and returns its info, which says where a consumer
// with this config starts and how many messages it has pending.
func Peek(ctx context.Context, stream jetstream.Stream, cfg jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	cfg.AckPolicy, cfg.MemoryStorage, cfg.InactiveThreshold = jetstream.AckNonePolicy, true, time.Minute
	if stream.CachedInfo().Config.Retention != jetstream.LimitsPolicy {
		cfg.AckPolicy = jetstream.AckExplicitPolicy
	}
	s, ok := stream.(retryingStream)
	if !ok {
		return peekOnce(ctx, stream, cfg)
	}
	// The server puts the consumer on a random node, which may lag or, for some minutes
	// after a crash, be dead. So repeat until it lands on the stream's leader.
	return request(ctx, s.js, s.name, "", func(ctx context.Context) (*jetstream.ConsumerInfo, error) {
		info, err := s.Stream.Info(ctx)
		if err == nil {
			err = requireLeader(info.Cluster)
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
	_ = stream.DeleteConsumer(ctx, cfg.Name) // If this fails, it expires.
	return consumer.CachedInfo(), nil
}

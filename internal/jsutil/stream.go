package jsutil

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go/jetstream"
)

// FormatKey is the metadata key of a stream's or a durable's format version.
const FormatKey = "rita-host.format"

// FormatMetadata returns the metadata of a stream that rita-host keeps for itself.
func FormatMetadata() map[string]string { return map[string]string{FormatKey: "1"} }

// OpenStream opens the stream that cfg names. If cfg has a format version, the stream
// must have the same one, and is read through its leader only.
func OpenStream(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, cfg.Name)
	want := cfg.Metadata[FormatKey]
	if err != nil || want == "" {
		return stream, err
	}
	found := &stream.CachedInfo().Config
	switch format := found.Metadata[FormatKey]; format {
	case want:
		return FromLeader(stream), nil // Another tool may have switched direct reads on.
	case "":
		return nil, fmt.Errorf("the stream %s has no metadata %s, so another tool made or edited it; delete it if it is not rita-host's, or else set that key to %s", cfg.Name, FormatKey, want)
	default:
		return nil, fmt.Errorf("the stream %s has format %q and this version knows %s; upgrade rita-host", cfg.Name, format, want)
	}
}

// EnsureStream is [OpenStream], but creates a missing stream from cfg. It leaves an
// existing stream as it is.
func EnsureStream(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig, size Size) (jetstream.Stream, error) {
	stream, err := OpenStream(ctx, js, cfg)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = size.create(ctx, js, cfg)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // Another process is creating it.
		notYet := func(err error) bool { return errors.Is(err, jetstream.ErrStreamNotFound) }
		err = Retry(ctx, RetryConfig{If: notYet, Limit: RetryLimit}, func(ctx context.Context) (err error) {
			stream, err = OpenStream(ctx, js, cfg)
			return err
		})
	}
	return stream, err
}

// DefaultMaxConsumers is the server's limit for a stream, if neither that nor its account has one.
const DefaultMaxConsumers = 1000

// IsConsumerLimit reports whether a consumer was refused at a limit on their number.
func IsConsumerLimit(err error) bool { return Code(err) == jetstream.JSErrCodeMaximumConsumersLimit }

// RaiseConsumerLimit tells an operator how to allow more consumers on a stream.
func RaiseConsumerLimit(stream string) string {
	return fmt.Sprintf("raise the limit with nats stream edit %s --max-consumers N, and the account's max_consumers if it has one", stream)
}

// ExplainConsumerLimit adds the fix to an error for which [IsConsumerLimit] is true.
func ExplainConsumerLimit(stream string, err error) error {
	if !IsConsumerLimit(err) {
		return err
	}
	return fmt.Errorf("%w: by default the server allows %d for a stream; %s", err, DefaultMaxConsumers, RaiseConsumerLimit(stream))
}

// LiftConsumerLimit exempts a stream that has no limit of its own from [DefaultMaxConsumers].
func LiftConsumerLimit(ctx context.Context, js jetstream.JetStream, name string) error {
	stream, err := js.Stream(ctx, name)
	if err != nil || stream.CachedInfo().Config.MaxConsumers > 0 {
		return err
	}
	cfg := stream.CachedInfo().Config
	cfg.MaxConsumers = math.MaxInt32 // To the server, "unlimited" means its default.
	_, err = js.UpdateStream(ctx, cfg)
	return err
}

// RaiseReplicas updates a stream that has fewer than the given number of replicas.
func RaiseReplicas(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, replicas int) (jetstream.Stream, error) {
	cfg := stream.CachedInfo().Config
	if cfg.Replicas >= replicas {
		return stream, nil
	}
	cfg.Replicas = replicas
	stream, err := js.UpdateStream(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("cannot give the stream %s the %d replicas of its store: %w", cfg.Name, replicas, err)
	}
	return stream, nil
}

package deploy

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/retry"
	"github.com/rita-host/rita-host/internal/cluster"
	"github.com/rita-host/rita-host/internal/format"
)

var (
	errNoBucket = errors.New("the bucket does not exist")
	errConflict = errors.New("another write came first")
)

// subjectsOf has each bucket's subjects by its stream's name.
var subjectsOf = map[string][]string{
	recordStream: {recordPrefix + ">"},
	moduleStream: {chunkPrefix + ">", entryPrefix + ">"},
}

// bucket is the stream behind a KV bucket or an object store. It is used
// directly because the clients for those read from any replica, and need the
// right to create consumers.
type bucket struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// openBucket gives errNoBucket for a missing one.
func openBucket(ctx context.Context, js jetstream.JetStream, name string) (bucket, error) {
	stream, err := retry.Get(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, confirmMissing(ctx, js, name)
		}
		if err == nil && cluster.IsLeaderless(stream.CachedInfo().Cluster) {
			return nil, fmt.Errorf("%w: it has no leader", retry.ErrAgain)
		}
		return stream, err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return bucket{}, errNoBucket
	}
	if err != nil {
		return bucket{}, unanswered("read", name, err)
	}
	cfg := &stream.CachedInfo().Config
	if cfg.Metadata[format.Key] == "" {
		return bucket{}, fmt.Errorf("the stream %s has no metadata %s, so another tool made it; delete it, and deploy makes it anew", name, format.Key)
	}
	if err := format.Check(*cfg); err != nil {
		return bucket{}, err
	}
	cfg.AllowDirect = false // Another tool's edit may have set it, and reads would then go to any replica.
	return bucket{js, stream}, nil
}

// confirmMissing asks the leader of the metadata, as a node that is starting denies
// the streams that it has not yet opened.
func confirmMissing(ctx context.Context, js jetstream.JetStream, name string) error {
	_, err := js.StreamNameBySubject(ctx, subjectsOf[name][0])
	if err == nil {
		return fmt.Errorf("%w: a node denies the stream, and the cluster lists one for %s", retry.ErrAgain, subjectsOf[name][0])
	}
	return err
}

// ensureBucket creates the bucket if it is missing, and raises its replicas.
func ensureBucket(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) (bucket, error) {
	cfg.Storage, cfg.Discard, cfg.AllowRollup = jetstream.FileStorage, jetstream.DiscardNew, true
	cfg.Subjects, cfg.Metadata = subjectsOf[cfg.Name], format.Metadata()
	b, err := openBucket(ctx, js, cfg.Name)
	verb, change := "create", js.CreateStream
	switch {
	case errors.Is(err, errNoBucket):
	case err != nil || b.info().Config.Replicas >= cfg.Replicas:
		return b, err
	default:
		replicas := cfg.Replicas
		verb, change, cfg = "add replicas to", js.UpdateStream, b.info().Config
		cfg.Replicas = replicas
	}
	_, err = retry.Get(ctx, func(ctx context.Context) (jetstream.Stream, error) { return change(ctx, cfg) })
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		if _, err = openBucket(ctx, js, cfg.Name); err == nil {
			return ensureBucket(ctx, js, cfg) // A rival made it, with other replicas.
		}
	}
	if err != nil {
		return bucket{}, unanswered(verb, cfg.Name, err)
	}
	return openBucket(ctx, js, cfg.Name)
}

// unanswered explains an error of a request. A server says nothing to one that
// the permissions forbid.
func unanswered(verb, stream string, err error) error {
	if retry.Passes(err) {
		return fmt.Errorf("cannot %s the stream %s: %w; check the server, and this user's NATS permissions", verb, stream, err)
	}
	return fmt.Errorf("cannot %s the stream %s: %w", verb, stream, err)
}

// info is as of the opening.
func (b bucket) info() *jetstream.StreamInfo { return b.stream.CachedInfo() }

// get gives nil if there is no such message.
func (b bucket) get(ctx context.Context, request func(context.Context) (*jetstream.RawStreamMsg, error)) (*jetstream.RawStreamMsg, error) {
	msg, err := retry.Get(ctx, request)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = fmt.Errorf("%w: %w", retry.ErrAgain, err) // The next opening tells whether it is gone.
	}
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, unanswered("read", b.info().Config.Name, err)
	}
	return msg, nil
}

// last gives a subject's newest message, or nil.
func (b bucket) last(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return b.get(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return b.stream.GetLastMsgForSubject(ctx, subject)
	})
}

// after yields the messages past a sequence, up to the stream's end as it moves.
// So a subject that is rewritten meanwhile is not missed.
func (b bucket) after(ctx context.Context, sequence uint64, filter string) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		for {
			msg, err := b.get(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
				return b.stream.GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(filter))
			})
			if msg == nil && err == nil || !yield(msg, err) || err != nil {
				return
			}
			sequence = msg.Sequence
		}
	}
}

// put gives errConflict if the subject is not at an expected sequence, which an
// attempt of its own whose answer was lost can cause too.
func (b bucket) put(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (uint64, error) {
	ack, err := retry.Get(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		ack, err := b.js.PublishMsg(ctx, msg, opts...)
		if cluster.CodeOf(err) == cluster.CodeRivalInFlight {
			return nil, retry.ErrAgain
		}
		return ack, err
	})
	switch {
	case cluster.IsConflict(err):
		return 0, errConflict
	case err != nil:
		return 0, unanswered("write to", b.info().Config.Name, err)
	}
	return ack.Sequence, nil
}

func (b bucket) purge(ctx context.Context, subject string, opts ...jetstream.StreamPurgeOpt) error {
	err := retry.Do(ctx, retry.Soon, func(ctx context.Context) error {
		return b.stream.Purge(ctx, append(opts, jetstream.WithPurgeSubject(subject))...)
	})
	if err != nil {
		return unanswered("purge", b.info().Config.Name, err)
	}
	return nil
}

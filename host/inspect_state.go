package host

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// inspectedState is the [inspect.State] of a reactor.
type inspectedState struct {
	*State
	store *Store
}

func (s inspector) State(ctx context.Context, reactor string) (inspect.State, error) {
	if err := checkReactorName(reactor); err != nil {
		return nil, s.reactorError("open the state of", reactor, err)
	}
	bucket := sidestore.Name("state", s.layout.Stream(), reactor)
	stream, err := s.js.Stream(ctx, "KV_"+bucket)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = inspect.ErrNoState
	}
	if err != nil {
		return nil, s.reactorError("open the state of", reactor, err)
	}
	watcher := s.sideStream.Reactor(reactor).StateBucket("KV_"+bucket, s.logger.With("reactor", reactor))
	return inspectedState{&State{s.js, jsutil.FromLeader(stream), bucket, stream.CachedInfo().Config.MaxBytes, watcher}, s.Store}, nil
}

func (s inspectedState) Describe(ctx context.Context, tenant, key string) (*inspect.Entry, error) {
	msg, err := s.last(ctx, s.subject(tenant, key))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read state: %w", jsutil.Opaque(err))
	case msg == nil || isTombstone(msg):
		return nil, abi.CodeNotFound
	}
	entry := s.entryOf(msg)
	entry.Tenant, entry.Key = tenant, key
	return entry, nil
}

func (s inspectedState) Entries(ctx context.Context, tenant string) iter.Seq2[*inspect.Entry, error] {
	return func(yield func(*inspect.Entry, error) bool) {
		if err := s.eachEntry(ctx, tenant, func(entry *inspect.Entry) bool { return yield(entry, nil) }); err != nil {
			yield(nil, fmt.Errorf("read state: %w", jsutil.Opaque(err)))
		}
	}
}

func (s inspectedState) eachEntry(ctx context.Context, tenant string, visit func(*inspect.Entry) bool) error {
	filter := "$KV." + s.bucket + ".>"
	if tenant != "" {
		filter = "$KV." + s.bucket + "." + rita.StateToken(tenant) + ".*"
	}
	// A write moves its key to the end. So the scan goes on past the end that it first saw,
	// or it would miss a key that is written meanwhile. A busy handler must not keep it going for ever.
	const maxPasses = 3
	for after, pass := uint64(0), 0; pass < maxPasses; pass++ {
		stream, err := s.js.Stream(ctx, "KV_"+s.bucket)
		if err != nil || stream.CachedInfo().State.LastSeq <= after {
			return err
		}
		state := stream.CachedInfo().State
		// Only another KV client leaves a key's earlier values behind.
		hasOldValues := state.Msgs > state.NumSubjects
		for msg, err := range s.store.scan(ctx, s.stream, []string{filter}, after, state.LastSeq) {
			latest := msg
			if err == nil && hasOldValues {
				latest, err = s.last(ctx, msg.Subject)
			}
			if err != nil {
				return err
			}
			if latest == nil || latest.Sequence != msg.Sequence || isTombstone(msg) {
				continue
			}
			entry := s.entryOf(msg)
			if tenant != "" {
				entry.Tenant = tenant
			}
			if !visit(entry) {
				return nil
			}
		}
		after = state.LastSeq
	}
	return nil
}

func (s inspectedState) entryOf(msg *jetstream.RawStreamMsg) *inspect.Entry {
	entry := &inspect.Entry{Entry: abi.Entry{Value: msg.Data, Revision: msg.Sequence}, Written: msg.Time.UTC()}
	tokens := strings.TrimPrefix(msg.Subject, "$KV."+s.bucket+".")
	if tenant, key, ok := strings.Cut(tokens, "."); ok {
		entry.Tenant, entry.TenantHash = rita.ParseStateToken(tenant)
		entry.Key, entry.KeyHash = rita.ParseStateToken(key)
	} else {
		entry.KeyHash = tokens
	}
	// The server takes a duration or a number of seconds.
	header := msg.Header.Get(jetstream.MsgTTLHeader)
	if _, err := strconv.Atoi(header); err == nil {
		header += "s"
	}
	if ttl, err := time.ParseDuration(header); err == nil && ttl > 0 {
		entry.Expires = entry.Written.Add(ttl)
	}
	return entry
}

package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// StoreConfig describes a store.
type StoreConfig struct {
	// Name is required. The store "orders" is the stream "ES_orders".
	Name string
	// Stream, if set, is an existing JetStream stream to use in place of a Rita
	// store. Filters are then subjects, an event's Meta is all of its headers,
	// and Append is refused.
	Stream string
	// EntityToken is the token of a plain stream's subjects, from 1, that is the
	// event's Entity; the other tokens are its Type. Default: both are the whole
	// subject, as they are for one that is too short.
	EntityToken int
	// Format is the format of a plain stream's messages. With "cloudevents", each is a
	// CloudEvent in binary or structured mode, which gives the event its ID, Type, Time and
	// Data. Its subject, or else its source, is the Entity unless EntityToken is set, and
	// Meta also has its other attributes. Default: messages are not decoded.
	Format string
	// Tenancy gives a new store tenants. It is fixed at creation; a store that
	// has tenants opens as such without it.
	Tenancy bool
	// Replicas is the number of copies of a new stream, 1 to 5. Default 1. Durables,
	// dead letters and state have as many as the stream.
	Replicas int
	// MaxBytes is the size of the stream, and DeadLettersMaxBytes that of the stream for all
	// dead letters of the store. A full one refuses writes. An existing limit is raised, and
	// never lowered. Default: none or, where the account requires one, what fits into that.
	MaxBytes, DeadLettersMaxBytes int64
	// Logger gets a line per settled event. Default slog.Default().
	Logger *slog.Logger
}

const formatCloudEvents = "cloudevents"

const nameRule = `use no ".", "*", ">", slash or whitespace`

// Validate reports every problem, without a server.
func (c StoreConfig) Validate() error {
	var problems configProblems
	if err := rita.CheckName(c.Name); err != nil {
		problems.addf("Name", "%q %v; name the store, and %s", c.Name, err, nameRule)
	}
	if c.Replicas < 0 || c.Replicas > 5 {
		problems.addf("Replicas", "is %d; use 1 to 5", c.Replicas)
	}
	if c.MaxBytes < 0 || c.MaxBytes > 0 && c.Stream != "" {
		problems.addf("MaxBytes", "is %d; it must be positive, and is not for a plain stream, whose owner sets its size", c.MaxBytes)
	}
	if c.DeadLettersMaxBytes < 0 {
		problems.addf("DeadLettersMaxBytes", "is %d; it must be positive", c.DeadLettersMaxBytes)
	}
	if c.Stream != "" {
		if err := rita.CheckName(c.Stream); err != nil {
			problems.addf("Stream", "%q %v; %s", c.Stream, err, nameRule)
		}
		if c.Tenancy {
			problems.addf("Tenancy", "is for Rita stores; on a plain stream, give each tenant's reactor its own filters")
		}
	}
	if c.EntityToken < 0 || c.EntityToken > 0 && c.Stream == "" {
		problems.addf("EntityToken", "is %d; it counts from 1, and is for plain streams only", c.EntityToken)
	}
	if c.Format != "" && c.Format != formatCloudEvents {
		problems.addf("Format", "is %q; use %q, or leave it out", c.Format, formatCloudEvents)
	} else if c.Format != "" && c.Stream == "" {
		problems.addf("Format", "is for plain streams only; name the stream that holds the CloudEvents, or leave it out")
	}
	return errors.Join(problems...)
}

func (c StoreConfig) layout() rita.Layout {
	return rita.Layout{Store: c.Name, Plain: c.Stream, EntityToken: c.EntityToken, CloudEvents: c.Format == formatCloudEvents}
}

func (c StoreConfig) size() jsutil.Size {
	return jsutil.Size{Chosen: c.MaxBytes, Key: "max_bytes", Default: 1 << 30}
}

// Store is one event stream, or one tenant's part of it. It is safe for
// concurrent use and needs no closing.
type Store struct {
	js     jetstream.JetStream
	layout rita.Layout
	logger *slog.Logger
	// replicas is the stream's replica count, which dead letters and state follow.
	replicas   int
	sideStream *sidestore.Stream
	// events reads the stream through its leader.
	events jetstream.Stream
	// timers has a *timerstore.Store for each reactor's name.
	timers *sync.Map
}

// OpenStore opens a store, and creates its stream when that is missing. An
// existing stream is left as it is, unless MaxBytes is set.
//
// On a cluster, each request of the store and its reactors waits up to 20 seconds
// for a leader, and then fails with [context.DeadlineExceeded].
func OpenStore(ctx context.Context, js jetstream.JetStream, cfg StoreConfig) (*Store, error) {
	if err := cfg.Validate(); err != nil {
		return nil, fmt.Errorf("open store: %w", err)
	}
	if js.Conn().ConnectedClusterName() != "" {
		js = jsutil.WithRetry(js)
	}
	stream, err := openStream(ctx, js, cfg)
	// The server may be a leaf node, with the cluster behind it.
	if err == nil && jsutil.IsReplicated(stream.CachedInfo().Cluster) {
		js = jsutil.WithRetry(js)
	}
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
		return nil, fmt.Errorf("open store %q: JetStream does not answer; start the server with -js, and check the JetStream domain", cfg.Name)
	}
	if err == nil {
		err = featureStore.check(&stream.CachedInfo().Config)
	}
	if err != nil {
		return nil, fmt.Errorf("open store %q: %w", cfg.Name, jsutil.Opaque(err))
	}
	found := stream.CachedInfo().Config
	if found.Retention == jetstream.WorkQueuePolicy {
		return nil, fmt.Errorf("open store %q: %s is a work-queue stream, which gives each event to one consumer and then deletes it, so reactors cannot each have a copy; use a stream with limits or interest retention, which may source this one", cfg.Name, found.Name)
	}
	logger := cmp.Or(cfg.Logger, slog.Default())
	sideStream := sidestore.NewStream(js, found.Name, found.Replicas, cfg.DeadLettersMaxBytes, logger.With("store", cfg.Name))
	s := &Store{js, cfg.layout(), logger, found.Replicas, sideStream, stream, new(sync.Map)}
	if cfg.Stream == "" {
		if err := s.readTenancy(ctx, &found, cfg.Tenancy); err != nil {
			return nil, fmt.Errorf("open store %q: %w", cfg.Name, jsutil.Opaque(err))
		}
		if !inspect.IsExisting(ctx) {
			s.compareStream(ctx, stream, cfg)
		}
	}
	jsutil.FromLeader(stream)
	return s, nil
}

// compareStream raises the size of an existing stream, and warns of what differs from cfg.
func (s *Store) compareStream(ctx context.Context, stream jetstream.Stream, cfg StoreConfig) {
	found, logger := &stream.CachedInfo().Config, s.logger.With("store", cfg.Name)
	if found.Replicas < cfg.Replicas {
		logger.Warn("the store exists with fewer replicas than are asked for; raise them with: nats stream edit "+found.Name+" --replicas N",
			"replicas", found.Replicas, "wanted", cfg.Replicas)
	}
	if cfg.MaxBytes > 0 && (found.MaxBytes <= 0 || found.MaxBytes > cfg.MaxBytes) {
		logger.Warn("the store exists with more room than is asked for, and keeps it", "max_bytes", found.MaxBytes, "wanted", cfg.MaxBytes)
	}
	if err := cfg.size().Raise(ctx, s.js, stream); err != nil {
		logger.Warn("cannot give the store its size, or have it refuse events when it is full", "max_bytes", found.MaxBytes, "wanted", cfg.MaxBytes, "error", err)
	}
}

func openStream(ctx context.Context, js jetstream.JetStream, cfg StoreConfig) (jetstream.Stream, error) {
	layout := cfg.layout()
	if cfg.Stream != "" || inspect.IsExisting(ctx) {
		stream, err := js.Stream(ctx, layout.Stream())
		if missing := errors.Is(err, jetstream.ErrStreamNotFound); missing && cfg.Stream != "" {
			err = fmt.Errorf("there is no stream %q; create it, as rita-host never creates a plain stream", cfg.Stream)
		} else if missing {
			err = inspect.ErrNoStore
		}
		return stream, err
	}
	wanted := jetstream.StreamConfig{
		Name:               layout.Stream(),
		Subjects:           []string{layout.Subjects()},
		Storage:            jetstream.FileStorage,
		Replicas:           cfg.Replicas,
		AllowAtomicPublish: true,
		AllowDirect:        true,
	}
	if cfg.Tenancy {
		wanted.Metadata = map[string]string{rita.TenancyKey: "1"}
	}
	return jsutil.EnsureStream(ctx, js, wanted, cfg.size())
}

// Tenant returns a copy of the store that is scoped to one tenant.
func (s *Store) Tenant(name string) (*Store, error) {
	if !s.layout.Tenancy {
		return nil, fmt.Errorf("store %q: %w; leave the tenant out", s.layout.Store, ErrTenantNotSupported)
	}
	if err := rita.CheckTenant(name); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTenantInvalid, err)
	}
	scoped := *s
	scoped.layout.Tenant = name
	return &scoped, nil
}

func (s *Store) requireScope() error {
	if s.layout.Unscoped() {
		return fmt.Errorf("store %q: %w; name a tenant", s.layout.Store, ErrTenantRequired)
	}
	return nil
}

package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/invalid"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// CreateReactor creates a reactor's durable. If that exists with the same config, apart
// from Start, it succeeds too. With another config it returns [ErrReactorExists].
func (s *Store) CreateReactor(ctx context.Context, cfg ReactorConfig) (*Reactor, error) {
	return s.write(ctx, "create", cfg, s.create)
}

// UpdateReactor replaces a reactor's whole config and keeps its progress. A
// bound handle reads it only at the next Bind, while the server applies its part
// at once, so unbind first. A consumer that [Reactor.Bind] would refuse is left unchanged.
func (s *Store) UpdateReactor(ctx context.Context, cfg ReactorConfig) (*Reactor, error) {
	return s.write(ctx, "update", cfg, s.update)
}

// CreateOrUpdateReactor updates a reactor, or creates it if it does not exist.
func (s *Store) CreateOrUpdateReactor(ctx context.Context, cfg ReactorConfig) (*Reactor, error) {
	return s.write(ctx, "create or update", cfg, func(ctx context.Context, cfg ReactorConfig) error {
		err := s.update(ctx, cfg)
		if errors.Is(err, ErrReactorNotFound) {
			err = s.create(ctx, cfg)
		}
		if errors.Is(err, ErrReactorExists) { // Another process has just created it.
			err = s.update(ctx, cfg)
		}
		return err
	})
}

// GetReactor returns an unbound handle to a reactor of any tenant.
func (s *Store) GetReactor(ctx context.Context, name string) (*Reactor, error) {
	if _, err := s.readDurable(ctx, name); err != nil {
		return nil, s.reactorError("get", name, err)
	}
	return newReactor(s, name), nil
}

// ListReactors returns every durable of the stream, sorted by name, including those of
// other tools and tenants. On a cluster it waits for those that have no leader, and
// logs the names of any that stay without one.
func (s *Store) ListReactors(ctx context.Context) ([]*ReactorInfo, error) {
	// For a missing stream, a cluster would return an empty list and no error.
	if _, err := s.js.Stream(ctx, s.layout.Stream()); err != nil {
		return nil, fmt.Errorf("list reactors of store %q: %w", s.layout.Store, jsutil.Opaque(err))
	}
	consumers, leaderless, err := jsutil.Consumers(ctx, s.js, s.layout.Stream())
	if err != nil {
		return nil, fmt.Errorf("list reactors of store %q: %w", s.layout.Store, jsutil.Opaque(err))
	}
	if len(leaderless) > 0 {
		s.logger.Warn("the list lacks consumers that have no leader; check that their nodes are up", "store", s.layout.Store, "consumers", leaderless)
	}
	var infos []*ReactorInfo
	for _, durable := range consumers {
		if durable.Config.Durable != "" {
			infos = append(infos, s.infoOf(durable))
		}
	}
	slices.SortFunc(infos, func(a, b *ReactorInfo) int { return strings.Compare(a.Config.Name, b.Config.Name) })
	return infos, nil
}

// DeleteReactor removes a reactor's durable, and with it its progress and timers. Its dead
// letters and state stay, and redrives that have not run become dead letters again.
//
// It is safe to repeat after an error. It returns [ErrReactorNotFound] only if
// nothing of the reactor was left to remove.
func (s *Store) DeleteReactor(ctx context.Context, name string) error {
	if err := s.requireScope(); err != nil {
		return err
	}
	return s.reactorError("delete", name, s.delete(ctx, name))
}

func (s *Store) delete(ctx context.Context, name string) error {
	records := s.sideStream.Reactor(name)
	durable, err := s.readOwnDurable(ctx, name)
	if errors.Is(err, ErrReactorNotFound) {
		// The retention was deleted with the durable, so these dead letters get none.
		if found, cleanupErr := records.Cleanup(ctx, 0); found || cleanupErr != nil {
			return cleanupErr
		}
	}
	if err != nil {
		return err
	}
	// If this cleanup fails the durable stays, so no new reactor can inherit the redrives or timers.
	cfg := s.fromDurable(&durable.Config)
	cleanup := func() error {
		if _, err := records.Cleanup(ctx, cfg.DeadLetterRetention); err != nil {
			return err
		}
		if has, err := s.mayHaveTimers(ctx, cfg); !has {
			return err
		}
		return s.timersOf(name).Clear(ctx)
	}
	if err := cleanup(); err != nil {
		return err
	}
	if err := s.js.DeleteConsumer(ctx, s.layout.Stream(), name); err != nil {
		return err
	}
	return cleanup() // Redrives and timers may have been added in between.
}

func (s *Store) write(ctx context.Context, verb string, cfg ReactorConfig, do func(context.Context, ReactorConfig) error) (*Reactor, error) {
	if err := s.requireScope(); err != nil {
		return nil, err
	}
	err := cfg.validate(s.layout)
	if err == nil {
		err = s.checkFiltersMatch(ctx, cfg)
	}
	if err == nil {
		err = s.writeWithinLimit(ctx, cfg.withDefaults(), do)
	}
	if jsutil.Code(err) == jetstream.JSErrCodeOverlappingFilterSubjects {
		err = fmt.Errorf("%w; an early nats-server 2.12 takes no two filters that can match one event, so change them, or upgrade it to 2.12.15 or later", err)
	}
	if err != nil {
		return nil, s.reactorError(verb, cfg.Name, err)
	}
	return newReactor(s, cfg.Name), nil
}

// writeWithinLimit lowers a window that the server refuses, so that a new limit stops no reactor.
func (s *Store) writeWithinLimit(ctx context.Context, cfg ReactorConfig, do func(context.Context, ReactorConfig) error) error {
	for {
		err := do(ctx, cfg)
		limit := jsutil.WindowLimit(err)
		if limit == 0 || limit >= cfg.MaxAckPending {
			return err
		}
		s.logger.Warn("max_ack_pending is lowered to the limit of the server, the account or the stream", "reactor", cfg.Name, "wanted", cfg.MaxAckPending, "limit", limit)
		cfg.MaxAckPending = limit
	}
}

// checkFiltersMatch refuses a new filter that no event of a plain stream can match. The
// server would accept it. The stream's owner may have changed its subjects, so a filter
// is also accepted if the durable has it, or if it matches a stored event.
func (s *Store) checkFiltersMatch(ctx context.Context, reactor ReactorConfig) error {
	if s.layout.Plain == "" || len(reactor.Filters) == 0 || isTicksOnly(reactor) {
		return nil
	}
	stream, err := s.js.Stream(ctx, s.layout.Plain)
	if err != nil {
		return err
	}
	cfg := stream.CachedInfo().Config
	if cfg.Mirror != nil || len(cfg.Sources) > 0 || cfg.SubjectTransform != nil {
		return nil
	}
	for _, filter := range reactor.Filters {
		if slices.ContainsFunc(cfg.Subjects, func(subject string) bool { return rita.Overlap(subject, filter) }) {
			continue
		}
		durable, err := s.readDurable(ctx, reactor.Name)
		if errors.Is(err, ErrReactorNotFound) || err == nil && !slices.Contains(pull.Subjects(&durable.Config), filter) {
			_, err = stream.GetLastMsgForSubject(ctx, filter)
		}
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return &invalid.Error{Field: "Filters", Problem: fmt.Sprintf("%q matches nothing in the stream; use a subject within %s", filter, strings.Join(cfg.Subjects, ", "))}
		}
		if err != nil {
			return err
		}
		s.logger.Warn("the stream no longer takes the subjects of a filter, so only stored events match it", "reactor", reactor.Name, "filter", filter, "subjects", cfg.Subjects)
	}
	return nil
}

func (s *Store) create(ctx context.Context, cfg ReactorConfig) error {
	wanted, err := s.toDurable(cfg, cfg.Start.applyTo(jetstream.ConsumerConfig{AckPolicy: jetstream.AckExplicitPolicy}))
	if err != nil {
		return err
	}
	if _, err = s.js.CreateConsumer(ctx, s.layout.Stream(), wanted); !errors.Is(err, jetstream.ErrConsumerExists) {
		return err
	}
	// The server also refuses configs that differ only in their spelling.
	existing, err := s.readDurable(ctx, cfg.Name)
	if errors.Is(err, ErrReactorNotFound) {
		return fmt.Errorf("%w: a consumer that is not durable has the name; use another", ErrReactorExists)
	}
	if err != nil {
		return err
	}
	if fields := s.differences(&existing.Config, cfg); len(fields) > 0 {
		return fmt.Errorf("%w (%s); update it, or use another name", ErrReactorExists, strings.Join(fields, ", "))
	}
	return nil
}

func (s *Store) update(ctx context.Context, cfg ReactorConfig) error {
	existing, err := s.readOwnDurable(ctx, cfg.Name)
	if err != nil {
		return err
	}
	if err := checkFormat(&existing.Config); err != nil {
		return err
	}
	wanted, err := s.toDurable(cfg, existing.Config)
	if err != nil {
		return err
	}
	// A consumer that no reactor could use is another application's.
	if err := checkBindable(&wanted); err != nil {
		return err
	}
	was := s.fromDurable(&existing.Config)
	if err := s.prepareTimers(ctx, was, cfg, &wanted); err != nil {
		return err
	}
	records := s.sideStream.Reactor(cfg.Name)
	// A breaker that is switched off while open must not be open when it is switched on again.
	if (was.Breaker.After == 0) != (cfg.Breaker.After == 0) {
		if err := records.DeleteBreaker(ctx); err != nil {
			return err
		}
	}
	if _, err = s.js.UpdateConsumer(ctx, s.layout.Stream(), wanted); err == nil {
		records.Notify()
	}
	return notFound(err)
}

func (s *Store) readDurable(ctx context.Context, name string) (*jetstream.ConsumerInfo, error) {
	if err := checkReactorName(name); err != nil {
		return nil, err
	}
	var consumer interface {
		CachedInfo() *jetstream.ConsumerInfo
	}
	consumer, err := s.js.Consumer(ctx, s.layout.Stream(), name)
	if errors.Is(err, jetstream.ErrNotPullConsumer) {
		consumer, err = s.js.PushConsumer(ctx, s.layout.Stream(), name)
	}
	if err != nil {
		return nil, notFound(err)
	}
	if consumer.CachedInfo().Config.Durable == "" {
		return nil, ErrReactorNotFound
	}
	return consumer.CachedInfo(), nil
}

func (s *Store) readOwnDurable(ctx context.Context, name string) (*jetstream.ConsumerInfo, error) {
	durable, err := s.readDurable(ctx, name)
	if err == nil && !s.layout.Owns(pull.Subjects(&durable.Config)) {
		return nil, fmt.Errorf("it %w than %q; names are shared by all tenants, so use another", ErrTenantMismatch, s.layout.Tenant)
	}
	return durable, err
}

func notFound(err error) error {
	if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrConsumerDoesNotExist) {
		return ErrReactorNotFound
	}
	return err
}

func (s *Store) reactorError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s reactor %q of store %q: %w", verb, name, s.layout.Store, jsutil.ExplainConsumerLimit(s.layout.Stream(), jsutil.Opaque(notFound(err))))
}

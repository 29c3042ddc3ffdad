package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/deploy"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/inspect"
)

// resolver finds reactors by name in the stores of one host.toml.
type resolver struct {
	file *config.File
	// storeName limits the search to one store, unless it is empty.
	storeName string
	openStore func(context.Context, config.Store) (*host.Store, error)
	deploys   *deploy.Registry
	log       *slog.Logger
	// diskErr is the reason why the embedded server cannot write, or nil.
	diskErr error
}

// target is a reactor's name in one store. The reactor need not exist.
type target struct {
	*resolver
	name  string
	store config.Store
	// events is not scoped to a tenant.
	events *host.Store
	// info is nil if there is no consumer.
	info *host.ReactorInfo
}

// notFoundError is the error for a name that no store has and the file does not declare.
type notFoundError struct {
	message  string
	searched []*target
}

func (e *notFoundError) Error() string { return e.message }

// matcher reports whether a command can work on a target.
type matcher func(context.Context, *target) (bool, error)

func hasConsumer(_ context.Context, t *target) (bool, error) { return t.info != nil, nil }

// mayHaveDeadLetters also accepts a reactor that is only declared, or of which only
// dead letters are left.
func mayHaveDeadLetters(ctx context.Context, t *target) (bool, error) {
	if t.info != nil || t.isDeclaredHere() {
		return true, nil
	}
	for _, err := range t.events.DeadLetters(ctx, t.name, 0) {
		return true, err
	}
	return false, nil
}

// isDeployable also accepts a reactor that the file would run but that has no consumer
// yet, or of which only deployed versions are left.
func isDeployable(ctx context.Context, t *target) (bool, error) {
	if _, inFile := t.settings(); inFile || t.info != nil {
		return true, nil
	}
	record, err := t.deploys.Read(ctx, t.deployKey())
	return record.Change != "", err
}

// find returns the target of that name in the one store where it matches.
func (r *resolver) find(ctx context.Context, name string, matches matcher) (*target, error) {
	stores, err := r.stores()
	if err != nil {
		return nil, err
	}
	var found *target
	var searched []*target
	var foundIn []string
	for _, store := range stores {
		if r.belongsToOtherStore(store, name) {
			continue
		}
		t, err := r.lookup(ctx, store, name)
		ok := false
		if err == nil {
			ok, err = matches(ctx, t)
		}
		switch {
		case errors.Is(err, inspect.ErrNoStore) && indexOfConsumer(r.file.Reactors, store, name) < 0:
			continue
		case err != nil && len(stores) > 1:
			return nil, fmt.Errorf("%w (--store skips the other stores)", err)
		case err != nil:
			return nil, err
		case ok:
			found, foundIn = t, append(foundIn, store.Name)
		}
		searched = append(searched, t)
	}
	switch {
	case len(foundIn) > 1:
		return nil, fmt.Errorf("%q is in several stores (%s); choose one with --store", name, strings.Join(foundIn, ", "))
	case found != nil:
		return found, nil
	case slices.ContainsFunc(searched, (*target).isDeclared):
		return nil, fmt.Errorf("the reactor %q is declared, but has no consumer yet; rita-host run creates it", name)
	case r.storeName != "":
		return nil, &notFoundError{fmt.Sprintf("the store %q has no reactor %q; see rita-host reactor list", r.storeName, name), searched}
	}
	return nil, &notFoundError{fmt.Sprintf("there is no reactor %q; see rita-host reactor list", name), searched}
}

// lookup returns the target of that name in one store.
func (r *resolver) lookup(ctx context.Context, store config.Store, name string) (*target, error) {
	events, err := r.openStore(ctx, store)
	if err != nil {
		return nil, err
	}
	t := &target{resolver: r, name: name, store: store, events: events}
	reactor, err := events.GetReactor(ctx, name)
	if err == nil {
		t.info, err = reactor.Info(ctx)
	}
	if err != nil && !errors.Is(err, host.ErrReactorNotFound) {
		return nil, err
	}
	return t, nil
}

// list returns a target for each consumer of a store.
func (r *resolver) list(ctx context.Context, store config.Store) (targets []*target, err error) {
	events, err := r.openStore(ctx, store)
	if err != nil {
		return nil, err
	}
	infos, err := events.ListReactors(ctx)
	if err != nil {
		return nil, err
	}
	for _, info := range infos {
		if !r.belongsToOtherStore(store, info.Config.Name) {
			targets = append(targets, &target{r, info.Config.Name, store, events, info})
		}
	}
	for _, declared := range r.file.Reactors {
		if declared.Store == store && !slices.ContainsFunc(targets, func(t *target) bool { return t.name == declared.Name() }) {
			r.log.Warn("declared, but has no consumer yet; rita-host run creates it", "reactor", declared.Name(), "store", store.Name)
		}
	}
	return targets, nil
}

func (r *resolver) stores() ([]config.Store, error) {
	if r.storeName == "" {
		return r.file.Stores, nil
	}
	store, err := r.file.Store(r.storeName)
	return []config.Store{store}, err
}

// belongsToOtherStore reports whether the file declares the consumer under another store
// that is searched too. Two stores may read one stream.
func (r *resolver) belongsToOtherStore(store config.Store, name string) bool {
	i := indexOfConsumer(r.file.Reactors, store, name)
	return i >= 0 && r.file.Reactors[i].Store != store && r.storeName == ""
}

func indexOfConsumer(reactors []config.Reactor, store config.Store, name string) int {
	return slices.IndexFunc(reactors, func(r config.Reactor) bool { return r.Name() == name && r.Store.StreamName() == store.StreamName() })
}

// isDeclared reports whether a [[reactor]] of the file owns the consumer, or may own it
// once an error in that table is fixed.
func (t *target) isDeclared() bool { return t.isDeclaredHere() || t.file.HasUnplaced(t.name) }

func (t *target) isDeclaredHere() bool { return indexOfConsumer(t.file.Reactors, t.store, t.name) >= 0 }

// settings returns the reactor as the file would run it, or [defaults] if it would not.
func (t *target) settings() (r config.Reactor, inFile bool) {
	reactors, _ := t.file.AllReactors() // A deployer need not have the plugins directory.
	if i := indexOfConsumer(reactors, t.store, t.name); i >= 0 {
		return reactors[i], true
	}
	r = t.file.Defaults
	r.Durable.Name = t.name
	return r, false
}

func (t *target) deployKey() deploy.Reactor {
	return deploy.Reactor{Stream: t.store.StreamName(), Name: t.name}
}

// scoped returns the store as the reactor's tenant sees it.
func (t *target) scoped() *host.Store {
	if t.info == nil || t.info.Tenant == "" {
		return t.events
	}
	store, _ := t.events.Tenant(t.info.Tenant) // The library reports only valid tenants.
	return store
}

// scopedTo returns the store as a tenant sees it. "" means the reactor's tenant.
func (t *target) scopedTo(tenant string) (*host.Store, error) {
	if tenant == "" {
		return t.scoped(), nil
	}
	return t.events.Tenant(tenant)
}

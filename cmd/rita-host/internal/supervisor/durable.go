package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host"
)

// The values of config.OwnerKey.
const (
	ownedByFile     = "file"
	ownedByAutoload = "autoload"
)

var (
	errVanished = errors.New("its durable was deleted, and a new one would run over every stored event again; restart the host to create it")
	errNotOurs  = errors.New("a durable of this name exists and autoload did not make it; declare a [[reactor]] to take it over, or rename the file")
)

// durable keeps a reactor's durable consumer as the file wants it.
type durable struct {
	log *slog.Logger
	// seenIn holds the stores in which this process has had the durable.
	seenIn map[string]bool

	handle  *host.Reactor // nil until ensure succeeds
	applied config.Reactor
}

// isAt says whether the handle is one to want's durable.
func (d *durable) isAt(want *Wanted) bool {
	return d.handle != nil && d.applied.Store.Name == want.Store.Name && d.applied.Tenant == want.Tenant
}

func (d *durable) matches(want *Wanted) bool {
	return d.isAt(want) && reflect.DeepEqual(d.applied.Durable, want.Durable)
}

// forget drops the handle, which must be unbound.
func (d *durable) forget() { d.handle = nil }

// ensure creates or updates the durable, which must be unbound unless it matches.
// It creates one only the first time.
func (d *durable) ensure(ctx context.Context, want *Wanted) error {
	if d.matches(want) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	store, err := want.scope()
	if err != nil {
		return err
	}

	handle, err := store.GetReactor(ctx, want.Name())
	switch missing := errors.Is(err, host.ErrReactorNotFound); {
	case missing && d.seenIn[want.Store.Name]:
		return errVanished
	case missing:
		handle, err = d.create(ctx, store, want.Reactor)
	case err == nil:
		err = update(ctx, store, handle, want.Reactor)
	}
	if err != nil {
		return err
	}
	if !d.isAt(want) {
		d.handle = handle
	}
	d.applied, d.seenIn[want.Store.Name] = want.Reactor, true
	return nil
}

func (d *durable) create(ctx context.Context, store *host.Store, r config.Reactor) (*host.Reactor, error) {
	handle, err := store.CreateReactor(ctx, marked(r))
	if err != nil {
		return nil, fmt.Errorf("cannot create the durable: %w", err)
	}
	info, err := handle.Info(ctx)
	if err != nil {
		return nil, err
	}
	d.log.Info("durable created", "store", r.Store.Name, "backlog", info.Pending)
	return handle, nil
}

func update(ctx context.Context, store *host.Store, existing *host.Reactor, r config.Reactor) error {
	if r.Autoloaded {
		info, err := existing.Info(ctx)
		if err != nil {
			return err
		}
		if info.Config.Metadata[config.OwnerKey] != ownedByAutoload {
			return errNotOurs
		}
	}
	if _, err := store.UpdateReactor(ctx, marked(r)); err != nil {
		return fmt.Errorf("cannot update the durable: %w", err)
	}
	return nil
}

// marked gives the durable's config with its owner in the metadata.
func marked(r config.Reactor) host.ReactorConfig {
	cfg := r.Durable
	cfg.Metadata = map[string]string{config.OwnerKey: ownedByFile}
	if r.Autoloaded {
		cfg.Metadata[config.OwnerKey] = ownedByAutoload
	}
	maps.Copy(cfg.Metadata, r.Durable.Metadata)
	return cfg
}
